// A cache of content hashes, so that an audio file with the same path, size and time need not be read again.
//
// Each run appends to its own file in _runs/audio. A record is an 8-byte hash of the path, size and time, then an
// 8-byte hash of the content. A lost record only costs reading the audio again, and a damaged one redoing a row.

import { createHash, hash } from "node:crypto";
import { appendFileSync, closeSync, mkdirSync, openSync, readSync } from "node:fs";
import { readFile } from "node:fs/promises";
import { dirname, join } from "node:path";
import { namesIn } from "./files.js";
import { RUNS } from "./runs.js";

const FOLDER = join(RUNS, "audio");
const EXTENSION = ".digests-1";
const HALF_BYTES = 8;
const RECORD_BYTES = 2 * HALF_BYTES;
const BLOCK_BYTES = 1 << 20;
/** How many of this run's new digests stay in memory, for later segments of the same recording. */
const MOST_RECENT = 50_000;

/** A stretch of a file, as it is now. */
export interface Stretch {
  /** Absolute, and with no link in it. */
  path: string;
  /** Anything that changes when the file does. */
  state: string;
  offset: number;
  length: number;
}

export class AudioDigests {
  /** A hash table with open addressing. A slot holds a record's number plus 1. */
  readonly #slots: Uint32Array;
  readonly #recent = new Map<string, string>();
  readonly #block = Buffer.allocUnsafe(BLOCK_BYTES);
  #path: string | undefined;
  #unsaved = "";

  private constructor(
    private readonly records: Buffer,
    path: string,
  ) {
    this.#path = path;
    const count = records.length / RECORD_BYTES;
    this.#slots = new Uint32Array(2 * count + 1);
    for (let record = 0; record < count; record++) {
      const at = record * RECORD_BYTES;
      this.#slots[this.#slotOf(records.readUInt32BE(at), records.readUInt32BE(at + 4))] = record + 1;
    }
  }

  static async open(store: string, run: string): Promise<AudioDigests> {
    const files: Buffer[] = [];
    for (const name of (await namesIn(join(store, FOLDER))).filter((name) => name.endsWith(EXTENSION))) {
      const bytes = await readFile(join(store, FOLDER, name)).catch(() => Buffer.alloc(0));
      // A run that was killed may have left half a record.
      files.push(bytes.subarray(0, bytes.length - (bytes.length % RECORD_BYTES)));
    }
    return new AudioDigests(Buffer.concat(files), join(store, FOLDER, run + EXTENSION));
  }

  recall(stretch: Stretch): string | undefined {
    const key = keyOf(stretch);
    const held = this.#slots[this.#slotOf(Number.parseInt(key.slice(0, 8), 16), Number.parseInt(key.slice(8), 16))];
    if (!held) return this.#recent.get(key);
    return this.records.toString("hex", held * RECORD_BYTES - HALF_BYTES, held * RECORD_BYTES);
  }

  /** Hashes the whole stretch, as two recordings may differ in any one sample. Undefined if it can't be read. */
  read(stretch: Stretch): string | undefined {
    let digest: string;
    try {
      digest = this.#hashOf(stretch);
    } catch {
      // The decoder meets the same error, and reports it.
      return undefined;
    }
    const key = keyOf(stretch);
    if (this.#recent.size === MOST_RECENT) this.#recent.clear();
    this.#recent.set(key, digest);
    this.#unsaved += key + digest;
    return digest;
  }

  save(): void {
    const records = Buffer.from(this.#unsaved, "hex");
    this.#unsaved = "";
    if (this.#path === undefined || records.length === 0) return;
    try {
      mkdirSync(dirname(this.#path), { recursive: true });
      appendFileSync(this.#path, records);
    } catch {
      // The file may now end in half a record, so nothing more is added. The writing of rows reports a full disk.
      this.#path = undefined;
    }
  }

  #hashOf({ path, offset, length }: Stretch): string {
    const content = createHash("sha256");
    const file = openSync(path, "r");
    try {
      for (let done = 0; done < length; ) {
        const count = readSync(file, this.#block, 0, Math.min(BLOCK_BYTES, length - done), offset + done);
        if (count === 0) break;
        content.update(this.#block.subarray(0, count));
        done += count;
      }
    } finally {
      closeSync(file);
    }
    return content.digest("hex").slice(0, 2 * HALF_BYTES);
  }

  /** The slot of the key with these two words, or the free one where it belongs. */
  #slotOf(first: number, second: number): number {
    for (let slot = first % this.#slots.length; ; slot = (slot + 1) % this.#slots.length) {
      const held = this.#slots[slot];
      if (!held) return slot;
      const start = (held - 1) * RECORD_BYTES;
      if (this.records.readUInt32BE(start) === first && this.records.readUInt32BE(start + 4) === second) return slot;
    }
  }
}

function keyOf({ path, state, offset, length }: Stretch): string {
  return hash("sha256", `${path}\0${state}\0${offset}\0${length}`).slice(0, 2 * HALF_BYTES);
}
