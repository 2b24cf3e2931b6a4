import { existsSync, readdirSync, readFileSync } from "node:fs";
import { posix } from "node:path";
import { SpeechError, usageError } from "../../core/index.js";
import type { DownloadProgress } from "../download.js";
import { HubCache, hubCacheFolder, isCommit, staysInside } from "./cache.js";
import { HubClient, isOffline, type Listing, offlineVariable } from "./client.js";

export interface HubOptions {
  /** A branch, a tag or a commit; `main` if absent. */
  revision?: string;
  signal?: AbortSignal;
  onProgress?: DownloadProgress;
  /** Called with the folder once a model's configs are in it. It can throw to prevent the download of the weights. */
  beforeWeights?(folder: string): Promise<void>;
}

/** The names that a model's weights may have, in the order in which transformers prefers them. */
export const WEIGHT_FILES = [
  "model.safetensors",
  "model.safetensors.index.json",
  "pytorch_model.bin",
  "pytorch_model.bin.index.json",
];
const CONFIG = "config.json";
const PREPROCESSOR = "preprocessor_config.json";
/** Where transformers 5 keeps the preprocessor's settings, for a model that was saved with a processor. */
const PROCESSOR = "processor_config.json";
/** A made-up name, recorded as absent once a listing shows only one quantizer. The cache alone can't prove that. */
const SECOND_QUANTIZER = "a-second-quantizer";

/** Whether `text` has the form `owner/model`. A mistyped `folder/model.pt` does not: it must not reach the network. */
export function isHubName(text: string): boolean {
  const looksLikeFile = /\.(pt|pth|th|pkl|bin|ckpt|npy|npz|safetensors|onnx|json|ya?ml)$/i.test(text);
  return /^\w[\w.-]*\/\w[\w.-]*$/.test(text) && !/--|\.\./.test(text) && !looksLikeFile;
}

/** The local folder that holds a Hub model's configuration and one set of its weights, fetched if need be. */
export async function fetchHubModel(name: string, options: HubOptions = {}): Promise<string> {
  const model = new HubModel(name, options);
  const commit = await model.obtain(
    (commit) => holdsModel(model.cache, commit),
    async (commit) => {
      const listing = await model.client.list(commit, "");
      await model.fetch(commit, CONFIG, listing);
      if (listing.has(PROCESSOR)) await model.fetch(commit, PROCESSOR, listing);
      if (listing.has(PREPROCESSOR)) await model.fetch(commit, PREPROCESSOR, listing);
      else await model.cache.recordAbsence(commit, PREPROCESSOR);
      await options.beforeWeights?.(model.cache.snapshot(commit));
      const weights = WEIGHT_FILES.find((file) => listing.has(file));
      if (!weights) throw model.lacks("model.safetensors or pytorch_model.bin");
      await model.fetch(commit, weights, listing);
      for (const shard of shardsOf(model.cache.snapshot(commit, weights))) await model.fetch(commit, shard, listing);
    },
  );
  return model.cache.snapshot(commit);
}

/** The local path of one file of a Hub model, fetched if need be. */
export async function fetchHubFile(name: string, file: string, options: HubOptions = {}): Promise<string> {
  if (!staysInside(file)) throw usageError(`"${file}" is not a file's name in a Hub model.`);
  const model = new HubModel(name, options);
  const commit = await model.obtain(
    (commit) => existsSync(model.cache.snapshot(commit, file)),
    async (commit) => model.fetch(commit, file, await model.client.list(commit, posix.parse(file).dir)),
  );
  return model.cache.snapshot(commit, file);
}

/** The local path of the one quantizer in a Hub repository, fetched if need be. */
export async function fetchHubQuantizer(name: string, options: HubOptions = {}): Promise<string> {
  const model = new HubModel(name, options);
  const choose = (files: string[]) => soleQuantizer(files, name, `hf://${name}/`);
  const commit = await model.obtain(
    (commit) => model.cache.isKnownAbsent(commit, SECOND_QUANTIZER) && existsSync(model.cache.snapshot(commit)),
    async (commit) => {
      const listing = await model.client.list(commit, "");
      await model.fetch(commit, choose([...listing.keys()]), listing);
      await model.cache.recordAbsence(commit, SECOND_QUANTIZER);
    },
  );
  return model.cache.snapshot(commit, choose(readdirSync(model.cache.snapshot(commit))));
}

/** Returns a file's path if it is in the cache. It makes no request. */
export function cachedHubFile(name: string, file: string, revision: string): string | undefined {
  const cache = new HubCache(name);
  const commit = cache.commitOf(revision);
  return commit && existsSync(cache.snapshot(commit, file)) ? cache.snapshot(commit, file) : undefined;
}

/** Returns a model's folder if all of it is in the cache. It makes no request. */
export function cachedHubModel(name: string, revision: string): string | undefined {
  const cache = new HubCache(name);
  const commit = cache.commitOf(revision);
  return commit !== undefined && holdsModel(cache, commit) ? cache.snapshot(commit) : undefined;
}

function holdsModel(cache: HubCache, commit: string): boolean {
  const holds = (file: string) => existsSync(cache.snapshot(commit, file));
  const weights = WEIGHT_FILES.find(holds);
  // The preprocessor decides normalisation, so it must be either cached or known not to exist.
  const knowsPreprocessor = holds(PREPROCESSOR) || cache.isKnownAbsent(commit, PREPROCESSOR);
  return holds(CONFIG) && knowsPreprocessor && !!weights && shardsOf(cache.snapshot(commit, weights)).every(holds);
}

/** The further files that a weights file names: none, unless it is an index. */
function shardsOf(weights: string): string[] {
  if (!weights.endsWith(".index.json")) return [];
  let shards: unknown[];
  try {
    shards = [...new Set(Object.values(JSON.parse(readFileSync(weights, "utf8")).weight_map))];
  } catch (cause) {
    throw new SpeechError("MODEL_INVALID", `${weights} is not an index of shards.`, { cause });
  }
  return shards.map((shard) => {
    if (typeof shard === "string" && staysInside(shard)) return shard;
    throw new SpeechError("MODEL_INVALID", `${weights} names ${JSON.stringify(shard)}, which is outside the model.`);
  });
}

/** Decides between the cache and the network. */
class HubModel {
  readonly cache: HubCache;
  readonly client: HubClient;
  readonly #name: string;
  readonly #revision: string;
  readonly #onProgress: DownloadProgress | undefined;

  constructor(name: string, { revision = "main", signal, onProgress }: HubOptions) {
    if (!isHubName(name)) throw usageError(`"${name}" is not a Hub name like owner/model.`);
    if (!staysInside(revision)) throw usageError(`"${revision}" is not a revision.`);
    this.cache = new HubCache(name);
    this.#name = name;
    this.#revision = revision;
    this.client = new HubClient(name, signal);
    this.#onProgress = onProgress;
  }

  /** Returns the commit to use, after calling `complete` to fetch its files if they are not all cached. */
  async obtain(isComplete: (commit: string) => boolean, complete: (commit: string) => Promise<void>): Promise<string> {
    const revision = this.#revision;
    const known = this.cache.commitOf(revision);
    const cached = known && isComplete(known) ? known : undefined;
    const offline = isOffline();
    if (cached && (offline || isCommit(revision))) return cached;
    if (offline) {
      const problem = `${this.#name} at revision ${revision} is not wholly in ${hubCacheFolder()}`;
      const refusal = `${offlineVariable()} forbids fetching it`;
      throw new SpeechError("MODEL_NOT_FOUND", `${problem}, and ${refusal}. Unset that once.`);
    }
    const commit = isCommit(revision) ? revision : await this.client.newestCommit(revision, cached);
    if (!isComplete(commit)) await complete(commit);
    // Record the commit last, so that after an interruption the revision still names a complete snapshot.
    await this.cache.recordCommit(revision, commit);
    return commit;
  }

  async fetch(commit: string, file: string, listing: Listing): Promise<void> {
    if (existsSync(this.cache.snapshot(commit, file))) return;
    if (!listing.has(file)) throw this.lacks(file);
    const checksum = listing.get(file);
    if (!checksum) throw this.client.refusal();
    await this.client.download(commit, file, this.cache.blob(checksum.hex), checksum, this.#onProgress);
    await this.cache.link(commit, file, checksum.hex);
  }

  lacks(file: string): SpeechError {
    return new SpeechError("MODEL_NOT_FOUND", `${this.#name} on the Hub has no ${file} at revision ${this.#revision}.`);
  }
}

/**
 * Picks the quantizer among the files of a folder or a Hub repository.
 * @param prefix - What goes before a file's name to address it.
 */
export function soleQuantizer(files: readonly string[], place: string, prefix: string): string {
  const candidates = files
    .filter((file) => !/stats/i.test(file) && /^[^.].*\.(pkl|bin|npy|joblib|pt|safetensors)$/i.test(file))
    .sort();
  const [first] = candidates;
  if (first && candidates.length === 1) return first;
  const problem = first
    ? `holds several files that may be the quantizer: ${candidates.slice(0, 10).join(", ")}`
    : "holds no .pkl, .bin, .npy, .joblib, .pt or .safetensors file";
  throw new SpeechError("MODEL_NOT_FOUND", `${place} ${problem}. Name the file, as in ${prefix}FILE.`);
}
