import { readFileSync } from "node:fs";
import { join } from "node:path";
import type { Checksum } from "../download/checksum.js";
import { type DownloadProgress, download } from "../download/download.js";
import { getText, type RequestOptions, statusOf, withoutSecrets } from "../download/http.js";
import { messageOf, SpeechError } from "../errors.js";
import { hubHome, isCommit, pathSetting } from "./hub-cache.js";

/** File names, with their checksums. The Hub hides those of a gated model from strangers. */
export type Listing = Map<string, Checksum | undefined>;

/** The requests that concern one model on the Hugging Face Hub. */
export class HubClient {
  readonly #name: string;
  readonly #endpoint = (process.env.HF_ENDPOINT || "https://huggingface.co").replace(/\/+$/, "");
  readonly #token = readToken();
  readonly #request: RequestOptions;

  constructor(name: string, signal?: AbortSignal) {
    this.#name = name;
    this.#request = {
      signal,
      authorization: this.#token && `Bearer ${this.#token}`,
      stallMs: Math.max(Number(process.env.HF_HUB_DOWNLOAD_TIMEOUT) || 0, 60) * 1000,
      caFile: process.env.REQUESTS_CA_BUNDLE,
    };
  }

  async commitOf(revision: string, patience: RequestOptions = {}): Promise<string> {
    const { json } = await this.#getJson(this.#api(`revision/${encodeURIComponent(revision)}`), revision, patience);
    const commit = (json as { sha?: unknown } | null)?.sha;
    if (typeof commit !== "string" || !isCommit(commit)) throw this.#nonsense();
    return commit;
  }

  /** The files directly in `folder`, by their full names. */
  async list(commit: string, folder: string): Promise<Listing> {
    const listing: Listing = new Map();
    let page: URL | undefined = this.#api(folder ? `tree/${commit}/${encodePath(folder)}` : `tree/${commit}`);
    const { origin } = page;
    while (page) {
      const { json, link } = await this.#getJson(page, commit);
      if (!Array.isArray(json)) throw this.#nonsense();
      for (const entry of json) if (entry?.type === "file") listing.set(entry.path, checksumOf(entry));
      const next = /<([^>]+)>;\s*rel="next"/.exec(link)?.[1];
      const named: URL | undefined = next ? new URL(next, page) : undefined;
      // A mirror may name the Hub itself, and the token is for the endpoint alone.
      page = named && new URL(origin + named.pathname + named.search);
    }
    return listing;
  }

  async download(commit: string, file: string, to: string, checksum: Checksum, onProgress?: DownloadProgress) {
    const url = `${this.#endpoint}/${this.#name}/resolve/${commit}/${encodePath(file)}`;
    try {
      await download(url, to, { ...this.#request, checksum, label: file, onProgress });
    } catch (error) {
      throw this.#explain(error, commit);
    }
  }

  refusal(cause?: unknown): SpeechError {
    const cure = this.#token ? "check that your token may read it" : "set HF_TOKEN to a token that may read it";
    const message =
      `The Hub refuses access to ${this.#name}${statusOf(cause) ? ` (${statusOf(cause)})` : ""}. Check the name. ` +
      `If the model is gated or private, ask for access at ${this.#page()} and ${cure}.`;
    return new SpeechError("MODEL_NOT_FOUND", message, { cause });
  }

  #api(path: string): URL {
    const url = `${this.#endpoint}/api/models/${this.#name}/${path}`;
    if (URL.canParse(url)) return new URL(url);
    throw new SpeechError("INVALID_ARGUMENT", `HF_ENDPOINT must be a URL, but is ${withoutSecrets(this.#endpoint)}.`);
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
    // The Hub answers 401 for a model that does not exist, too, so as not to reveal private ones.
    if (status === 401 || status === 403) return this.refusal(cause);
    if (status === 404) {
      const message = `The Hub has no ${this.#name} at revision ${revision} (404). Check both at ${this.#page()}.`;
      return new SpeechError("MODEL_NOT_FOUND", message, { cause });
    }
    if (!(cause instanceof SpeechError) || cause.code !== "DOWNLOAD_FAILED") return cause;
    const cure = "Check the network, HTTPS_PROXY and HF_ENDPOINT, or copy the model here and name its folder.";
    return new SpeechError("DOWNLOAD_FAILED", `${messageOf(cause)} ${cure}`, { cause });
  }

  #nonsense(): SpeechError {
    const message = `${withoutSecrets(this.#endpoint)} does not answer as the Hub does. Check HF_ENDPOINT and your proxy.`;
    return new SpeechError("DOWNLOAD_FAILED", message);
  }

  #page(): string {
    return `${withoutSecrets(this.#endpoint)}/${this.#name}`;
  }
}

/** The checksum also names the blob in the cache, so only hex digits will do. */
function checksumOf(entry: { oid?: unknown; lfs?: { oid?: unknown } }): Checksum | undefined {
  const hex = String(entry.lfs ? entry.lfs.oid : entry.oid);
  if (entry.lfs) return /^[\da-f]{64}$/.test(hex) ? { algorithm: "sha256", hex } : undefined;
  return /^[\da-f]{40}$/.test(hex) ? { algorithm: "git-blob", hex } : undefined;
}

function encodePath(path: string): string {
  return path.split("/").map(encodeURIComponent).join("/");
}

function readToken(): string | undefined {
  const token = (process.env.HF_TOKEN || process.env.HUGGING_FACE_HUB_TOKEN)?.trim();
  if (token) return token;
  try {
    return readFileSync(pathSetting("HF_TOKEN_PATH") ?? join(hubHome(), "token"), "utf8").trim() || undefined;
  } catch {
    return undefined;
  }
}
