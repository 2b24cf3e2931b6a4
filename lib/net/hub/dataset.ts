import { existsSync } from "node:fs";
import { mkdir, readFile, rm } from "node:fs/promises";
import { join } from "node:path";
import { messageOf, SpeechError } from "../../core/index.js";
import { HubCache, isCommit, saveFile } from "./cache.js";
import { HubClient, isOffline, offlineVariable } from "./client.js";
import type { HubOptions } from "./models.js";
import { checksumOfFile, formatTree, parseTree, type Tree, type TreeFile, toTree } from "./tree.js";

export interface HubDatasetOptions extends HubOptions {
  /** The cache folder to use in place of `HF_HUB_CACHE`. */
  cacheFolder?: string;
  /** If given, requests keep retrying for minutes while the Hub is down, and this is called for each wait. */
  onWait?: (message: string) => void;
}

/** A dataset on the Hub at one commit. Its files are fetched one at a time, whole or in part, as they are asked for. */
export class HubDataset {
  readonly #cache: HubCache;
  readonly #client: HubClient;
  #commit = "";
  #tree: Tree = new Map();

  private constructor(
    private readonly name: string,
    private readonly options: HubDatasetOptions,
  ) {
    this.#cache = new HubCache(name, "dataset", options.cacheFolder);
    this.#client = new HubClient(name, options.signal, "dataset", options.onWait);
  }

  /** @throws {@link SpeechError} `NO_INPUT` or `DOWNLOAD_FAILED`, as every method does. */
  static async open(name: string, options: HubDatasetOptions): Promise<HubDataset> {
    const dataset = new HubDataset(name, options);
    await dataset.#caching(() => dataset.#list(options.revision ?? "main"));
    return dataset;
  }

  get files(): ReadonlyMap<string, { size: number }> {
    return this.#tree;
  }

  checksumOf(file: string): string {
    return checksumOfFile(this.#entryOf(file)).hex;
  }

  /** The file's path, if the whole of it is in the cache. */
  cached(file: string): string | undefined {
    const blob = this.#cache.blob(this.checksumOf(file));
    return [this.#cache.snapshot(this.#commit, file), blob].find((path) => existsSync(path));
  }

  /** Downloads the whole file if need be, checks its checksum, and returns its path. */
  fetch(file: string, signal = this.options.signal): Promise<string> {
    return this.#caching(async () => {
      const path = this.#cache.snapshot(this.#commit, file);
      if (existsSync(path)) return path;
      const checksum = checksumOfFile(this.#entryOf(file));
      const blob = this.#cache.blob(checksum.hex);
      if (!existsSync(blob)) this.#requireNetwork(file);
      const client = new HubClient(this.name, signal, "dataset", this.options.onWait);
      await client.download(this.#commit, file, blob, checksum, this.options.onProgress);
      await this.#cache.link(this.#commit, file, checksum.hex);
      await rm(this.#cache.parts(checksum.hex), { recursive: true, force: true }).catch(() => {});
      return path;
    });
  }

  /**
   * A part of a file. It is kept until the whole file is fetched, for later listings and for other shards.
   * @returns Undefined if the server does not serve parts.
   */
  fetchPart(file: string, offset: number, length: number): Promise<Uint8Array | undefined> {
    return this.#caching(async () => {
      const path = join(this.#cache.parts(this.checksumOf(file)), `${offset}-${length}`);
      const kept = length === 0 ? Buffer.alloc(0) : await readFile(path).catch(() => undefined);
      if (kept?.length === length) return new Uint8Array(kept);
      this.#requireNetwork(file);
      const bytes = await this.#client.readPart(this.#commit, file, offset, length);
      // Saving may fail if another process has fetched the whole file and is deleting the parts.
      if (bytes) await saveFile(path, bytes).catch(() => {});
      return bytes;
    });
  }

  async #list(revision: string): Promise<void> {
    const known = this.#cache.commitOf(revision);
    const knownTree = known ? await this.#savedTree(known) : undefined;
    const cached = knownTree && known;
    if (!cached) this.#requireNetwork("The list of files", known && this.#cache.snapshot(known));
    const settled = isCommit(revision) || isOffline() ? known : undefined;
    const commit = settled ?? (await this.#client.newestCommit(revision, cached));

    let tree = commit === known ? knownTree : await this.#savedTree(commit);
    if (!tree) {
      tree = toTree(await this.#client.listAll(commit));
      if (!tree) throw this.#client.refusal();
      await saveFile(this.#cache.tree(commit), formatTree(tree));
      // huggingface_hub takes a ref without a snapshot for a damaged cache.
      await mkdir(this.#cache.snapshot(commit), { recursive: true });
    }
    await this.#cache.recordCommit(revision, commit);
    this.#commit = commit;
    this.#tree = tree;
  }

  #savedTree(commit: string): Promise<Tree | undefined> {
    return readFile(this.#cache.tree(commit), "utf8").then(parseTree, () => undefined);
  }

  #entryOf(file: string): TreeFile {
    const entry = this.#tree.get(file);
    if (!entry) throw new SpeechError("NO_INPUT", `${this.name} on the Hub has no ${file}.`);
    return entry;
  }

  /** @param snapshot - A folder that another tool may have filled. Without a listing, it may be incomplete. */
  #requireNetwork(what: string, snapshot?: string): void {
    if (!isOffline()) return;
    const problem = `${what} of ${this.name} is not in ${this.#cache.folder}, and ${offlineVariable()} forbids fetching it.`;
    const otherwise = snapshot && existsSync(snapshot) ? `, or name ${snapshot} to read the files that are there` : "";
    throw new SpeechError("NO_INPUT", `${problem} Unset that once${otherwise}.`);
  }

  /** Reports cache errors as `DOWNLOAD_FAILED`, so that a full or read-only disk is not taken for damaged data. */
  async #caching<T>(work: () => Promise<T>): Promise<T> {
    try {
      return await work();
    } catch (cause) {
      if (cause instanceof SpeechError) throw cause;
      const problem = `Could not keep ${this.name} in ${this.#cache.folder} (${messageOf(cause)}).`;
      throw new SpeechError("DOWNLOAD_FAILED", `${problem} Make room there, or set HF_HUB_CACHE.`, { cause });
    }
  }
}
