// A folder on a disk, which may hold Parquet files, a saved dataset, or audio.

import { stat } from "node:fs/promises";
import { basename, dirname, join, posix, resolve } from "node:path";
import { SpeechError } from "../../core/index.js";
import { hasAudioExtension } from "../audio-names.js";
import { listFolder } from "../folder.js";
import type { Entry, ListingOptions } from "../listing.js";
import { hasTarExtension } from "../packs.js";
import type { AudioLoader } from "../parquet/audio-loader.js";
import { walk } from "../walk.js";
import { CARD_NAME, readCard } from "./card.js";
import { findAudio, NoAudioColumn } from "./columns.js";
import { isDataFile, listDataset } from "./dataset.js";
import { openLocal } from "./file.js";
import { chooseFiles } from "./layout.js";
import { namesFiles } from "./row-shape.js";
import { isSavedDataset, listSavedDataset } from "./saved.js";

/** Stop looking for Parquet files once this many of a folder's entries hold audio, so a big tree isn't walked twice. */
const AUDIO_ENOUGH = 64;

/** Lists a folder's Parquet rows and audio files. With `ledByName`, ids that come from paths start with its name. */
export async function* listAnyFolder(root: string, ledByName: boolean, options: ListingOptions): AsyncGenerator<Entry> {
  if (isSavedDataset(root)) return yield* listSavedDataset(root, ledByName, options);
  // If there are only tables, all in one folder, don't open any to check its kind: it may belong to another shard.
  const plain = await onlyTablesIn(root);
  const kind = plain ? "audio" : await firstTableKind(root, options);
  if (!kind) return yield* listFolder(root, { ledByName }, options);

  const rootName = basename(resolve(root));
  const cardPath = join(root, CARD_NAME);
  const card = (await stat(cardPath).catch(() => undefined))?.isFile() ? await readCard(cardPath) : [];
  const advise = (_: string, file: string) =>
    `Name the folder or the files of one, such as ${join(root, dirname(file))}.`;
  const tables = plain ?? (await tablesIn(root, options));
  const contents = { place: root, rootName, paths: tables, card, advise };
  const dataset = {
    input: resolve(root),
    files: chooseFiles(contents, { config: options.config }),
    placeOf: (path: string) => join(root, path),
    nameOf: (path: string) => posix.join(ledByName ? rootName : "", path),
    open: (path: string, loader: AudioLoader) => openLocal(join(root, path), options, loader, root),
    mayHaveSplits: card.length === 0,
    skipsOtherTables: card.length === 0,
  };
  yield* listDataset(dataset, options);

  // Audio files are part of the corpus too, unless the rows stand for them or the card says what the corpus is.
  const known = new Set(tables.map(dataset.placeOf));
  const onSkipped = (path: string) => known.has(path) || options.onSkipped?.(path);
  for await (const entry of listFolder(root, { ledByName, hasTables: true }, { ...options, onSkipped })) {
    const isAudio = typeof entry.source === "string" && hasAudioExtension(entry.source);
    const covered = isAudio ? kind === "paths" || card.length > 0 : known.has(String(entry.source));
    if (!covered) yield entry;
  }
}

type TableKind = "audio" | "paths" | "damaged";

/** Returns undefined for a valid table without audio. */
async function kindOf(path: string, options: ListingOptions): Promise<TableKind | undefined> {
  try {
    const table = await openLocal(path, options);
    return namesFiles(table, findAudio(table, options, false)) ? "paths" : "audio";
  } catch (error) {
    return error instanceof SpeechError && error.cause instanceof NoAudioColumn ? undefined : "damaged";
  }
}

async function firstTableKind(root: string, options: ListingOptions): Promise<TableKind | undefined> {
  const withAudio = new Set<string | undefined>();
  const enter = (relative: string) => !withAudio.has(relative.split("/")[0]);
  let kind: TableKind | undefined;
  for await (const { relative } of walk(root, { enter, onSkipped() {} })) {
    if (hasAudioExtension(relative) && withAudio.add(relative.split("/")[0]).size === AUDIO_ENOUGH) break;
    if (isDataFile(relative)) kind = (await kindOf(join(root, relative), options)) ?? kind;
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
async function tablesIn(root: string, options: ListingOptions): Promise<string[]> {
  const paths: string[] = [];
  const audioFolders = new Set<string>();
  for await (const { relative } of walk(root, { enter: () => true, onSkipped() {} })) {
    if (!isDataFile(relative)) continue;
    if (audioFolders.has(dirname(relative)) || (await kindOf(join(root, relative), options))) {
      audioFolders.add(dirname(relative));
      paths.push(relative);
    }
  }
  return paths;
}
