import type { DecodedArray } from "hyparquet";
import { parquetHeader } from "hyparquet/src/column.js";
import type { ReadBytes } from "./file.js";
import type { Chunk } from "./footer.js";
import { type Decoded, decodePage, type PageHeader, readerOf } from "./page.js";

/** The sizes to try when reading a page header. Nearly all fit the first, but statistics hold two whole values. */
const HEADER_SIZES = [1 << 8, 1 << 14, 1 << 24];

export interface Page {
  header: PageHeader;
  /** Where its body starts in the file. */
  body: number;
  /** The number of its values, nulls included. It is NaN if the header lacks it. */
  count: number;
}

/** Walks the data pages of a column chunk by their headers, and decodes those that it is asked for. */
export class Pages {
  #dictionary?: Page & { entries?: Promise<DecodedArray> };

  constructor(
    private readonly chunk: Chunk,
    private readonly read: ReadBytes,
  ) {}

  get hasDictionary(): boolean {
    return this.#dictionary !== undefined;
  }

  isLast(page: Page): boolean {
    return page.body + page.header.compressed_page_size >= this.chunk.end;
  }

  /** The next data page, or the first. */
  async after(previous?: Page): Promise<Page> {
    for (let page = previous; ; ) {
      page = await this.#pageAt(page ? page.body + page.header.compressed_page_size : this.chunk.start);
      if (page.header.type === "DICTIONARY_PAGE") this.#dictionary ??= page;
      else if (page.header.type !== "INDEX_PAGE") return page;
    }
  }

  async decode({ header, body }: Page): Promise<Decoded> {
    const size = header.uncompressed_page_size;
    if (!(size >= 0 && size <= this.chunk.meta.total_uncompressed_size)) throw new Error("a page has a wrong size");
    const data =
      header.type === "DICTIONARY_PAGE" ? undefined : (header.data_page_header ?? header.data_page_header_v2);
    const dictionary = this.#dictionary;
    const indexed = data?.encoding.endsWith("_DICTIONARY");
    if (indexed && !dictionary) throw new Error("a dictionary is missing");
    // A writer whose dictionary has grown too large gives it up for the rest of the chunk.
    if (data && dictionary) {
      dictionary.entries = indexed
        ? (dictionary.entries ?? this.decode(dictionary).then(({ values }) => values))
        : undefined;
    }
    const entries = indexed ? await dictionary?.entries : undefined;
    return decodePage(this.chunk, header, await this.read(body, header.compressed_page_size), entries);
  }

  async #pageAt(offset: number): Promise<Page> {
    const left = this.chunk.end - offset;
    for (const size of HEADER_SIZES) {
      const reader = readerOf(await this.read(offset, Math.min(size, left)));
      const header = parseHeader(reader);
      if (header && header.compressed_page_size >= 0 && reader.offset + header.compressed_page_size <= left) {
        const count = (header.data_page_header ?? header.data_page_header_v2)?.num_values ?? Number.NaN;
        return { header, body: offset + reader.offset, count };
      }
      if (header || size >= left) break;
    }
    throw new Error("a page's header can't be read");
  }
}

function parseHeader(reader: Parameters<typeof parquetHeader>[0]): PageHeader | undefined {
  try {
    return parquetHeader(reader);
  } catch {
    return undefined;
  }
}
