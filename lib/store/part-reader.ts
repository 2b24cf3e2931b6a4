import { type FileHandle, open } from "node:fs/promises";
import { join } from "node:path";
import { crc32 } from "node:zlib";
import { type FileMetaData, parquetSchema, type SchemaElement } from "hyparquet";
import { parquetHeader } from "hyparquet/src/column.js";
import { messageOf, SpeechError, sumOf } from "../core/index.js";
import { ChunkReader } from "../corpus/parquet/chunk-reader.js";
import { decompress } from "../corpus/parquet/decompress.js";
import { type ReadBytes, requireInside } from "../corpus/parquet/file.js";
import { chunkOf, readFooter } from "../corpus/parquet/footer.js";
import { readerOf } from "../corpus/parquet/page.js";
import { valuesOfPage } from "../formats/parquet-arrays.js";
import { LABEL_COLUMNS } from "../formats/parquet-table.js";
import { frameSize, hasRunLengths } from "../tokens/layout.js";
import type { Store } from "./description.js";
import { unreadable } from "./files.js";
import { CHECKSUMS_KEY, ChecksumReader } from "./part-checksums.js";
import { FIELDS_COLUMN, FIELDS_KEY, type PartFields, readNote } from "./part-fields.js";
import { FINGERPRINT_KEY, type PartRow, partColumns } from "./part-writer.js";

const PAGE_HEADER_BYTES = 64;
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
  fields!: PartFields;
  #size = 0;
  #metadata!: FileMetaData;
  /** Undefined for a part of release 0.1.0. */
  #checksums: ChecksumReader | undefined;

  private constructor(
    private readonly store: Store,
    private readonly path: string,
    private readonly handle: FileHandle,
  ) {}

  /** @throws {@link SpeechError} `STORE_INVALID`, as every method does: a `DamagedPart`, or a wrapped system error. */
  static async open(store: Store, name: string): Promise<PartReader> {
    const path = join(store.path, name);
    const handle = await open(path).catch((error) => Promise.reject(unreadable(path, error)));
    const part = new PartReader(store, path, handle);
    try {
      await part.#guarded(() => part.#readFooter());
      return part;
    } catch (error) {
      await part.close();
      throw error;
    }
  }

  close(): Promise<void> {
    return this.handle.close();
  }

  /** Reads every byte. A part without checksums is decoded instead, which finds most damage. */
  async verify(): Promise<void> {
    const checksums = this.#checksums;
    if (checksums) await this.#guarded(() => checksums.verifyAll());
    else for (const group of this.groups) await this.rows(group);
  }

  /** The stamp and the number of frames of each row. */
  keys(group: Group): Promise<{ stamps: string[]; frames: number[] }> {
    return this.#guarded(async () => {
      const { stamp, frames } = await this.#columns(group, ["stamp", "frames"]);
      return { stamps: stamp as string[], frames: frames as number[] };
    });
  }

  /** Reads the rows of a group. Their arrays are views of one shared buffer. */
  rows(group: Group): Promise<PartRow[]> {
    return this.#guarded(async () => {
      const { layout } = this.store;
      const counts = hasRunLengths(layout) ? ["frames", "runs"] : ["frames"];
      const kept = this.fields.written.size > 0 ? [FIELDS_COLUMN] : [];
      const { frames, runs, ...columns } = await this.#columns(group, [...LABELS, "stamp", ...counts, ...kept]);
      const lengths = (frames as number[]).map((count) => count * frameSize(layout));
      const arrays = await this.#arrays(group, -1, lengths);
      const runLengths = runs && (await this.#arrays(group, -2, runs as number[]));
      const named = Object.entries(columns);
      return arrays.map((data, index) => {
        const row: Record<string, unknown> = runLengths ? { data, runLengths: runLengths[index] } : { data };
        for (const [name, cells] of named) if (cells[index] !== null) row[name] = cells[index];
        if (row.fields) row.fields = JSON.parse(row.fields as string);
        return row as unknown as PartRow;
      });
    });
  }

  async #readFooter(): Promise<void> {
    this.#size = (await this.handle.stat()).size;
    this.#checksums = await ChecksumReader.open(this.#readUnchecked, this.#size);
    this.#metadata = await readFooter({ place: this.path, size: this.#size, peek: this.#readUnchecked });
    const note = (name: string) => this.#metadata.key_value_metadata?.find(({ key }) => key === name)?.value;
    if (note(CHECKSUMS_KEY) && !this.#checksums) throw new Error("its checksums are missing");
    if (note(FINGERPRINT_KEY) !== this.store.recipe.fingerprint) throw new Error("it is not of this store's recipe");
    const fields = readNote(this.path, note(FIELDS_KEY));
    if (!fields) throw new Error("its list of fields can't be read");
    this.fields = fields;
    const kindOf = ({ name, type, converted_type, repetition_type }: Partial<SchemaElement> = {}) =>
      [name, type, converted_type, repetition_type].join();
    for (const [index, { element }] of partColumns(this.store.layout).entries()) {
      if (kindOf(this.#metadata.schema[index + 1]) !== kindOf(element)) throw new Error("a column is of another kind");
    }
    for (const [index, { num_rows }] of this.#metadata.row_groups.entries()) {
      const start = this.groups.at(-1)?.end ?? 0;
      this.groups.push({ index, start, end: start + Number(num_rows) });
    }
  }

  /** Reads scalar columns as for an untrusted file, since a part without checksums may state wrong counts. */
  async #columns({ index }: Group, names: string[]): Promise<Record<string, unknown[]>> {
    const root = parquetSchema(this.#metadata);
    const columns: Record<string, unknown[]> = {};
    for (const name of names) {
      const leaf = root.children.find(({ element }) => element.name === name);
      const group = this.#metadata.row_groups[index];
      if (!leaf || !group) throw new Error("a column is missing");
      const chunk = chunkOf(group, [root, leaf]);
      const bytes = await this.#read(chunk.start, chunk.end);
      const read: ReadBytes = async (offset, length) =>
        bytes.slice(offset - chunk.start, offset - chunk.start + length);
      columns[name] = await new ChunkReader(chunk, read).allValues();
    }
    return columns;
  }

  /** @param column - Counted from the end. */
  async #arrays({ index }: Group, column: number, lengths: number[]): Promise<PartRow["data"][]> {
    const count = sumOf(lengths);
    const chunk = this.#metadata.row_groups[index]?.columns.at(column)?.meta_data;
    if (!chunk) throw new Error("a column is missing");
    const values = this.store.layout.kind === "tokens" ? new Int32Array(count) : new Float32Array(count);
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

  #read(start: number, end: number): Promise<Uint8Array> {
    return (this.#checksums?.read ?? this.#readUnchecked)(start, end - start);
  }

  readonly #readUnchecked: ReadBytes = async (offset, length) => {
    requireInside(offset, length, this.#size);
    const bytes = new Uint8Array(length);
    for (let done = 0; done < length; ) {
      const { bytesRead } = await this.handle.read(bytes, done, length - done, offset + done);
      if (bytesRead === 0) throw new Error("it ends early");
      done += bytesRead;
    }
    return bytes;
  };

  async #guarded<Value>(read: () => Promise<Value>): Promise<Value> {
    try {
      return await read();
    } catch (cause) {
      // A part of a later release is not damaged, and must not be put aside.
      if (cause instanceof SpeechError && cause.code === "STORE_INVALID") throw cause;
      if ((cause as NodeJS.ErrnoException).syscall) throw unreadable(this.path, cause);
      const cure = "Delete it and run the job again, which does only its rows anew.";
      throw new DamagedPart("STORE_INVALID", `${this.path} is damaged (${messageOf(cause)}). ${cure}`);
    }
  }
}
