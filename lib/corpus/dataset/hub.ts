// hf://datasets/OWNER/NAME[@REVISION][/CONFIG]. Rows are listed from parts of the files, and a file is downloaded
// when the audio of one of its rows is first asked for.

import { posix } from "node:path";
import { unescape as percentDecode } from "node:querystring";
import { SpeechError, usageError } from "../../core/index.js";
import { staysInside } from "../../net/hub/cache.js";
import { HubDataset } from "../../net/hub/dataset.js";
import { type Entry, type ListingOptions, sharedBy } from "../listing.js";
import { hasParquetExtension, openBytes, type ParquetFile, type ReadBytes, requireInside } from "../parquet/file.js";
import { openParquet } from "../parquet/table.js";
import { CARD_NAME, readCard } from "./card.js";
import { type Dataset, isDataFile, listDataset } from "./dataset.js";
import { globMatcher } from "./glob.js";
import { chooseFiles } from "./layout.js";

const ADDRESS = /^hf:\/\/datasets\/(\w[\w.-]*\/\w[\w.-]*)(?:@(refs\/(?:convert|pr)\/\w+|[^/]+))?(?:\/(.*?))?\/?$/s;
/** The branch on which the Hub keeps its own Parquet copy of a dataset. */
const CONVERTED = "refs/convert/parquet";

export function isHubAddress(input: string): boolean {
  return input.startsWith("hf://");
}

/** With `ledByName`, ids that come from paths start with the dataset's name. */
export async function* listHubDataset(
  input: string,
  ledByName: boolean,
  options: ListingOptions,
): AsyncGenerator<Entry> {
  yield* listDataset(await sharedBy(options, input, () => openDataset(input, ledByName, options)), options);
}

/** `rest` is what follows the name and the revision: a config, or a pattern of Parquet files. */
function parseAddress(input: string): { name: string; revision: string; rest?: string } | undefined {
  const [, name, written = "main", rest] = ADDRESS.exec(input) ?? [];
  const revision = written === "~parquet" ? CONVERTED : percentDecode(written);
  if (!name || /--|\.\./.test(name) || !staysInside(revision)) return undefined;
  return { name, revision, rest: rest || undefined };
}

async function openDataset(input: string, ledByName: boolean, options: ListingOptions): Promise<Dataset> {
  const address = parseAddress(input);
  if (!address) {
    const form = "hf://datasets/OWNER/NAME[@REVISION][/CONFIG]";
    throw usageError(`A dataset on the Hub is named ${form}, but this is ${input}.`);
  }
  const { name, revision, rest } = address;
  const { downloadTo: cacheFolder, onDownload: onProgress, onWait, signal } = options;
  const hub = await HubDataset.open(name, { revision, cacheFolder, onProgress, onWait, signal });
  const root = `hf://datasets/${name}${revision === "main" ? "" : `@${encodeURIComponent(revision)}`}`;
  const placeOf = (path: string) => `${root}/${path}`;

  const named = rest !== undefined && hasParquetExtension(rest) ? globMatcher(rest) : undefined;
  const paths = [...hub.files.keys()].filter(named ?? isDataFile).sort(byBytes);
  if (paths.length === 0) {
    const cure = named ? "Check the path." : `The Hub may have a converted copy: try hf://datasets/${name}@~parquet.`;
    throw new SpeechError("NO_INPUT", `There is no Parquet file in ${input}. ${cure}`);
  }
  const card = !named && hub.files.has(CARD_NAME) ? await readCard(await hub.fetch(CARD_NAME), placeOf(CARD_NAME)) : [];
  const advise = (config: string) => `Name one, as in ${placeOf(config)}.`;
  const choice = named ? {} : { config: rest ?? options.config, strict: rest !== undefined };
  return {
    input,
    files: chooseFiles({ place: root, rootName: "", paths, card, advise }, choice),
    placeOf,
    nameOf: (path) => posix.join(ledByName ? posix.basename(name) : "", path),
    open: (path, loader) => openParquet(openRemote(hub, name, path, placeOf(path)), loader),
  };
}

function openRemote(hub: HubDataset, name: string, path: string, place: string): ParquetFile {
  const size = hub.files.get(path)?.size ?? 0;
  let whole: ReadBytes | undefined;
  const fetch = async (signal?: AbortSignal) => {
    whole ??= (await openBytes(await hub.fetch(path, signal))).read;
    return whole;
  };
  const peek: ReadBytes = async (offset, length) => {
    requireInside(offset, length, size);
    const part = whole || hub.cached(path) ? undefined : await hub.fetchPart(path, offset, length);
    return part ?? (await fetch())(offset, length);
  };
  // Paths in rows are looked up only inside the dataset, so that a stranger's data can't open a local file.
  const locate = async (written: string, signal?: AbortSignal) => {
    const address = parseAddress(written);
    const inside = address?.name === name ? (address.rest ?? "") : written;
    const candidates = [posix.join(posix.dirname(path), inside), posix.normalize(inside)];
    const found = candidates.find((file) => hub.files.has(file));
    if (found) return hub.fetch(found, signal);
    const message = `${place}: A row has no audio but the path ${written}, which is not a file of the dataset.`;
    throw new SpeechError("AUDIO_NOT_FOUND", `${message} Tell the dataset's owner.`);
  };
  return { place, digest: hub.checksumOf(path), size, peek, fetch, locate };
}

function byBytes(a: string, b: string): number {
  return Buffer.compare(Buffer.from(a), Buffer.from(b));
}
