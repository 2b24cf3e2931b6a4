import { ChunkReader } from "./chunk-reader.js";
import type { ReadBytes } from "./file.js";
import type { Chunk } from "./footer.js";

/**
 * Reads rows' audio, one row at a time. All the rows of a listing share one loader, which keeps only the chunk that
 * was asked for last: memory stays flat even where the caller holds on to every utterance.
 */
export class AudioLoader {
  #last?: { chunk: Chunk; reader: ChunkReader };
  #queue: Promise<unknown> = Promise.resolve();

  /** Returns null for a row without bytes. */
  load(chunk: Chunk, row: number, read: ReadBytes): Promise<Uint8Array | null> {
    const loaded = this.#queue.then(async () => {
      if (this.#last?.chunk !== chunk) this.#last = { chunk, reader: new ChunkReader(chunk, read) };
      const value = await this.#last.reader.valueAt(row);
      // Copied, because a view would keep its whole page alive.
      return value instanceof Uint8Array ? new Uint8Array(value) : null;
    });
    this.#queue = loaded.catch(() => {});
    return loaded;
  }
}
