// Tells what a file is by its first bytes, whatever its name.

import { open, stat } from "node:fs/promises";
import { constants, gunzipSync } from "node:zlib";
import { SpeechError } from "../core/index.js";
import { isTarHeader } from "../io/tar.js";

const HEAD_BYTES = 4096;

/** The containers that are read. */
export type Container = "parquet" | "arrow" | "tar" | "gzipped tar";

/** Those that are not, each with its signature as a pattern of hex digits, and what to do. */
const REFUSED: [signature: RegExp, name: string, cure: string][] = [
  [/^504b0304.*786c2f/, "an Excel workbook", "Save it as CSV"],
  [/^d0cf11e0/, "an old Excel or Office file", "Save it as CSV"],
  [/^504b0304/, "a zip archive", "Unpack it, or name its stored members in a manifest, as FILE.zip:OFFSET:LENGTH"],
  [/^28b52ffd/, "compressed with zstd", "Unpack it with unzstd"],
  [/^fd377a585a00/, "compressed with xz", "Unpack it with unxz"],
  [/^425a683\d314159/, "compressed with bzip2", "Unpack it with bunzip2"],
  [/^04224d18/, "compressed with LZ4", "Unpack it with unlz4"],
  [/^377abcaf271c/, "a 7z archive", "Unpack it"],
  [/^526172211a07/, "a RAR archive", "Unpack it"],
  [/^894844460d0a1a0a/, "an HDF5 file", "Write its audio to files, tar shards or Parquet"],
  [/^.{32}dec0efbe/, "an LMDB database", "Write its audio to files, tar shards or Parquet"],
  [/^53514c69746520666f726d6174/, "an SQLite database", "Export its table as CSV"],
  [/^(2[1-f]|[3-7].)+20(0042|415544494f|52494646)/, "a Kaldi archive", "Name the .scp file that lists it"],
];

/** Resolves to undefined for a file of another kind, or one that can't be read. */
export async function containerOf(path: string): Promise<Container | undefined> {
  const head = await headOf(path);
  if (head.toString("latin1", 0, 4) === "PAR1") return "parquet";
  // A stream starts with a marker and the length of its schema, which is padded to 8 bytes.
  const isStream =
    head.length >= 16 && head.readInt32LE(0) === -1 && head.readInt32LE(4) > 0 && (head[4] ?? 1) % 8 === 0;
  if (isStream || head.toString("latin1", 0, 6) === "ARROW1") return "arrow";
  if (isTarHeader(head)) return "tar";
  return head.toString("hex", 0, 3) === "1f8b08" && isTarHeader(unpackedStart(head)) ? "gzipped tar" : undefined;
}

/** The error for a container that is known and not read, if the file is one. */
export async function refusalOf(path: string): Promise<SpeechError | undefined> {
  const head = (await headOf(path)).toString("hex");
  const [, name, cure] = REFUSED.find(([signature]) => signature.test(head)) ?? [];
  return name === undefined
    ? undefined
    : new SpeechError("AUDIO_UNREADABLE", `${path}: This is ${name}, which is not read. ${cure}.`);
}

async function headOf(path: string): Promise<Buffer> {
  try {
    // Opening a pipe waits for its writer.
    if (!(await stat(path)).isFile()) return Buffer.alloc(0);
    const file = await open(path);
    const { buffer, bytesRead } = await file
      .read(Buffer.alloc(HEAD_BYTES), 0, HEAD_BYTES, 0)
      .finally(() => file.close());
    return buffer.subarray(0, bytesRead);
  } catch {
    // Whoever reads the file meets the same error, and reports it.
    return Buffer.alloc(0);
  }
}

function unpackedStart(head: Buffer): Buffer {
  try {
    return gunzipSync(head, { finishFlush: constants.Z_SYNC_FLUSH });
  } catch {
    return Buffer.alloc(0);
  }
}
