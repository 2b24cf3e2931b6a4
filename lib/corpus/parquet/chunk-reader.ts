import type { DecodedArray } from "hyparquet";
import { getMaxDefinitionLevel } from "hyparquet/src/schema.js";
import type { ReadBytes } from "./file.js";
import type { Chunk } from "./footer.js";
import { type Page, Pages } from "./pages.js";

interface RowPage extends Page {
  firstRow: number;
  endRow: number;
  /** A failure is cached too, so that a damaged page is decoded once and not for each of its rows. */
  values?: Promise<DecodedArray>;
}

/**
 * Reads a column chunk by row. It holds one page and the dictionary, however large the row group, and passes over
 * pages by their headers. Calls must not overlap, and are fastest in the order of the rows.
 */
export class ChunkReader {
  readonly #pages: Pages;
  #current?: RowPage;

  constructor(
    private readonly chunk: Chunk,
    read: ReadBytes,
  ) {
    this.#pages = new Pages(chunk, read);
  }

  async valueAt(row: number): Promise<unknown> {
    const page = await this.#pageOf(row);
    const value = (await this.#valuesOf(page))[row - page.firstRow];
    if (value === undefined) throw new Error("a page lacks a value");
    return value;
  }

  /** Reads a whole chunk that our own writer made. Its pages must be all plain or all dictionary-encoded. */
  async allValues(): Promise<unknown[]> {
    const values: unknown[] = [];
    while (values.length < this.chunk.rows) {
      const page = await this.#pageOf(values.length);
      const { encoding } = page.header.data_page_header_v2 ?? {};
      if (encoding !== (this.#pages.hasDictionary ? "RLE_DICTIONARY" : "PLAIN"))
        throw new Error("a page has a wrong encoding");
      const own = await this.#valuesOf(page);
      if (own.length < page.endRow - page.firstRow) throw new Error("a page lacks a value");
      for (let row = page.firstRow; row < page.endRow; row++) values.push(own[row - page.firstRow]);
      const nulls = page.header.data_page_header_v2?.num_nulls;
      // No checksum covers the levels that mark the nulls, so check them against the count in the header.
      if (nulls !== values.slice(page.firstRow).filter((value) => value === null).length) {
        throw new Error("a page has a wrong count of nulls");
      }
    }
    if (values.includes(undefined)) throw new Error("a page lacks a value");
    return values;
  }

  async #pageOf(row: number): Promise<RowPage> {
    let page = this.#current && row >= this.#current.firstRow ? this.#current : undefined;
    while (!page || row >= page.endRow) {
      const next = await this.#pages.after(page);
      const firstRow: number = page?.endRow ?? 0;
      const endRow = firstRow + next.count;
      if (!(endRow >= firstRow && endRow <= this.chunk.rows)) throw new Error("a page has a wrong count of rows");
      page = { ...next, firstRow, endRow };
      this.#current = page;
    }
    return page;
  }

  /** The value of each row of a page, or null where it has none. */
  #valuesOf(page: RowPage): Promise<DecodedArray> {
    page.values ??= this.#pages.decode(page).then(({ values, definitionLevels }) => {
      if (!definitionLevels?.length) return values;
      const present = getMaxDefinitionLevel(this.chunk.column);
      let next = 0;
      return Array.from(definitionLevels, (level) => (level === present ? values[next++] : null));
    });
    return page.values;
  }
}
