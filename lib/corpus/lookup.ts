import { KeyIndex } from "./key-index.js";
import { ScratchFile } from "./scratch-file.js";

/** Values are gathered in memory up to this size, and then moved to a temporary file. */
const MOST_HELD_BYTES = 16 << 20;

export type Pair = readonly [key: string, value: string];

/**
 * Finds values by key in a table that is streamed, such as Kaldi's `text`. It reads only as far as it must, and keeps
 * the pairs that it skipped. So a table in the order of the lookups costs no memory, and any other order works too.
 */
export class Lookup {
  readonly #batches: AsyncIterator<readonly Pair[]>;
  readonly #keepsAnswers: boolean;
  readonly #index = new KeyIndex();
  readonly #values = new Spool();
  #batch: readonly Pair[] = [];
  #next = 0;
  #ended = false;
  #last?: Pair;

  /** @param keepsAnswers - Whether a key may be asked for again, after others. */
  constructor(batches: AsyncIterable<readonly Pair[]>, { keepsAnswers = false } = {}) {
    this.#batches = batches[Symbol.asyncIterator]();
    this.#keepsAnswers = keepsAnswers;
  }

  /** If a key occurs twice, its first value counts. */
  async get(key: string): Promise<string | undefined> {
    if (this.#last?.[0] === key) return this.#last[1];
    const kept = this.#values.length > 0 ? this.#index.get(key) : undefined;
    if (kept !== undefined) return this.#values.at(kept);
    while (!this.#ended) {
      const pair = this.#batch[this.#next++];
      if (!pair) {
        await this.#readOn();
        continue;
      }
      if ((this.#keepsAnswers || pair[0] !== key) && this.#index.get(pair[0]) === undefined) {
        this.#index.set(pair[0], this.#values.push(pair[1]));
      }
      if (pair[0] !== key) continue;
      this.#last = pair;
      return pair[1];
    }
    return undefined;
  }

  async close(): Promise<void> {
    this.#values.close();
    await this.#batches.return?.();
  }

  async #readOn(): Promise<void> {
    await this.#values.settle();
    const { done = false, value } = await this.#batches.next();
    [this.#ended, this.#batch, this.#next] = [done, done ? [] : value, 0];
  }
}

/** A list of strings that only grows. */
class Spool {
  length = 0;
  #starts = new Float64Array(1024);
  #held = Buffer.alloc(0);
  #file?: ScratchFile;

  /** Returns the string's index. */
  push(text: string): number {
    const start = this.#starts[this.length] ?? 0;
    const at = start - (this.#file?.size ?? 0);
    const room = at + 3 * text.length;
    if (room > this.#held.length) this.#held = Buffer.concat([this.#held], Math.ceil(1.5 * room));
    if (this.length + 1 === this.#starts.length) {
      const starts = new Float64Array(2 * this.#starts.length);
      starts.set(this.#starts);
      this.#starts = starts;
    }
    this.#starts[this.length + 1] = start + this.#held.write(text, at);
    return this.length++;
  }

  at(index: number): string {
    const start = this.#starts[index] ?? 0;
    const end = this.#starts[index + 1] ?? 0;
    const moved = this.#file?.size ?? 0;
    if (start >= moved) return this.#held.toString("utf8", start - moved, end - moved);
    const bytes = Buffer.allocUnsafe(end - start);
    this.#file?.readInto(bytes, start);
    return bytes.toString();
  }

  /** Moves the strings in memory to the disk once they reach `MOST_HELD_BYTES`. */
  async settle(): Promise<void> {
    const held = (this.#starts[this.length] ?? 0) - (this.#file?.size ?? 0);
    if (held < MOST_HELD_BYTES) return;
    this.#file ??= new ScratchFile();
    await this.#file.append(this.#held.subarray(0, held));
  }

  close(): void {
    this.#file?.close();
  }
}
