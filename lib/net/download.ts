import { constants, existsSync } from "node:fs";
import { open, readFile, rename, rm, stat, writeFile } from "node:fs/promises";
import { basename } from "node:path";
import { PassThrough, type Readable } from "node:stream";
import { withLock } from "../../bin/lock.js";
import { type Checksum, hashFile } from "../io/checksum.js";
import {
  downloadFailure,
  extentOf,
  FinalError,
  get,
  type Reply,
  type RequestOptions,
  statusOf,
  withRetries,
} from "./http.js";

const READ_AHEAD_BYTES = 1 << 20;

export type DownloadProgress = (file: string, doneBytes: number, totalBytes: number | undefined) => void;

export interface DownloadOptions extends RequestOptions {
  checksum?: Checksum;
  /** Inspects the whole file before it takes its place, and throws to refuse it. */
  accept?: (path: string) => Promise<void>;
  /** The file's name in progress reports. */
  label?: string;
  onProgress?: DownloadProgress;
}

/**
 * Downloads to `destination` unless it exists. The file is checked and then renamed into place, and an interrupted
 * download is resumed by the next call. Of several callers, in any processes, one downloads and the rest wait.
 * @throws {@link SpeechError} `DOWNLOAD_FAILED` or `ABORTED`.
 */
export async function download(url: string, destination: string, options: DownloadOptions = {}): Promise<void> {
  if (existsSync(destination)) return;
  const { signal } = options;
  const transfer = new Transfer(url, destination, options);
  const work = async () => {
    if (!existsSync(destination)) await withRetries(url, options, (advanced) => transfer.attempt(advanced));
  };
  try {
    await withLock(`${destination}.lock`, work, { signal });
  } catch (error) {
    throw downloadFailure(url, error, signal);
  }
}

class Transfer {
  readonly #partial: string;
  /** This file holds the ETag or date of the version that the partial file belongs to. */
  readonly #validatorFile: string;
  #mostBytes = 0;

  constructor(
    private readonly url: string,
    private readonly destination: string,
    private readonly options: DownloadOptions,
  ) {
    this.#partial = `${destination}.partial`;
    this.#validatorFile = `${destination}.validator`;
  }

  async attempt(advanced: () => void): Promise<void> {
    const { checksum } = this.options;
    const validator = await readFile(this.#validatorFile, "utf8").catch(() => "");
    // Resume only with a checksum or a validator. Otherwise parts of two versions could be joined unnoticed.
    const kept = checksum || validator ? ((await stat(this.#partial).catch(() => undefined))?.size ?? 0) : 0;
    const headers = { ...this.options.headers };
    if (kept > 0) headers.range = `bytes=${kept}-`;
    if (kept > 0 && !checksum) headers["if-range"] = validator;
    try {
      await get(this.url, { ...this.options, headers }, (reply) => this.#receive(reply, kept, advanced));
    } catch (error) {
      // 416 means that there are no bytes after the ones we have. Only a checksum can tell if the file is complete.
      if (kept === 0 || statusOf(error) !== 416) throw error;
      if (!checksum) return this.#startOver(advanced);
    }
    const actual = checksum && (await hashFile(this.#partial, checksum.algorithm, this.options.signal));
    if (checksum && actual !== checksum.hex) {
      if (kept > 0) return this.#startOver(advanced);
      await this.#discard();
      throw new FinalError(`its ${checksum.algorithm} checksum is ${actual}, but ${checksum.hex} was expected`);
    }
    try {
      await this.options.accept?.(this.#partial);
      await rename(this.#partial, this.destination);
    } finally {
      await this.#discard();
    }
  }

  async #receive(reply: Reply, kept: number, advanced: () => void): Promise<void> {
    const { checksum, onProgress, label = basename(this.destination) } = this.options;
    if (reply.header("content-type")?.startsWith("text/html") && !checksum) {
      throw new FinalError("the server sent a web page in its place, as it does for a quota or a sign-in");
    }
    const chunks = chunksOf(reply.body);
    let { position, total } = extentOf(reply);
    if (position !== 0 && position !== kept) {
      await this.#discard();
      throw new Error("the server sent another part of the file than was asked for");
    }
    const file = await open(this.#partial, constants.O_WRONLY | constants.O_CREAT);
    try {
      await file.truncate(position);
      if (position === 0) await writeFile(this.#validatorFile, validatorOf(reply));
      onProgress?.(label, position, total);
      for await (const chunk of chunks) {
        for (let offset = 0; offset < chunk.length; ) {
          const { bytesWritten } = await file.write(chunk, offset, chunk.length - offset, position);
          offset += bytesWritten;
          position += bytesWritten;
        }
        if (position > this.#mostBytes) advanced();
        this.#mostBytes = Math.max(this.#mostBytes, position);
        onProgress?.(label, position, total);
      }
      if (total !== undefined && position !== total) throw new Error(`it ended after ${position} of ${total} bytes`);
      await file.datasync();
      if (total === undefined) onProgress?.(label, position, position);
    } finally {
      await file.close();
    }
  }

  async #startOver(advanced: () => void): Promise<void> {
    await this.#discard();
    await this.attempt(advanced);
  }

  async #discard(): Promise<void> {
    await rm(this.#partial, { force: true });
    await rm(this.#validatorFile, { force: true });
  }
}

/** Starts reading at once, and yields all that arrived before an error. A failed stream would drop its buffer. */
function chunksOf(body: Readable): AsyncIterable<Buffer> {
  const arrived = new PassThrough({ highWaterMark: READ_AHEAD_BYTES });
  let failure: Error | undefined;
  body.on("error", (error) => {
    failure = error;
    body.unpipe(arrived);
    arrived.end();
  });
  body.pipe(arrived);
  return (async function* () {
    yield* arrived;
    if (failure) throw failure;
  })();
}

function validatorOf(reply: Reply): string {
  const etag = reply.header("etag");
  // If-Range does not accept a weak ETag.
  return etag && !etag.startsWith("W/") ? etag : (reply.header("last-modified") ?? "");
}

/**
 * Fetches a range of a file, with retries. `url` is where the redirects ended. Undefined if ranges are not served.
 * @throws {@link SpeechError} `DOWNLOAD_FAILED` or `ABORTED`.
 */
export function getRange(
  url: string,
  offset: number,
  length: number,
  options: RequestOptions,
): Promise<{ bytes: Uint8Array; url: URL } | undefined> {
  const headers = { ...options.headers, range: `bytes=${offset}-${offset + length - 1}` };
  const read = async (reply: Reply) => {
    if (reply.status !== 206 || extentOf(reply).position !== offset) return undefined;
    const bytes = new Uint8Array(length);
    let done = 0;
    for await (const chunk of reply.body as AsyncIterable<Buffer>) {
      bytes.set(chunk.subarray(0, length - done), done);
      done += chunk.length;
      if (done >= length) return { bytes, url: reply.url };
    }
    throw new Error(`it ended after ${done} of ${length} bytes`);
  };
  return withRetries(url, options, () => get(url, { ...options, headers }, read));
}
