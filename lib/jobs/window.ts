import { EventEmitter, once } from "node:events";

/**
 * Several batches' worth, whether the utterances are short or long. `unsized` is how many may wait for their size at
 * once: on a network disk, one `stat` at a time would be slower than a GPU.
 */
const ON_CPU = { count: 256, bytes: 16 << 20, unsized: 1 };
const ON_GPU = { count: 4096, bytes: 256 << 20, unsized: 32 };

/** The work that has been started and not yet taken, first in, first out. It is bounded by count and by input size. */
export class Window<Value> {
  readonly #limit: { count: number; bytes: number; unsized: number; least: number };
  readonly #entries: { value: Promise<Value>; sized: Promise<number> }[] = [];
  readonly #events = new EventEmitter();
  #bytes = 0;
  #unsized = 0;
  #ended = false;

  /** @param stopped - Releases both sides from their waits. */
  constructor(
    devices: readonly string[],
    private readonly stopped: AbortSignal,
  ) {
    const { count, bytes, unsized } = devices.every((device) => device === "cpu") ? ON_CPU : ON_GPU;
    this.#limit = { count: count * devices.length, bytes: bytes * devices.length, unsized, least: 2 * devices.length };
    stopped.addEventListener("abort", () => this.#events.emit("change"), { once: true });
  }

  /** Resolves when there is room for another. */
  async add(value: Promise<Value>, size: number | Promise<number>): Promise<void> {
    this.#unsized++;
    const sized = Promise.resolve(size).then((bytes) => {
      this.#unsized--;
      this.#bytes += bytes;
      this.#events.emit("change");
      return bytes;
    });
    this.#entries.push({ value, sized });
    this.#events.emit("change");
    while (this.#isFull() && !this.stopped.aborted) await once(this.#events, "change");
  }

  end(): void {
    this.#ended = true;
    this.#events.emit("change");
  }

  async *[Symbol.asyncIterator](): AsyncGenerator<Value, void> {
    while (!this.stopped.aborted) {
      const [first] = this.#entries;
      if (first) {
        const [value, bytes] = await Promise.all([first.value, first.sized]);
        this.#entries.shift();
        this.#bytes -= bytes;
        this.#events.emit("change");
        yield value;
      } else if (this.#ended) return;
      else await once(this.#events, "change");
    }
  }

  /** Two entries per device are allowed whatever their size, so that one is decoded while the other runs. */
  #isFull(): boolean {
    const count = this.#entries.length;
    if (this.#unsized >= this.#limit.unsized) return true;
    return count >= this.#limit.count || (count >= this.#limit.least && this.#bytes >= this.#limit.bytes);
  }
}
