import { getMaxDefinitionLevel, getMaxRepetitionLevel } from "hyparquet/src/schema.js";
import { ChunkReader } from "./chunk-reader.js";
import type { ReadBytes } from "./file.js";
import type { Chunk } from "./footer.js";
import type { Decoded } from "./page.js";
import { type Page, Pages } from "./pages.js";

/** It is over an hour of samples at 16 kHz. A few garbled bytes could declare enough values to fill the heap. */
const MOST_VALUES = 2 ** 26;

export interface ValueReader {
  valueAt(row: number): Promise<unknown>;
}

export function readerFor(chunk: Chunk, read: ReadBytes): ValueReader {
  return getMaxRepetitionLevel(chunk.column) > 0 ? new ListReader(chunk, read) : new ChunkReader(chunk, read);
}

/**
 * Reads a column chunk of lists by row, holding one page at a time. A page's header does not say which rows it has, so
 * every page before a row is decoded. Calls must not overlap.
 *
 * Each value has two levels. Its repetition level is the depth of the list that it goes on with, or 0 for a new row.
 * Its definition level is how many of the optional and repeated nodes on its path are present.
 */
class ListReader implements ValueReader {
  readonly #pages: Pages;
  /** For each depth of list, the definition level from which such a list has an item. */
  readonly #filled: number[];
  readonly #present: number;
  #current?: { page: Page; decoded: Decoded; level: number; value: number };
  #nextRow = 0;

  constructor(chunk: Chunk, read: ReadBytes) {
    const { column } = chunk;
    this.#pages = new Pages(chunk, read);
    this.#present = getMaxDefinitionLevel(column);
    this.#filled = column.flatMap(({ element }, depth) =>
      depth > 0 && element.repetition_type === "REPEATED" ? getMaxDefinitionLevel(column.slice(0, depth + 1)) : [],
    );
  }

  async valueAt(row: number): Promise<unknown> {
    if (row < this.#nextRow) [this.#current, this.#nextRow] = [undefined, 0];
    try {
      while (this.#nextRow < row) await this.#readRow();
      return await this.#readRow();
    } catch (error) {
      // The place in the chunk is lost, so the next call starts again.
      this.#nextRow = Number.POSITIVE_INFINITY;
      throw error;
    }
  }

  async #readRow(): Promise<unknown> {
    const lists: unknown[][] = [[]];
    let count = 0;
    for (let current = await this.#pageWithValues(); current; current = await this.#pageWithValues()) {
      const { values, definitionLevels = [], repetitionLevels = [] } = current.decoded;
      for (; current.level < current.page.count; current.level++) {
        const repetition = repetitionLevels[current.level] ?? 0;
        if (repetition === 0 && count > 0) break;
        if (++count > MOST_VALUES) throw new Error(`a list has over ${MOST_VALUES} values`);
        const definition = definitionLevels[current.level] ?? this.#present;
        this.#place(lists, repetition, definition, definition === this.#present ? values[current.value++] : null);
      }
      if (current.level < current.page.count) break;
    }
    if (count === 0) throw new Error("a page lacks a value");
    this.#nextRow++;
    return lists[0]?.[0];
  }

  /** @param lists - The open list of each depth. The first holds the row itself. */
  #place(lists: unknown[][], repetition: number, definition: number, value: unknown): void {
    for (let depth = repetition; ; depth++) {
      const [list, filled] = [lists[depth], this.#filled[depth]];
      if (!list || value === undefined) throw new Error("a page has wrong levels");
      if (filled === undefined) return void list.push(value);
      if (definition < filled - 1) return void list.push(null);
      lists[depth + 1] = [];
      list.push(lists[depth + 1]);
      if (definition < filled) return;
    }
  }

  /** Undefined at the end of the chunk. */
  async #pageWithValues() {
    while (!this.#current || this.#current.level >= this.#current.page.count) {
      if (this.#current && this.#pages.isLast(this.#current.page)) return undefined;
      const page = await this.#pages.after(this.#current?.page);
      if (!(page.count >= 0 && page.count <= MOST_VALUES)) throw new Error("a page has a wrong count of values");
      this.#current = { page, decoded: await this.#pages.decode(page), level: 0, value: 0 };
    }
    return this.#current;
  }
}
