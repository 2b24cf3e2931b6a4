import { join } from "node:path";
import { type FieldTypes, widest } from "../formats/field-types.js";
import { type Column, column, type FullRow, LABEL_COLUMNS, ParquetTable } from "../formats/parquet-table.js";
import { PendingFile } from "../io/pending-file.js";
import { frameCount, hasRunLengths, type Layout } from "../tokens/layout.js";
import type { Store } from "./description.js";
import { CHECKSUMS_KEY, CHECKSUMS_VERSION, ChecksumWriter } from "./part-checksums.js";
import { columnsFor, FIELDS_KEY, NO_FIELDS, neededBy, noteOf } from "./part-fields.js";

export const FINGERPRINT_KEY = "speechtok.fingerprint";

/** A part is closed once it is this large. */
export const PART_BYTES = 128 << 20;

export type PartRow = FullRow & { stamp: string };

/** A part's scalar columns, which come before any of kept fields, and before its array columns. */
export function partColumns(layout: Layout): Column<PartRow>[] {
  return [
    ...LABEL_COLUMNS,
    column("frames", "INT32", "REQUIRED", (row) => frameCount(row, layout)),
    column("stamp", "string", "REQUIRED", (row) => row.stamp),
    ...(hasRunLengths(layout) ? [column<PartRow>("runs", "INT32", "REQUIRED", (row) => row.runLengths?.length)] : []),
  ];
}

/** Writes one part under a temporary name, and gives it its real name once it is complete. */
export class PartWriter {
  readonly #file: PendingFile;
  readonly #table: ParquetTable<PartRow>;
  readonly #fingerprint: string;
  readonly #checksums = new ChecksumWriter();
  #needed = NO_FIELDS;

  private constructor(
    file: PendingFile,
    { layout, recipe }: Store,
    /** The columns of kept fields. Every row has to fit them. */
    readonly fields: FieldTypes,
  ) {
    this.#file = file;
    this.#fingerprint = recipe.fingerprint;
    const summed = {
      get size() {
        return file.size;
      },
      append: (bytes: Uint8Array) => {
        this.#checksums.add(bytes);
        return file.append(bytes);
      },
    };
    // A part holds every codebook at the finest rate, so that a row is always a matrix.
    const atOneRate = layout.kind === "tokens" ? { ...layout, strides: undefined } : layout;
    this.#table = new ParquetTable<PartRow>(summed, atOneRate, [...partColumns(layout), ...columnsFor(fields)]);
  }

  /** @param run - Marks the temporary file, so that it can be removed once that run is dead. */
  static async create(store: Store, name: string, run: string, fields = NO_FIELDS): Promise<PartWriter> {
    return new PartWriter(await PendingFile.create(join(store.path, name), run), store, fields);
  }

  get full(): boolean {
    return this.#file.size >= PART_BYTES;
  }

  write(row: PartRow): Promise<void> {
    if (row.fields) this.#needed = widest(this.#needed, neededBy(row));
    return this.#table.write(row);
  }

  async publish(): Promise<void> {
    const footer = await this.#table.finish([
      { key: FINGERPRINT_KEY, value: this.#fingerprint },
      { key: CHECKSUMS_KEY, value: CHECKSUMS_VERSION },
      ...(this.fields.size > 0
        ? [{ key: FIELDS_KEY, value: noteOf({ needed: this.#needed, written: this.fields }) }]
        : []),
    ]);
    await this.#file.append(this.#checksums.before(footer));
    await this.#file.append(footer);
    await this.#file.seal();
    await this.#file.publish();
  }

  discard(): Promise<void> {
    return this.#file.discard();
  }
}
