import { readFileSync } from "node:fs";
import { join } from "node:path";
import { messageOf, SpeechError, usageError } from "../../core/index.js";
import type { Checksum } from "../../io/checksum.js";
import { type DownloadProgress, download, getRange } from "../download.js";
import { getText, isAbort, type RequestOptions, serverMessageOf, statusOf, withoutSecrets } from "../http.js";
import { hubHome, isCommit, pathSetting, type RepoKind } from "./cache.js";
import type { ListedFile } from "./tree.js";

/** How long to wait for the Hub to name a newer revision, when a cached one can be used. */
const CACHED_PATIENCE_MS = 3000;

/** How long a corpus job waits for a Hub that is down, unless SPEECHTOK_HUB_WAIT_SECONDS says otherwise. */
const JOB_PATIENCE_SECONDS = 600;
/** The Hub redirects between these, as it does for a renamed repository. Its storage hosts are not among them. */
const HUB_ORIGINS = ["https://huggingface.co", "https://hf.co", "https://hub-ci.huggingface.co"];

/** Maps file names to checksums. The Hub hides the checksums of a gated model from users without access. */
export type Listing = Map<string, Checksum | undefined>;

/** Names the variable that decides offline mode. As in huggingface_hub, it is the first of these two that is set. */
export function offlineVariable(): string {
  return process.env.HF_HUB_OFFLINE ? "HF_HUB_OFFLINE" : "TRANSFORMERS_OFFLINE";
}

export function isOffline(): boolean {
  return isSwitchedOn(offlineVariable());
}

/** The requests that concern one model or dataset on the Hugging Face Hub. */
export class HubClient {
  readonly #endpoint = (process.env.HF_ENDPOINT || "https://huggingface.co").replace(/\/+$/, "");
  readonly #token = readToken();
  readonly #request: RequestOptions;
  /** The storage address that the Hub last redirected to for each file. The map is dropped once one of them fails. */
  #storage?: Map<string, string> = new Map();

  constructor(
    private readonly name: string,
    signal?: AbortSignal,
    private readonly kind: RepoKind = "model",
    onWait?: (message: string) => void,
  ) {
    this.#request = {
      signal,
      authorization: this.#token && `Bearer ${this.#token}`,
      trustedOrigins: [...HUB_ORIGINS, ...(URL.canParse(this.#endpoint) ? [new URL(this.#endpoint).origin] : [])],
      patience: onWait && { ms: 1000 * jobPatienceSeconds(), onWait },
      stallMs: Math.max(Number(process.env.HF_HUB_DOWNLOAD_TIMEOUT) || 0, 60) * 1000,
      caFile: process.env.REQUESTS_CA_BUNDLE,
    };
  }

  /** Asks which commit a revision names. Given a `cached` commit, it tries once, briefly, and falls back on that. */
  async newestCommit(revision: string, cached: string | undefined): Promise<string> {
    // Before the Hub has answered once, a failure more likely means that this machine can't reach it at all.
    const { patience } = this.#request;
    if (!cached) return this.#commitOf(revision, { patience: patience && { ...patience, onlyIfAnswered: true } });
    try {
      return await this.#commitOf(revision, { attempts: 1, patience: undefined, stallMs: CACHED_PATIENCE_MS });
    } catch (error) {
      if (isAbort(error)) throw error;
      return cached;
    }
  }

  async #commitOf(revision: string, patience: RequestOptions = {}): Promise<string> {
    const { json } = await this.#getJson(this.#api(`revision/${encodeURIComponent(revision)}`), revision, patience);
    const commit = (json as { sha?: unknown } | null)?.sha;
    if (typeof commit !== "string" || !isCommit(commit)) throw this.#nonsense();
    return commit;
  }

  /** The files directly in `folder`, by their full names. */
  async list(commit: string, folder: string): Promise<Listing> {
    const files = await this.#listPages(commit, folder ? `/${encodePath(folder)}` : "");
    return new Map(files.map((file) => [file.path, checksumOf(file)]));
  }

  listAll(commit: string): Promise<ListedFile[]> {
    return this.#listPages(commit, "?recursive=true&expand=false");
  }

  async #listPages(commit: string, suffix: string): Promise<ListedFile[]> {
    const files: ListedFile[] = [];
    const visited = new Set<string>();
    let page: URL | undefined = this.#api(`tree/${commit}${suffix}`);
    const { origin } = page;
    while (page) {
      if (visited.has(page.href)) throw this.#nonsense();
      visited.add(page.href);
      const { json, link } = await this.#getJson(page, commit);
      if (!Array.isArray(json)) throw this.#nonsense();
      for (const entry of json) if (entry?.type === "file" && typeof entry.path === "string") files.push(entry);
      const next = /<([^>]+)>;\s*rel="next"/.exec(link)?.[1];
      const named: URL | undefined = next ? new URL(next, page) : undefined;
      // A mirror may name the Hub itself, and the token is for the endpoint alone.
      page = named && new URL(origin + named.pathname + named.search);
    }
    return files;
  }

  async download(commit: string, file: string, to: string, checksum: Checksum, onProgress?: DownloadProgress) {
    try {
      await download(this.#fileUrl(commit, file), to, { ...this.#request, checksum, label: file, onProgress });
    } catch (error) {
      throw this.#explain(error, commit);
    }
  }

  /** Reads a range of a file. Returns undefined if the server does not serve ranges. */
  async readPart(commit: string, file: string, offset: number, length: number): Promise<Uint8Array | undefined> {
    const url = this.#fileUrl(commit, file);
    // The Hub limits the rate of requests, so reuse the signed storage address, which stays valid for a while.
    const signed = this.#storage?.get(url);
    if (signed) {
      const once = { ...this.#request, authorization: undefined, attempts: 1, patience: undefined };
      const part = await getRange(signed, offset, length, once).catch(() => undefined);
      if (part) return part.bytes;
      this.#storage = undefined;
    }
    try {
      const part = await getRange(url, offset, length, this.#request);
      if (part && part.url.origin !== new URL(url).origin) this.#storage?.set(url, part.url.href);
      return part?.bytes;
    } catch (error) {
      throw this.#explain(error, commit);
    }
  }

  refusal(cause?: unknown): SpeechError {
    const withheld = isSwitchedOn("HF_HUB_DISABLE_IMPLICIT_TOKEN");
    const cure = this.#token
      ? "check that your token may read it"
      : `${withheld ? "unset HF_HUB_DISABLE_IMPLICIT_TOKEN and " : ""}set HF_TOKEN to a token that may read it`;
    const answer = [statusOf(cause), serverMessageOf(cause)].filter(Boolean).join(": ");
    const message =
      `The Hub refuses access to ${this.name}${answer && ` (${answer})`}. Check the name. ` +
      `If the ${this.kind} is gated or private, ask for access at ${this.#page()} and ${cure}.`;
    return this.#notFound(message, cause);
  }

  #notFound(message: string, cause: unknown): SpeechError {
    return new SpeechError(this.kind === "model" ? "MODEL_NOT_FOUND" : "NO_INPUT", message, { cause });
  }

  #fileUrl(commit: string, file: string): string {
    return `${this.#endpoint}/${this.#path()}/resolve/${commit}/${encodePath(file)}`;
  }

  #path(): string {
    return this.kind === "model" ? this.name : `datasets/${this.name}`;
  }

  #api(path: string): URL {
    const url = `${this.#endpoint}/api/${this.kind}s/${this.name}/${path}`;
    if (URL.canParse(url)) return new URL(url);
    throw usageError(`HF_ENDPOINT must be a URL, but is ${withoutSecrets(this.#endpoint)}.`);
  }

  async #getJson(url: URL, revision: string, patience: RequestOptions = {}): Promise<{ json: unknown; link: string }> {
    try {
      const reply = await getText(url.href, { ...this.#request, ...patience });
      return { json: JSON.parse(reply.text), link: reply.header("link") ?? "" };
    } catch (error) {
      throw error instanceof SyntaxError ? this.#nonsense() : this.#explain(error, revision);
    }
  }

  #explain(cause: unknown, revision: string): unknown {
    const status = statusOf(cause);
    // The Hub answers 401 for a repository that does not exist, too, so as not to reveal private ones.
    if (status === 401 || status === 403) return this.refusal(cause);
    if (status === 404) {
      const message = `The Hub has no ${this.name} at revision ${revision} (404). Check both at ${this.#page()}.`;
      return this.#notFound(message, cause);
    }
    if (!(cause instanceof SpeechError) || cause.code !== "DOWNLOAD_FAILED") return cause;
    const cure = `Check the network, HTTPS_PROXY and HF_ENDPOINT, or copy the ${this.kind} here and name its folder.`;
    return new SpeechError("DOWNLOAD_FAILED", `${messageOf(cause)} ${cure}`, { cause });
  }

  #nonsense(): SpeechError {
    const message = `${withoutSecrets(this.#endpoint)} does not answer as the Hub does. Check HF_ENDPOINT and your proxy.`;
    return new SpeechError("DOWNLOAD_FAILED", message);
  }

  #page(): string {
    return `${withoutSecrets(this.#endpoint)}/${this.#path()}`;
  }
}

/** The checksum also names the blob in the cache, so only hex digits will do. */
function checksumOf(entry: ListedFile): Checksum | undefined {
  const hex = String(entry.lfs ? entry.lfs.oid : entry.oid);
  if (entry.lfs) return /^[\da-f]{64}$/.test(hex) ? { algorithm: "sha256", hex } : undefined;
  return /^[\da-f]{40}$/.test(hex) ? { algorithm: "git-blob", hex } : undefined;
}

function encodePath(path: string): string {
  return path.split("/").map(encodeURIComponent).join("/");
}

function isSwitchedOn(variable: string): boolean {
  return /^(1|on|yes|true)$/i.test(process.env[variable] ?? "");
}

function jobPatienceSeconds(): number {
  const given = process.env.SPEECHTOK_HUB_WAIT_SECONDS;
  const seconds = given ? Number(given) : JOB_PATIENCE_SECONDS;
  if (seconds >= 0) return seconds;
  throw usageError(`SPEECHTOK_HUB_WAIT_SECONDS must be a number of 0 or more, not ${given}.`);
}

function readToken(): string | undefined {
  if (isSwitchedOn("HF_HUB_DISABLE_IMPLICIT_TOKEN")) return undefined;
  const token = (process.env.HF_TOKEN || process.env.HUGGING_FACE_HUB_TOKEN)?.trim();
  if (token) return token;
  try {
    return readFileSync(pathSetting("HF_TOKEN_PATH") ?? join(hubHome(), "token"), "utf8").trim() || undefined;
  } catch {
    return undefined;
  }
}
