import { promisify } from "node:util";
import { brotliDecompress, gunzip } from "node:zlib";
import { type CompressionCodec, snappyUncompress } from "hyparquet";

/** Gives exactly `length` bytes, or throws. */
export async function decompress(codec: CompressionCodec, input: Uint8Array, length: number): Promise<Uint8Array> {
  const output = length === 0 ? new Uint8Array() : await expand(codec, input, length);
  if (output.length !== length) throw new Error(`a page has ${output.length} bytes in place of ${length}`);
  return output;
}

async function expand(codec: CompressionCodec, input: Uint8Array, length: number): Promise<Uint8Array> {
  if (codec === "UNCOMPRESSED") return input;
  if (codec === "GZIP") return promisify(gunzip)(input, { maxOutputLength: length });
  if (codec === "BROTLI") return promisify(brotliDecompress)(input, { maxOutputLength: length });
  if (codec === "SNAPPY") {
    // Not the WebAssembly decoder, which keeps the memory of the largest page that it has seen.
    const output = new Uint8Array(length);
    snappyUncompress(input, output);
    return output;
  }
  // Imported here, as most files need none of these.
  const decoder = (await import("hyparquet-compressors")).compressors[codec];
  if (!decoder) throw new Error(`its compression, ${codec}, is not known`);
  return decoder(input, length);
}
