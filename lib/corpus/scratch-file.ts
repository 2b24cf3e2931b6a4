import { randomUUID } from "node:crypto";
import { close, openSync, readSync, statfsSync, unlinkSync, write } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { promisify } from "node:util";
import { messageOf, SpeechError } from "../core/index.js";

/** Node limits the length of one read or write to 32 bits. */
const MOST_BYTES_AT_ONCE = 1 << 30;

const abandoned = new FinalizationRegistry<number>((descriptor) => close(descriptor, () => {}));

/** A temporary file that is unlinked at once, so that it is not left behind even if the process is killed. */
export class ScratchFile {
  size = 0;
  readonly #descriptor: number;

  /** @throws {@link SpeechError} `NO_INPUT`, as does `append`. */
  constructor() {
    try {
      const path = join(tmpdir(), `speechtok-${randomUUID()}`);
      this.#descriptor = openSync(path, "wx+", 0o600);
      unlinkSync(path);
    } catch (cause) {
      throw noRoom(cause);
    }
    abandoned.register(this, this.#descriptor, this);
  }

  /** A path by which the file can be opened again and read from its start. */
  get path(): string {
    return `/proc/self/fd/${this.#descriptor}`;
  }

  get freeBytes(): number {
    const { bavail, bsize } = statfsSync(this.path);
    return bavail * bsize;
  }

  /** Resolves to the offset of the bytes. Calls must not overlap. */
  async append(bytes: Uint8Array): Promise<number> {
    const offset = this.size;
    try {
      for (let done = 0; done < bytes.length; ) {
        const part = bytes.subarray(done, done + MOST_BYTES_AT_ONCE);
        done += (await promisify(write)(this.#descriptor, part, 0, part.length, offset + done)).bytesWritten;
      }
    } catch (cause) {
      throw noRoom(cause);
    }
    this.size += bytes.length;
    return offset;
  }

  /** Reads synchronously: the bytes are few and mostly cached, so the thread pool would cost more than the read. */
  readInto(out: Uint8Array, offset: number): void {
    for (let done = 0; done < out.length; ) {
      const part = out.subarray(done, done + MOST_BYTES_AT_ONCE);
      const count = readSync(this.#descriptor, part, { position: offset + done });
      if (count === 0) throw new SpeechError("INTERNAL", "A temporary file is shorter than what was written to it.");
      done += count;
    }
  }

  close(): void {
    if (abandoned.unregister(this)) close(this.#descriptor, () => {});
  }
}

function noRoom(cause: unknown): SpeechError {
  const problem = `A temporary file in ${tmpdir()} can't be written (${messageOf(cause)}).`;
  return new SpeechError("OUTPUT_FAILED", `${problem} Set TMPDIR to a folder with room.`, { cause });
}
