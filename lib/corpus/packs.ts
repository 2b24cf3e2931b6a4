// A pack is a file that holds many utterances with their audio. Shards divide packs whole, and by name alone, so that
// none has to open the files of another. What a pack really is shows only when it is opened.

import { basename, normalize } from "node:path";
import { withoutExtension } from "./audio-names.js";
import { containerOf, refusalOf } from "./containers.js";
import { listOpenTable, listTableFile } from "./dataset/file.js";
import { DEFAULT_SPLIT, type Entry, type ListingOptions } from "./listing.js";
import { splitInName } from "./manifests/split-name.js";
import { hasParquetExtension } from "./parquet/file.js";
import { listGzippedTar } from "./tar/gzipped.js";
import { listTar } from "./tar/plain.js";

const TAR_EXTENSION = /\.(tar|tar\.gz|tgz)$/i;

export function hasTarExtension(path: string): boolean {
  return /\.tar$/i.test(path);
}

export function hasPackExtension(path: string): boolean {
  return TAR_EXTENSION.test(path) || /\.(parquet|arrow)$/i.test(path);
}

/** @param otherwise - The split, if the pack's own name shows none. */
export async function* listPack(path: string, options: ListingOptions, otherwise?: string): AsyncGenerator<Entry> {
  const isTarByName = TAR_EXTENSION.test(path);
  const early = isTarByName || hasParquetExtension(path) ? undefined : await containerOf(path);
  if (!isTarByName && early !== "tar" && early !== "gzipped tar") {
    return yield* listTableFile(path, options, otherwise);
  }
  const unnumbered = path.replace(/[-_.]?\d+(-of-\d+)?(\.(tar|tar\.gz|tgz))$/i, "$2");
  const split = splitInName(unnumbered) ?? otherwise ?? DEFAULT_SPLIT;
  const whole = { id: normalize(path), split, source: path };
  if (options.detail === "splits" || options.splits?.has(split) === false) return yield { ...whole, pack: true };
  if (options.takesPack?.() === false) return;

  const container = early ?? (await containerOf(path));
  const error = container ? undefined : await refusalOf(path);
  const stem = withoutExtension(whole.id.replace(/\.gz$/i, ""));
  if (error) yield { ...whole, error };
  else if (container === "parquet" || container === "arrow") {
    yield* listOpenTable(path, { stem: options.ids === "path" ? stem : basename(stem), split }, options);
  } else {
    const isGzipped = container === "gzipped tar" || (!container && /gz$/i.test(path));
    yield* (isGzipped ? listGzippedTar : listTar)({ path, stem, split }, options);
  }
}
