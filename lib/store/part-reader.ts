import { type FileHandle, open } from "node:fs/promises";
import { join } from "node:path";
import { crc32 } from "node:zlib";
import { type FileMetaData, parquetMetadataAsync, parquetRead } from "hyparquet";
import { parquetHeader } from "hyparquet/src/column.js";
import { decompress } from "../corpus/parquet/decompress.js";
import { readerOf } from "../corpus/parquet/page.js";
import { messageOf, SpeechError } from "../errors.js";
import { sumOf } from "../numbers.js";
import { frameSize, hasRunLengths } from "../output/format.js";
import { valuesOfPage } from "../output/parquet-arrays.js";
import { DECOMPRESSORS, LABEL_COLUMNS } from "../output/parquet-table.js";
import type { Store } from "./description.js";
import { unreadable } from "./files.js";
import { FINGERPRINT_KEY, type PartRow } from "./part-writer.js";

const PAGE_HEADER_BYTES = 64;
const FOOTER_GUESS = 32 << 10;
const LABELS = LABEL_COLUMNS.map(({ element }) => element.name);

/** The content of a part is wrong, as opposed to the disk failing to give it. */
export class DamagedPart extends SpeechError {}

/** Rows `[start, end)` of a part. */
export interface Group {
  index: number;
  start: number;
  end: number;
}

export class PartReader {
  readonly groups: Group[] = [];
  readonly #store: Store;
  readonly #path: string;
  readonly #handle: FileHandle;
  #size = 0;
  #metadata!: FileMetaData;

  private constructor(store: Store, path: string, handle: FileHandle) {
    this.#store = store;
    this.#path = path;
    this.#handle = handle;
  }

  /** @throws {@link SpeechError} `STORE_INVALID`, here and in every method: a `DamagedPart`, or one with a system's cause. */
  static async open(store: Store, name: string): Promise<PartReader> {
    const path = join(store.path, name);
    const part = new PartReader(
      store,
      path,
      await open(path).catch((error) => Promise.reject(unreadable(path, error))),
    );
    try {
      await part.#guarded(() => part.#readFooter());
      return part;
    } catch (error) {
      await part.close();
      throw error;
    }
  }

  close(): Promise<void> {
    return this.#handle.close();
  }

  /** The stamp and the number of frames of each row. */
  keys(group: Group): Promise<{ stamps: string[]; frames: number[] }> {
    return this.#guarded(async () => {
      const { stamp, frames } = await this.#columns(group, ["stamp", "frames"]);
      return { stamps: stamp as string[], frames: frames as number[] };
    });
  }

  /** Their arrays are views of one buffer. */
  rows(group: Group): Promise<PartRow[]> {
    return this.#guarded(async () => {
      const { layout } = this.#store;
      const counts = hasRunLengths(layout) ? ["frames", "runs"] : ["frames"];
      const { frames, runs, ...columns } = await this.#columns(group, [...LABELS, "stamp", ...counts]);
      const lengths = (frames as number[]).map((count) => count * frameSize(layout));
      const arrays = await this.#arrays(group, -1, lengths);
      const runLengths = runs && (await this.#arrays(group, -2, runs as number[]));
      const named = Object.entries(columns);
      return arrays.map((data, index) => {
        const row: Record<string, unknown> = runLengths ? { data, runLengths: runLengths[index] } : { data };
        for (const [name, cells] of named) if (cells[index] !== null) row[name] = cells[index];
        return row as unknown as PartRow;
      });
    });
  }

  async #readFooter(): Promise<void> {
    this.#size = (await this.#handle.stat()).size;
    this.#metadata = await parquetMetadataAsync(this.#file(), { initialFetchSize: FOOTER_GUESS, geoparquet: false });
    const fingerprint = this.#metadata.key_value_metadata?.find(({ key }) => key === FINGERPRINT_KEY)?.value;
    if (fingerprint !== this.#store.recipe.fingerprint) throw new Error("it is not of this store's recipe");
    for (const [index, { num_rows }] of this.#metadata.row_groups.entries()) {
      const start = this.groups.at(-1)?.end ?? 0;
      this.groups.push({ index, start, end: start + Number(num_rows) });
    }
  }

  async #columns({ start, end }: Group, names: string[]): Promise<Record<string, unknown[]>> {
    const columns = Object.fromEntries(names.map((name) => [name, [] as unknown[]]));
    await parquetRead({
      file: this.#file(),
      metadata: this.#metadata,
      columns: names,
      rowStart: start,
      rowEnd: end,
      compressors: DECOMPRESSORS,
      onChunk({ columnName, columnData }) {
        for (const value of columnData) columns[columnName]?.push(value);
      },
    });
    if (Object.values(columns).some(({ length }) => length !== end - start)) throw new Error("a column lacks rows");
    return columns;
  }

  /** @param column - Counted from the end. */
  async #arrays({ index }: Group, column: number, lengths: number[]): Promise<PartRow["data"][]> {
    const count = sumOf(lengths);
    const chunk = this.#metadata.row_groups[index]?.columns.at(column)?.meta_data;
    if (!chunk) throw new Error("a column is missing");
    const values = this.#store.layout.kind === "tokens" ? new Int32Array(count) : new Float32Array(count);
    const end = Number(chunk.data_page_offset + chunk.total_compressed_size);
    let filled = 0;
    for (let offset = Number(chunk.data_page_offset); offset < end; ) {
      const reader = readerOf(await this.#read(offset, Math.min(offset + PAGE_HEADER_BYTES, end)));
      const header = parquetHeader(reader);
      const body = offset + reader.offset;
      offset = body + header.compressed_page_size;
      if (!(offset > body)) throw new Error("a page has a wrong size");
      const stored = await this.#read(body, offset);
      if ((crc32(stored) | 0) !== header.crc) throw new Error("a page's checksum fails");
      const page = await decompress(chunk.codec, stored, header.uncompressed_page_size);
      const bytes = valuesOfPage(Buffer.from(page.buffer, page.byteOffset, page.length));
      new Uint8Array(values.buffer, filled, bytes.length).set(bytes);
      filled += bytes.length;
    }
    if (filled !== values.byteLength) throw new Error("a column lacks values");
    let next = 0;
    return lengths.map((length) => {
      next += length;
      return values.subarray(next - length, next);
    });
  }

  #file() {
    const slice = async (start: number, end = this.#size) => (await this.#read(start, end)).buffer;
    return { byteLength: this.#size, slice };
  }

  async #read(start: number, end: number): Promise<Uint8Array<ArrayBuffer>> {
    if (!(start >= 0 && start <= end && end <= this.#size)) throw new Error("a part of it is out of bounds");
    const bytes = new Uint8Array(end - start);
    for (let done = 0; done < bytes.length; ) {
      const { bytesRead } = await this.#handle.read(bytes, done, bytes.length - done, start + done);
      if (bytesRead === 0) throw new Error("it ends early");
      done += bytesRead;
    }
    return bytes;
  }

  async #guarded<Value>(read: () => Promise<Value>): Promise<Value> {
    try {
      return await read();
    } catch (cause) {
      if ((cause as NodeJS.ErrnoException).syscall) throw unreadable(this.#path, cause);
      const cure = "Delete it and run the job again, which does only its rows anew.";
      throw new DamagedPart("STORE_INVALID", `${this.#path} is damaged (${messageOf(cause)}). ${cure}`);
    }
  }
}
