// A folder that `save_to_disk` of `datasets` wrote: a dataset's Arrow files, or a folder of those for each split.

import { existsSync } from "node:fs";
import { readFile } from "node:fs/promises";
import { basename, dirname, join, posix, resolve } from "node:path";
import { z } from "zod";
import { parseJson, SpeechError } from "../../core/index.js";
import { decodeText } from "../../io/encoding.js";
import { DEFAULT_SPLIT, type Entry, type ListingOptions } from "../listing.js";
import { splitInName } from "../manifests/split-name.js";
import type { AudioLoader } from "../parquet/audio-loader.js";
import { listDataset } from "./dataset.js";
import { openLocal } from "./file.js";
import type { DataFile } from "./layout.js";

const [SPLITS, STATE] = ["dataset_dict.json", "state.json"];

/** A name can't lead out of its folder. */
const name = z.string().regex(/^(?!\.\.?$)[^/\0]+$/);
const splitsSchema = z.object({ splits: z.array(name) });
const stateSchema = z.object({ _data_files: z.array(z.object({ filename: name })), _split: z.unknown().optional() });

export function isSavedDataset(root: string): boolean {
  return existsSync(join(root, SPLITS)) || [STATE, "dataset_info.json"].every((file) => existsSync(join(root, file)));
}

export async function* listSavedDataset(
  root: string,
  ledByName: boolean,
  options: ListingOptions,
): AsyncGenerator<Entry> {
  const files: DataFile[] = [];
  const splits = existsSync(join(root, SPLITS)) ? (await read(join(root, SPLITS), splitsSchema)).splits : [""];
  for (const folder of splits) {
    const state = await read(join(root, folder, STATE), stateSchema);
    const split = folder || splitOfLone(resolve(root), state._split);
    for (const { filename } of state._data_files) files.push({ path: posix.join(folder, filename), split });
  }
  const dataset = {
    input: resolve(root),
    files,
    placeOf: (path: string) => join(root, path),
    nameOf: (path: string) => posix.join(ledByName ? basename(resolve(root)) : "", path),
    open: (path: string, loader: AudioLoader) => openLocal(join(root, path), options, loader, root),
    mayHaveSplits: splits[0] === "",
  };
  yield* listDataset(dataset, options);
}

/** The state's own split comes last, since both halves of a `train_test_split` keep that of the whole. */
function splitOfLone(folder: string, stated: unknown): string {
  if (existsSync(join(dirname(folder), SPLITS))) return basename(folder);
  return splitInName(folder) ?? (typeof stated === "string" && /^[\w.-]+$/.test(stated) ? stated : DEFAULT_SPLIT);
}

async function read<Content>(path: string, schema: z.ZodType<Content>): Promise<Content> {
  const { data } = schema.safeParse(parseJson(decodeText(await readFile(path).catch(() => Buffer.alloc(0)))));
  if (data) return data;
  const cure = "Save the dataset again, or name its .arrow files.";
  throw new SpeechError("NO_INPUT", `${path} is missing, or not as save_to_disk writes it. ${cure}`);
}
