// One Parquet or Arrow file on a disk.

import { existsSync } from "node:fs";
import { basename, dirname, isAbsolute, join, normalize, posix, resolve } from "node:path";
import { isDeferred, type ReadyAudio } from "../../core/index.js";
import { hasAudioExtension } from "../audio-names.js";
import { containerOf, refusalOf } from "../containers.js";
import { DEFAULT_SPLIT, type Entry, type ListingOptions } from "../listing.js";
import { AudioLocator } from "../naming/locator.js";
import { AudioLoader } from "../parquet/audio-loader.js";
import { hasParquetExtension, openBytes, type ParquetFile } from "../parquet/file.js";
import { openParquet } from "../parquet/table.js";
import { listDataset } from "./dataset.js";
import type { TableListing } from "./rows.js";
import { placeByName } from "./split-names.js";
import type { TypedTable } from "./typed-table.js";

/** @param otherwise - The split, if the file's name shows none. */
export function listTableFile(path: string, options: ListingOptions, otherwise?: string): AsyncIterable<Entry> {
  const folder = basename(dirname(resolve(path)));
  const named = placeByName(basename(path), folder).split;
  const split = named === DEFAULT_SPLIT && !/train/.test(basename(path)) ? (otherwise ?? named) : named;
  // Files such as 0000.parquet have the same name in every split, so their ids include the folder.
  const name = /^\d+\./.test(basename(path)) ? posix.join(folder, basename(path)) : basename(path);
  return listOne(path, split, options.ids === "path" ? normalize(path) : name, options);
}

/** Lists a file that was taken for a pack of another kind, and has been counted as one. */
export function listOpenTable(
  path: string,
  { stem, split }: TableListing,
  options: ListingOptions,
): AsyncIterable<Entry> {
  return listOne(path, split, `${stem}.tar`, { ...options, takesPack: undefined }, false);
}

export function listLabelsOfTable(path: string, options: ListingOptions): AsyncIterable<Entry> {
  return listOne(path, DEFAULT_SPLIT, path, { ...options, splits: undefined });
}

function listOne(
  path: string,
  split: string,
  name: string,
  options: ListingOptions,
  mayHaveSplits = true,
): AsyncIterable<Entry> {
  const files = [{ path, split }];
  const open = (_: string, loader: AudioLoader) => openLocal(path, options, loader);
  return listDataset(
    { input: resolve(path), files, placeOf: () => path, nameOf: () => name, open, mayHaveSplits },
    options,
  );
}

/** A relative path in a row starts from the file's folder, the dataset's root or the working folder. */
export async function openLocal(
  path: string,
  options: ListingOptions,
  loader = new AudioLoader(),
  root = dirname(dirname(resolve(path))),
): Promise<TypedTable> {
  const { size, read } = await openBytes(path);
  const locator = new AudioLocator(dirname(path), options);
  const locate = async (named: string, signal?: AbortSignal): Promise<ReadyAudio> => {
    if (options.audioRoot === undefined) {
      const beside = isAbsolute(named) ? named : join(dirname(path), named);
      const found = [beside, join(root, named), named].find((candidate) => existsSync(candidate));
      if (found !== undefined || (hasAudioExtension(named) && !/\.tar\b/.test(named))) return found ?? beside;
    }
    const { source, error } = await locator.locate(named);
    if (error) throw error;
    return isDeferred(source) ? source.load(signal) : source;
  };
  const file: ParquetFile = { place: path, origin: path, size, peek: read, fetch: async () => read, locate };
  const container = await containerOf(path);
  const refusal = container ? undefined : await refusalOf(path);
  if (refusal) throw refusal;
  const isArrow = container === "arrow" || (!container && !hasParquetExtension(path) && /\.arrow$/i.test(path));
  // The library is loaded only for those who need it.
  return isArrow ? (await import("../arrow/table.js")).openArrow(file, path) : openParquet(file, loader);
}
