import type { ReadBytes } from "./file.js";
import type { Chunk } from "./footer.js";
import { readerFor, type ValueReader } from "./list-reader.js";

/**
 * Reads rows' audio, one row at a time. All the rows of a listing share one loader, which keeps only the chunk that
 * was asked for last: memory stays flat even where the caller holds on to every utterance.
 */
export class AudioLoader {
  #last?: { chunk: Chunk; reader: ValueReader };
  #queue: Promise<unknown> = Promise.resolve();

  /** Resolves to a row's bytes or samples, or to null if it has none. */
  load(chunk: Chunk, row: number, read: ReadBytes): Promise<unknown> {
    const loaded = this.#queue.then(async () => {
      if (this.#last?.chunk !== chunk) this.#last = { chunk, reader: readerFor(chunk, read) };
      const value = await this.#last.reader.valueAt(row);
      // Copied, because a view would keep its whole page alive.
      if (value instanceof Uint8Array) return new Uint8Array(value);
      if (!Array.isArray(value)) return null;
      return chunk.column.at(-1)?.element.converted_type === "INT_16" ? Int16Array.from(value) : value;
    });
    this.#queue = loaded.catch(() => {});
    return loaded;
  }
}
