import type { Stats } from "node:fs";
import { open, stat } from "node:fs/promises";
import { setImmediate } from "node:timers/promises";
import { messageOf, type SpeechError } from "../core/index.js";
import { damaged, FileError, invalid } from "./problems.js";

/** A range of bytes, in a file or in memory. It holds no descriptor, so nothing has to be closed. */
export class ByteSource {
  private constructor(
    /** The absolute path of the file that the bytes came from. */
    readonly path: string,
    /** The bytes themselves, if they are held in memory, as after decompression. */
    readonly memory: Buffer | undefined,
    /** Where the range starts, in the file or in `memory`. */
    readonly start: number,
    readonly size: number,
  ) {}

  static async ofFile(path: string): Promise<ByteSource> {
    const stats = await statIfPresent(path);
    if (!stats) throw new FileError("absent", `${path} does not exist. Check the path.`);
    if (stats.isDirectory()) throw invalid(path, "is a folder", "Name the file itself");
    if (!stats.isFile()) throw invalid(path, "is a pipe or a device", "Save it as an ordinary file first");
    return new ByteSource(path, undefined, 0, stats.size);
  }

  static ofBytes(path: string, bytes: Buffer): ByteSource {
    return new ByteSource(path, bytes, 0, bytes.length);
  }

  /** @param what - Names the range in the error that is thrown if it does not lie within this one. */
  slice(offset: number, length: number, what: string): ByteSource {
    if (!isCount(offset) || !isCount(length)) throw damaged(this.path, `${what} has an impossible place or size`);
    if (offset + length > this.size) {
      throw damaged(this.path, `${what} lacks its last ${offset + length - this.size} bytes`);
    }
    return new ByteSource(this.path, this.memory, this.start + offset, length);
  }

  async read(offset: number, length: number, what: string): Promise<Buffer> {
    const { start } = this.slice(offset, length, what);
    if (!this.memory) return readRange(this.path, start, length);
    // Give the event loop a turn, as a read from a file would, so that a long parse does not block it.
    await setImmediate();
    return this.memory.subarray(start, start + length);
  }

  /** The first `length` bytes, or all if there are fewer. */
  head(length: number): Promise<Buffer> {
    return this.read(0, Math.min(length, this.size), "its start");
  }
}

export function isCount(value: unknown): value is number {
  return typeof value === "number" && Number.isSafeInteger(value) && value >= 0;
}

export async function statIfPresent(path: string): Promise<Stats | undefined> {
  try {
    return await stat(path);
  } catch (error) {
    const { code } = error as NodeJS.ErrnoException;
    if (code === "ENOENT" || code === "ENOTDIR") return undefined;
    throw unreadable(path, error);
  }
}

async function readRange(path: string, position: number, length: number): Promise<Buffer> {
  const bytes = Buffer.allocUnsafe(length);
  let filled = 0;
  try {
    const file = await open(path);
    try {
      while (filled < length) {
        const { bytesRead } = await file.read(bytes, filled, length - filled, position + filled);
        if (bytesRead === 0) break;
        filled += bytesRead;
      }
    } finally {
      await file.close();
    }
  } catch (error) {
    throw unreadable(path, error);
  }
  if (filled < length) throw damaged(path, "it shrank while it was being read");
  return bytes;
}

function unreadable(path: string, cause: unknown): SpeechError {
  const message = `${path} cannot be read (${messageOf(cause)}). Check the path and its permissions.`;
  return new FileError("absent", message, { cause });
}
