// Parquet files on a disk: one that is named, or a folder of them.

import { existsSync } from "node:fs";
import { stat } from "node:fs/promises";
import { basename, dirname, isAbsolute, join, normalize, posix, resolve } from "node:path";
import { SpeechError } from "../../core/index.js";
import { hasAudioExtension } from "../audio-names.js";
import { AudioPaths } from "../audio-paths.js";
import { listFolder } from "../folder.js";
import type { Entry, ListingOptions } from "../listing.js";
import { NoAudioColumn } from "../parquet/columns.js";
import { openBytes, type ParquetFile } from "../parquet/file.js";
import { namesFiles, openTable } from "../parquet/rows.js";
import { walk } from "../walk.js";
import { hasTarExtension } from "../webdataset.js";
import { CARD_NAME, readCard } from "./card.js";
import { isDataFile, listDataset } from "./dataset.js";
import { chooseFiles } from "./layout.js";
import { placeByName } from "./split-names.js";

/** Stop looking for Parquet files once this many of a folder's entries hold audio, so a big tree isn't walked twice. */
const AUDIO_ENOUGH = 64;

export function listParquetFile(path: string, options: ListingOptions): AsyncIterable<Entry> {
  const folder = basename(dirname(resolve(path)));
  const { split } = placeByName(basename(path), folder);
  // Files such as 0000.parquet have the same name in every split, so their ids include the folder.
  const name = /^\d+\./.test(basename(path)) ? posix.join(folder, basename(path)) : basename(path);
  const nameOf = () => (options.ids === "path" ? normalize(path) : name);
  const open = () => openLocal(path, options);
  return listDataset({ input: resolve(path), files: [{ path, split }], placeOf: () => path, nameOf, open }, options);
}

/** Lists a folder's Parquet rows and audio files. With `ledByName`, ids that come from paths start with its name. */
export async function* listAnyFolder(root: string, ledByName: boolean, options: ListingOptions): AsyncGenerator<Entry> {
  // If there are only tables, all in one folder, don't open any to check its kind: it may belong to another shard.
  const plain = await onlyTablesIn(root);
  const kind = plain ? "audio" : await firstTableKind(root);
  if (!kind) return yield* listFolder(root, ledByName, options);

  const rootName = basename(resolve(root));
  const cardPath = join(root, CARD_NAME);
  const card = (await stat(cardPath).catch(() => undefined))?.isFile() ? await readCard(cardPath) : [];
  const advise = (_: string, file: string) =>
    `Name the folder or the files of one, such as ${join(root, dirname(file))}.`;
  const tables = plain ?? (await tablesIn(root));
  const contents = { place: root, rootName, paths: tables, card, advise };
  const dataset = {
    input: resolve(root),
    files: chooseFiles(contents, { config: options.config }),
    placeOf: (path: string) => join(root, path),
    nameOf: (path: string) => posix.join(ledByName ? rootName : "", path),
    open: (path: string) => openLocal(join(root, path), options, root),
    skipsOtherTables: card.length === 0,
  };
  yield* listDataset(dataset, options);

  // Audio files are part of the corpus too, unless the rows stand for them or the card says what the corpus is.
  const known = new Set(tables.map(dataset.placeOf));
  const onSkipped = (path: string) => known.has(path) || options.onSkipped?.(path);
  for await (const entry of listFolder(root, ledByName, { ...options, onSkipped })) {
    const isAudio = typeof entry.source === "string" && hasAudioExtension(entry.source);
    const covered = isAudio ? kind === "paths" || card.length > 0 : known.has(String(entry.source));
    if (!covered) yield entry;
  }
}

type TableKind = "audio" | "paths" | "damaged";

/** Returns undefined for a valid table without audio. */
async function kindOf(path: string): Promise<TableKind | undefined> {
  try {
    return namesFiles(await openTable(await openLocal(path))) ? "paths" : "audio";
  } catch (error) {
    return error instanceof SpeechError && error.cause instanceof NoAudioColumn ? undefined : "damaged";
  }
}

async function firstTableKind(root: string): Promise<TableKind | undefined> {
  const withAudio = new Set<string | undefined>();
  const enter = (relative: string) => !withAudio.has(relative.split("/")[0]);
  let kind: TableKind | undefined;
  for await (const { relative } of walk(root, { enter, onSkipped() {} })) {
    if (hasAudioExtension(relative) && withAudio.add(relative.split("/")[0]).size === AUDIO_ENOUGH) break;
    if (isDataFile(relative)) kind = (await kindOf(join(root, relative))) ?? kind;
    if (kind && kind !== "damaged") break;
  }
  return kind;
}

/** Returns the Parquet files if there are several, all in one folder, and there is no audio or tar file. */
async function onlyTablesIn(root: string): Promise<string[] | undefined> {
  const paths: string[] = [];
  for await (const { relative } of walk(root, { enter: () => true, onSkipped() {} })) {
    if (hasAudioExtension(relative) || hasTarExtension(relative)) return undefined;
    if (isDataFile(relative) && paths.push(relative) > 1 && dirname(relative) !== dirname(paths[0] ?? ""))
      return undefined;
  }
  return paths.length > 1 ? paths : undefined;
}

/** Lists the Parquet files. Folders of tables without audio, such as results, are left out: they look like configs. */
async function tablesIn(root: string): Promise<string[]> {
  const paths: string[] = [];
  const audioFolders = new Set<string>();
  for await (const { relative } of walk(root, { enter: () => true, onSkipped() {} })) {
    if (!isDataFile(relative)) continue;
    if (audioFolders.has(dirname(relative)) || (await kindOf(join(root, relative)))) {
      audioFolders.add(dirname(relative));
      paths.push(relative);
    }
  }
  return paths;
}

/** A relative path in a row starts from the Parquet file's folder, the dataset's root or the working folder. */
async function openLocal(
  path: string,
  options?: ListingOptions,
  root = dirname(dirname(resolve(path))),
): Promise<ParquetFile> {
  const { size, read } = await openBytes(path);
  const rebased = options?.audioRoot === undefined ? undefined : new AudioPaths(dirname(path), options);
  const locate = async (named: string) => {
    if (rebased) return rebased.locate(named);
    if (isAbsolute(named)) return named;
    const beside = join(dirname(path), named);
    return [beside, join(root, named), named].find((candidate) => existsSync(candidate)) ?? beside;
  };
  return { place: path, origin: path, size, peek: read, fetch: async () => read, locate };
}
