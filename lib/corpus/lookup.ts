import { StringMap } from "./string-map.js";

export type Pair = readonly [key: string, value: string];

/**
 * Finds values by key in a table that is streamed, such as Kaldi's `text`. It reads only as far as it must, and keeps
 * the pairs that it skipped. So a table in the order of the lookups costs no memory, and any other order works too.
 */
export class Lookup {
  readonly #batches: AsyncIterator<readonly Pair[]>;
  readonly #keepsAnswers: boolean;
  readonly #kept = new StringMap();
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
    const kept = this.#kept.get(key);
    if (kept !== undefined) return kept;
    while (!this.#ended) {
      const pair = this.#batch[this.#next++];
      if (!pair) {
        await this.#readOn();
        continue;
      }
      if ((this.#keepsAnswers || pair[0] !== key) && !this.#kept.has(pair[0])) this.#kept.set(pair[0], pair[1]);
      if (pair[0] !== key) continue;
      this.#last = pair;
      return pair[1];
    }
    return undefined;
  }

  async close(): Promise<void> {
    this.#kept.close();
    await this.#batches.return?.();
  }

  async #readOn(): Promise<void> {
    await this.#kept.settle();
    const { done = false, value } = await this.#batches.next();
    [this.#ended, this.#batch, this.#next] = [done, done ? [] : value, 0];
  }
}
