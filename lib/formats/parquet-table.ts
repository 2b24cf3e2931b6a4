import { gunzipSync, gzipSync } from "node:zlib";
import type { KeyValue } from "hyparquet";
import { ByteWriter, ParquetWriter } from "hyparquet-writer";
import { hasRunLengths, type Layout, RUNS_LAYOUT } from "../tokens/layout.js";
import { type ArrayColumn, arraySchema, type SchemaElement, writeArrays } from "./parquet-arrays.js";
import type { Row } from "./sink.js";

/** A row group ends at whichever limit comes first. Writers and readers hold one group in memory. */
const GROUP = { rows: 4096, bytes: 8 << 20 };

export type FullRow = Row & Required<Pick<Row, "data">>;

type Appendable = { readonly size: number; append(bytes: Uint8Array): Promise<void> };

export interface Column<Entry> {
  element: SchemaElement;
  /** The schema's elements under that of a list. */
  inner?: SchemaElement[];
  of(row: Entry): string | string[] | number | bigint | boolean | undefined;
}

type ArrayOf<Entry> = ArrayColumn & { of(row: Entry): FullRow["data"] };

export function column<Entry>(
  name: string,
  kind: "string" | "DOUBLE" | "INT32" | "INT64" | "BOOLEAN",
  repetition: "REQUIRED" | "OPTIONAL",
  of: Column<Entry>["of"],
): Column<Entry> {
  const type = kind === "string" ? ({ type: "BYTE_ARRAY", converted_type: "UTF8" } as const) : { type: kind };
  return { element: { name, ...type, repetition_type: repetition }, of };
}

export function textListColumn<Entry>(name: string, of: (row: Entry) => string[]): Column<Entry> {
  const item = column("element", "string", "REQUIRED", of).element;
  return {
    element: { name, repetition_type: "REQUIRED", converted_type: "LIST", num_children: 1 },
    inner: [{ name: "list", repetition_type: "REPEATED", num_children: 1 }, item],
    of,
  };
}

export const LABEL_COLUMNS: readonly Column<Row>[] = [
  column("id", "string", "REQUIRED", (row) => row.id),
  column("split", "string", "REQUIRED", (row) => row.split),
  column("duration", "DOUBLE", "OPTIONAL", (row) => row.duration),
  column("text", "string", "OPTIONAL", (row) => row.text),
  column("speaker", "string", "OPTIONAL", (row) => row.speaker),
  column("start", "DOUBLE", "OPTIONAL", (row) => row.start),
  column("end", "DOUBLE", "OPTIONAL", (row) => row.end),
];

/** Any run lengths, then the tokens or features. */
function arraysOf(layout: Layout): ArrayOf<FullRow>[] {
  const runs = { name: "runLengths", layout: RUNS_LAYOUT, of: (row: Row) => row.runLengths ?? new Int32Array() };
  return [...(hasRunLengths(layout) ? [runs] : []), { name: layout.kind, layout, of: (row) => row.data }];
}

/** Streams rows to Parquet: the given columns, then the arrays of numbers. Calls must not overlap. */
export class ParquetTable<Entry extends FullRow> {
  readonly #buffer = new ByteWriter();
  readonly #writer: ParquetWriter;
  #rows: Entry[] = [];
  #heldBytes = 0;

  constructor(
    private readonly file: Appendable,
    layout: Layout,
    private readonly columns: readonly Column<Entry>[],
    private readonly arrays: readonly ArrayOf<Entry>[] = arraysOf(layout),
  ) {
    const root = { name: "schema", num_children: columns.length + this.arrays.length };
    this.#writer = new ParquetWriter({
      writer: this.#buffer,
      schema: [
        root,
        ...columns.flatMap(({ element, inner = [] }) => [element, ...inner]),
        ...this.arrays.flatMap(arraySchema),
      ],
      // GZIP has a checksum, which Snappy lacks.
      codec: "GZIP",
      compressors: { GZIP: (bytes) => gzipSync(bytes, { level: 1 }) },
      statistics: false,
      createdBy: "speechtok",
    });
  }

  async write(row: Entry): Promise<void> {
    this.#rows.push(row);
    this.#heldBytes +=
      row.data.byteLength + (row.text?.length ?? 0) + (row.fields ? JSON.stringify(row.fields).length : 0);
    if (this.#rows.length >= GROUP.rows || this.#heldBytes >= GROUP.bytes) await this.#writeGroup();
  }

  /** Writes the last rows. Resolves to the footer, with which the caller must end the file. */
  async finish(notes: KeyValue[]): Promise<Uint8Array> {
    await this.#writeGroup();
    await this.#drain();
    this.#writer.kvMetadata = notes;
    await this.#writer.finish();
    return this.#buffer.getBytes();
  }

  async #writeGroup(): Promise<void> {
    const rows = this.#rows;
    if (rows.length === 0) return;
    [this.#rows, this.#heldBytes] = [[], 0];
    const columnData = this.columns.map(({ element: { name }, of }) => ({
      name,
      data: rows.map((row) => of(row) ?? null),
      offsetIndex: false,
    }));
    await this.#writer.write({ columnData, rowGroupSize: rows.length });
    await this.#drain();

    const group = this.#writer.row_groups.at(-1) as ParquetWriter["row_groups"][number];
    for (const column of this.arrays) {
      const start = this.file.size;
      const chunk = await writeArrays(rows.map(column.of), column, start, (bytes) => this.file.append(bytes));
      group.columns.push(chunk);
      group.total_byte_size += chunk.meta_data?.total_uncompressed_size ?? 0n;
      group.total_compressed_size = (group.total_compressed_size ?? 0n) + BigInt(this.file.size - start);
    }
    this.#buffer.offset = this.file.size;
  }

  async #drain(): Promise<void> {
    await this.file.append(this.#buffer.getBytes());
    this.#buffer.index = 0;
  }
}

/** The decompressors that hyparquet needs to read these files. */
export const DECOMPRESSORS = { GZIP: (bytes: Uint8Array): Uint8Array => new Uint8Array(gunzipSync(bytes)) };
