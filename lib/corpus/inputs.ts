import { stat } from "node:fs/promises";
import { basename, normalize } from "node:path";
import { SpeechError } from "../core/index.js";
import { headText } from "../io/lines.js";
import { hasAudioExtension, withoutExtension } from "./audio-names.js";
import { containerOf, refusalOf } from "./containers.js";
import { isHubAddress, listHubDataset } from "./dataset/hub.js";
import { listAnyFolder } from "./dataset/local.js";
import { isManifest, listManifest } from "./fairseq.js";
import { DEFAULT_SPLIT, type Entry, type ListingOptions } from "./listing.js";
import { isGigaSpeech, listGigaSpeech } from "./manifests/gigaspeech.js";
import { isJson } from "./manifests/json.js";
import { listJsonRows } from "./manifests/json-rows.js";
import { hasKaldiName, kaldiIn, listKaldi, readsLikeKaldi } from "./manifests/kaldi.js";
import { lhotseIn, lhotseKind, listLhotse, recordingsFor } from "./manifests/lhotse.js";
import { isLjSpeech, listLjSpeech, ljSpeechIn, resemblesLjSpeech } from "./manifests/ljspeech.js";
import { isShardList, listShards } from "./manifests/shard-list.js";
import { isBareList, isTable, listTable, resemblesTable } from "./manifests/table.js";
import { hasPackExtension, listPack } from "./packs.js";
import { listStdin, STDIN } from "./stdin.js";

type Kind = "stdin" | "hub" | "folder" | "file" | "missing";

/** A kind of file that lists utterances. */
interface ListFormat {
  /** Returns a truthy value if the file has this format. */
  matches(path: string, options: ListingOptions): Promise<unknown>;
  /** @param companion - The recordings of Lhotse's supervisions. */
  list(path: string, options: ListingOptions, companion?: string): AsyncIterable<Entry>;
}

/** The first format that matches reads the file, so the most reliable checks come first. */
const LIST_FORMATS: readonly ListFormat[] = [
  // This checks only the name, so that a shard need not open the files of other shards.
  { matches: async (path) => hasPackExtension(path), list: (path, options) => listPack(path, options) },
  { matches: containerOf, list: (path, options) => listPack(path, options) },
  { matches: refusalOf, list: listRefused },
  { matches: isEmptyList, list: async function* () {} },
  // The user has said what its columns are.
  { matches: async (path, options) => options.columns?.header && isTable(path, options), list: listTable },
  { matches: isGigaSpeech, list: listGigaSpeech },
  { matches: lhotseKind, list: listLhotse },
  { matches: isJson, list: listJsonRows },
  { matches: hasKaldiName, list: listKaldi },
  { matches: isTable, list: listTable },
  { matches: isLjSpeech, list: listLjSpeech },
  { matches: isShardList, list: listShards },
  { matches: isBareList, list: listTable },
  { matches: isManifest, list: listManifest },
  { matches: readsLikeKaldi, list: listKaldi },
  { matches: resemblesTable, list: listTable },
  { matches: resemblesLjSpeech, list: listLjSpeech },
];

/** Each of these finds the manifests in a folder that is a corpus of its kind. They are read in place of the folder. */
const FOLDER_FORMATS = [kaldiIn, ljSpeechIn, lhotseIn];

/** Hands each input to its reader, in the order given. */
export async function* listInputs(given: readonly string[], options: ListingOptions): AsyncGenerator<Entry> {
  const inputs: { path: string; kind: Kind }[] = [];
  for (const path of given) {
    const kind = await kindOf(path);
    const manifests = kind === "folder" ? await manifestsIn(path, options) : [];
    if (manifests.length === 0) inputs.push({ path, kind });
    for (const manifest of manifests) inputs.push({ path: manifest, kind: "file" });
  }
  const severalFolders = inputs.filter(({ kind }) => kind === "folder" || kind === "hub").length > 1;
  const companions = await pairLhotse(inputs.filter(({ kind }) => kind === "file").map(({ path }) => path));
  const paired = new Set(companions.values());

  for (const { path, kind } of inputs) {
    if (paired.has(path)) continue;
    try {
      const format = kind === "file" ? await listFormatOf(path, options) : undefined;
      if (kind === "stdin") yield* listStdin(options);
      else if (kind === "hub") yield* listHubDataset(path, severalFolders, options);
      else if (kind === "folder") yield* listAnyFolder(path, severalFolders, options);
      else if (format) yield* format.list(path, options, companions.get(path));
      else {
        const id = withoutExtension(options.ids === "path" ? normalize(path) : basename(path));
        yield { id, split: kind === "file" ? DEFAULT_SPLIT : undefined, source: path };
      }
    } catch (error) {
      if (kind !== "file" || !(error instanceof SpeechError && error.code === "MANIFEST_INVALID")) throw error;
      // The unreadable rest of a manifest becomes one failed entry, and the other inputs go on.
      yield { id: normalize(path), split: undefined, source: path, error };
    }
  }
}

async function* listRefused(path: string): AsyncGenerator<Entry> {
  yield { id: withoutExtension(basename(path)), split: undefined, source: path, error: await refusalOf(path) };
}

/** An empty file of another name is more likely a recording that failed. */
async function isEmptyList(path: string): Promise<boolean> {
  if (!/\.(csv|tsv|txt|jsonl?|ndjson|list|lst|scp)(\.gz)?$/i.test(path)) return false;
  return /^(\xef\xbb\xbf)?\s{0,1024}$/.test(await headText(path));
}

async function manifestsIn(folder: string, options: ListingOptions): Promise<string[]> {
  for (const find of FOLDER_FORMATS) {
    const manifests = await find(folder, options);
    if (manifests.length > 0) return manifests;
  }
  return [];
}

/** Maps each Lhotse supervisions file to its recordings file, which is then not listed as an input of its own. */
async function pairLhotse(files: string[]): Promise<Map<string, string | undefined>> {
  const kinds = new Map<string, unknown>();
  for (const file of files) {
    if (!hasAudioExtension(file) && !hasPackExtension(file)) kinds.set(file, await lhotseKind(file));
  }
  const named = (kind: string) => [...kinds.keys()].filter((file) => kinds.get(file) === kind);
  return new Map(named("supervisions").map((file) => [file, recordingsFor(file, named("recordings"))]));
}

async function listFormatOf(path: string, options: ListingOptions): Promise<ListFormat | undefined> {
  if (hasAudioExtension(path)) return undefined;
  for (const format of LIST_FORMATS) {
    try {
      if (await format.matches(path, options)) return format;
    } catch (error) {
      if (error instanceof SpeechError && error.cause && error.code === "MANIFEST_INVALID") throw error;
      // An unreadable file goes to the audio decoder, which meets the same error and reports it.
    }
  }
  return undefined;
}

async function kindOf(path: string): Promise<Kind> {
  if (path === STDIN) return "stdin";
  if (isHubAddress(path)) return "hub";
  // For a missing file, the audio decoder meets the same error and reports it.
  const status = await stat(path).catch(() => undefined);
  if (!status) return "missing";
  return status.isDirectory() ? "folder" : "file";
}
