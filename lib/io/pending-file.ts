import { randomBytes } from "node:crypto";
import { existsSync, renameSync, rmSync } from "node:fs";
import { type FileHandle, link, mkdir, open, rm, stat } from "node:fs/promises";
import { basename, dirname, join, resolve } from "node:path";
import { onExit, SpeechError } from "../core/index.js";
import { outputFailure } from "./write-failure.js";

const BUFFER_BYTES = 256 * 1024;

/** The tag in the name of a temporary file. */
export function tagOf(name: string): string | undefined {
  return /^\..*\.([0-9a-f]{16})-[0-9a-f]{16}\.partial(\.old)?$/s.exec(name)?.[1];
}

/** A file that is written under a temporary name, and renamed once it is complete. Calls must not overlap. */
export class PendingFile {
  readonly #stopWatchingExit: () => void;
  #buffer = Buffer.allocUnsafe(BUFFER_BYTES);
  #buffered = 0;
  #flushed = 0;

  private constructor(
    readonly path: string,
    readonly temporaryPath: string,
    private readonly handle: FileHandle,
  ) {
    // The process may exit first, as on an uncaught error.
    this.#stopWatchingExit = onExit(() => rmSync(temporaryPath, { force: true }));
  }

  /**
   * Creates missing folders, and fails now if `path` is something that the finished file could not replace.
   * @param tag - 16 hex digits for the temporary name, by which a later run recognises what a killed run left behind.
   */
  static async create(path: string, tag?: string): Promise<PendingFile> {
    // The name is hidden, with an extension that no reader looks for. It is random, as pids repeat across a cluster.
    const name = `.${basename(path).slice(0, 48)}.${tag ? `${tag}-` : ""}${randomBytes(8).toString("hex")}.partial`;
    const temporaryPath = resolve(join(dirname(path), name));
    try {
      await mkdir(dirname(path), { recursive: true });
      await requireReplaceable(path);
      return new PendingFile(path, temporaryPath, await open(temporaryPath, "wx"));
    } catch (error) {
      throw outputFailure(path, error);
    }
  }

  get size(): number {
    return this.#flushed + this.#buffered;
  }

  /** Large data goes to the disk without a copy. */
  async append(data: Uint8Array | string): Promise<void> {
    const bytes = typeof data === "string" ? Buffer.from(data) : data;
    if (this.#buffered + bytes.length > BUFFER_BYTES) await this.#flush();
    if (bytes.length > BUFFER_BYTES) {
      await this.#writeAt(this.#flushed, bytes);
      this.#flushed += bytes.length;
    } else {
      this.#buffer.set(bytes, this.#buffered);
      this.#buffered += bytes.length;
    }
  }

  /** Replaces bytes that one earlier `append` wrote, such as a header. */
  async overwrite(position: number, bytes: Uint8Array): Promise<void> {
    if (position >= this.#flushed) this.#buffer.set(bytes, position - this.#flushed);
    else await this.#writeAt(position, bytes);
  }

  /** Flushes, syncs and closes the file. A full disk may show only at this point. */
  async seal(): Promise<void> {
    await this.#flush();
    // Thousands of sealed files may wait to be published together.
    this.#buffer = Buffer.alloc(0);
    try {
      await this.handle.sync();
      await this.handle.close();
    } catch (error) {
      throw outputFailure(this.path, error);
    }
  }

  /**
   * Renames a sealed file and its sealed sidecars into place. The old file is moved away first and the new one arrives
   * last, so a data file is never seen with the wrong sidecars, even after a kill. The renames are synchronous,
   * so that no signal handler can run between them.
   */
  async publish(sidecars: readonly PendingFile[] = []): Promise<void> {
    const earlier = sidecars.length > 0 && existsSync(this.path) ? `${this.temporaryPath}.old` : undefined;
    if (earlier) move(this.path, earlier, this.path);
    for (const file of [...sidecars, this]) {
      try {
        move(file.temporaryPath, file.path);
      } catch (error) {
        if (earlier && file === sidecars[0]) move(earlier, this.path);
        throw error;
      }
      file.#stopWatchingExit();
    }
    if (earlier) await Promise.allSettled([rm(earlier)]);
    await syncFolder(dirname(this.path));
  }

  /** Never fails, so as not to hide the error that led here. It does nothing to a published file. */
  async discard(): Promise<void> {
    await Promise.allSettled([this.handle.close()]);
    await Promise.allSettled([rm(this.temporaryPath, { force: true })]);
    this.#stopWatchingExit();
  }

  async #flush(): Promise<void> {
    await this.#writeAt(this.#flushed, this.#buffer.subarray(0, this.#buffered));
    this.#flushed += this.#buffered;
    this.#buffered = 0;
  }

  async #writeAt(position: number, bytes: Uint8Array): Promise<void> {
    try {
      // A disk that is filling up takes part of a write, and fails only the next.
      for (let done = 0; done < bytes.length; ) {
        done += (await this.handle.write(bytes, done, bytes.length - done, position + done)).bytesWritten;
      }
    } catch (error) {
      throw outputFailure(this.path, error);
    }
  }
}

/** Writes a file that appears whole or not at all. */
export async function writeWhole(
  path: string,
  content: Iterable<Uint8Array | string> | ((file: PendingFile) => Promise<void>),
  tag?: string,
): Promise<void> {
  const file = await PendingFile.create(path, tag);
  try {
    if (typeof content === "function") await content(file);
    else for (const piece of content) await file.append(piece);
    await file.seal();
    await file.publish();
  } finally {
    await file.discard();
  }
}

/** As `writeWhole`, but of several processes that write the file at once, the first one wins. */
export async function writeUnlessPresent(path: string, text: string): Promise<void> {
  const file = await PendingFile.create(path);
  try {
    await file.append(text);
    await file.seal();
    // Unlike a rename, a link never replaces a file. Some disks have no links.
    await link(file.temporaryPath, file.path).catch(() => (existsSync(path) ? undefined : file.publish()));
  } finally {
    await file.discard();
  }
}

/** Fails now, and not after the work, if a file could not be written. */
export async function requireWritable(path: string, tag?: string): Promise<void> {
  await (await PendingFile.create(path, tag)).discard();
}

function move(from: string, to: string, output = to): void {
  try {
    renameSync(from, to);
  } catch (error) {
    throw outputFailure(output, error);
  }
}

async function requireReplaceable(path: string): Promise<void> {
  const existing = await stat(path).catch((error: NodeJS.ErrnoException) => {
    if (error.code !== "ENOENT") throw error;
  });
  if (!existing || existing.isFile()) return;
  const what = existing.isDirectory() ? "a folder" : "a pipe or device";
  throw new SpeechError("OUTPUT_FAILED", `Can't write ${path}, which is ${what}. Move it, or choose another --out.`);
}

/** Makes a rename survive a power cut. Some network disks refuse, and the file is in place all the same. */
async function syncFolder(path: string): Promise<void> {
  const folder = await open(path, "r").catch(() => undefined);
  await Promise.allSettled([folder?.sync()]);
  await folder?.close();
}
