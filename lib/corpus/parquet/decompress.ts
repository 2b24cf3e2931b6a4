import { once } from "node:events";
import { join } from "node:path";
import { promisify } from "node:util";
import { Worker } from "node:worker_threads";
import { brotliDecompress, gunzip } from "node:zlib";
import { type CompressionCodec, snappyUncompress } from "hyparquet";
import { PACKAGE_ROOT } from "../../core/paths.js";

/** These are decoded in JavaScript, where a page of audio would hold the event loop for a tenth of a second or more. */
const BLOCKING: ReadonlySet<CompressionCodec> = new Set(["SNAPPY", "ZSTD", "LZ4", "LZ4_RAW"]);
const WORTH_A_THREAD_BYTES = 4 << 20;

/** Returns exactly `length` bytes, or throws. The input's buffer may be transferred to a worker, and so detached. */
export async function decompress(codec: CompressionCodec, input: Uint8Array, length: number): Promise<Uint8Array> {
  const run = BLOCKING.has(codec) && length >= WORTH_A_THREAD_BYTES ? expandInThread : expand;
  const output = length === 0 ? new Uint8Array() : await run(codec, input, length);
  if (output.length !== length) throw new Error(`a page has ${output.length} bytes in place of ${length}`);
  return output;
}

async function expandInThread(codec: CompressionCodec, input: Uint8Array, length: number): Promise<Uint8Array> {
  const worker = new Worker(join(PACKAGE_ROOT, "dist/corpus/parquet/decompress-worker.js"), {
    workerData: { codec, input, length },
    transferList: [input.buffer as ArrayBuffer],
    // Don't inherit the process's flags: some, such as --input-type, fail when a file is run.
    execArgv: [],
  });
  const [output] = await once(worker, "message");
  return output;
}

export async function expand(codec: CompressionCodec, input: Uint8Array, length: number): Promise<Uint8Array> {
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
