import { extname } from "node:path";
import { ByteSource, statIfPresent } from "../io/source.js";
import { BLOCK } from "../io/tar.js";
import type { TokenEntry } from "./entry.js";
import type { Format, Reader } from "./format.js";
import { jsonl } from "./jsonl.js";
import { kaldi } from "./kaldi.js";
import { km } from "./km.js";
import { megatron } from "./megatron.js";
import { npy } from "./npy.js";
import { npz } from "./npz.js";
import { parquet } from "./parquet.js";
import { repcodecTokensReader } from "./repcodec-tokens.js";
import { folderEntries, voicecraftCodes } from "./voicecraft-codes.js";
import { webdataset } from "./webdataset.js";

/** The formats that --out can name. A file is read by the first that recognises it. */
export const FORMATS: readonly Format[] = [megatron, webdataset, npz, npy, parquet, jsonl, km, kaldi];

/** With the readers of files that only the drop-ins and `voicecraft` write. RepCodec's would pass for Kaldi's. */
const READERS: readonly Reader[] = [...FORMATS.slice(0, -1), repcodecTokensReader, kaldi, voicecraftCodes];

/** The format that a path's extension names. */
export function formatOf(path: string): Format | undefined {
  return FORMATS.find(({ extension }) => extension === extname(path).toLowerCase());
}

/** Reads the utterances of a token file. The format is recognised by content where possible, and else by name. */
export async function* fileEntries(path: string, withLabels = false): AsyncGenerator<TokenEntry> {
  if ((await statIfPresent(path))?.isDirectory()) return yield* folderEntries(path);
  const file = await ByteSource.ofFile(path);
  // A tar file is known only by its whole first header.
  const head = (await file.head(BLOCK)).toString("latin1");
  for (const reader of READERS) if (await reader.recognises(head, path)) return yield* reader.read(file, withLabels);
}
