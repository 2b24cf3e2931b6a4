import type { DecodedArray } from "hyparquet";
import { parquetHeader } from "hyparquet/src/column.js";
import type { ReadBytes } from "./file.js";
import type { Chunk } from "./footer.js";
import { decodePage, type PageHeader, readerOf } from "./page.js";

/** The sizes to try when reading a page header. Nearly all fit the first, but statistics hold two whole values. */
const HEADER_SIZES = [1 << 8, 1 << 14, 1 << 24];

interface Page {
  header: PageHeader;
  /** Where its body starts in the file. */
  body: number;
  /** A failure is cached too, so that a damaged page is decoded once and not for each of its rows. */
  values?: Promise<DecodedArray>;
}

/**
 * Reads a column chunk by row. It holds one page and the dictionary, however large the row group, and passes over
 * pages by their headers. Calls must not overlap, and are fastest in the order of the rows.
 */
export class ChunkReader {
  #dictionary?: Page;
  #current?: Page & { firstRow: number; endRow: number };

  constructor(
    private readonly chunk: Chunk,
    private readonly read: ReadBytes,
  ) {}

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
      if (encoding !== (this.#dictionary ? "RLE_DICTIONARY" : "PLAIN")) throw new Error("a page has a wrong encoding");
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

  async #pageOf(row: number) {
    let page = this.#current && row >= this.#current.firstRow ? this.#current : undefined;
    let offset = page ? page.body + page.header.compressed_page_size : this.chunk.start;
    while (!page || row >= page.endRow) {
      const next = await this.#pageAt(offset);
      const { type, data_page_header, data_page_header_v2, compressed_page_size } = next.header;
      const data = data_page_header ?? data_page_header_v2;
      offset = next.body + compressed_page_size;
      if (type === "DICTIONARY_PAGE") this.#dictionary ??= next;
      else if (type !== "INDEX_PAGE") {
        const firstRow: number = page?.endRow ?? 0;
        const endRow = firstRow + (data?.num_values ?? Number.NaN);
        if (!(endRow >= firstRow && endRow <= this.chunk.rows)) throw new Error("a page has a wrong count of rows");
        page = { ...next, firstRow, endRow };
        this.#current = page;
      }
    }
    return page;
  }

  async #pageAt(offset: number): Promise<Page> {
    const left = this.chunk.end - offset;
    for (const size of HEADER_SIZES) {
      const reader = readerOf(await this.read(offset, Math.min(size, left)));
      const header = parseHeader(reader);
      if (header && header.compressed_page_size >= 0 && reader.offset + header.compressed_page_size <= left) {
        return { header, body: offset + reader.offset };
      }
      if (header || size >= left) break;
    }
    throw new Error("a page's header can't be read");
  }

  #valuesOf(page: Page): Promise<DecodedArray> {
    page.values ??= this.#decode(page);
    return page.values;
  }

  async #decode({ header, body }: Page): Promise<DecodedArray> {
    const size = header.uncompressed_page_size;
    if (!(size >= 0 && size <= this.chunk.meta.total_uncompressed_size)) throw new Error("a page has a wrong size");
    const data =
      header.type === "DICTIONARY_PAGE" ? undefined : (header.data_page_header ?? header.data_page_header_v2);
    const indexed = data?.encoding.endsWith("_DICTIONARY");
    if (indexed && !this.#dictionary) throw new Error("a dictionary is missing");
    // A writer whose dictionary has grown too large gives it up for the rest of the chunk.
    if (data && !indexed && this.#dictionary) this.#dictionary.values = undefined;
    const dictionary = indexed && this.#dictionary ? await this.#valuesOf(this.#dictionary) : undefined;
    return decodePage(this.chunk, header, await this.read(body, header.compressed_page_size), dictionary);
  }
}

function parseHeader(reader: Parameters<typeof parquetHeader>[0]): PageHeader | undefined {
  try {
    return parquetHeader(reader);
  } catch {
    return undefined;
  }
}
