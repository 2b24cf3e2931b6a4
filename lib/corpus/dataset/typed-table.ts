// What the listing needs of a table whose columns have types: a Parquet or an Arrow file.

import type { ByteRange } from "../../core/index.js";
import type { ParquetFile } from "../parquet/file.js";

export interface TypedColumn {
  name: string;
  /** `samples` is a list of numbers. */
  kind: "text" | "integer" | "float" | "bytes" | "samples" | "struct" | "other";
  /** Those of a struct. */
  children: TypedColumn[];
  /** Whether it holds bytes at any depth. */
  hasBytes: boolean;
  isFloat32: boolean;
  /** Its position among its siblings, after those of the structs around it. */
  positions: number[];
}

export interface TypedRow {
  /** One for each of the wanted columns. */
  values: unknown[];
  /** Where the audio's bytes lie, or a function that reads its bytes or samples. That gives null if there are none. */
  audio?: ByteRange | ((signal?: AbortSignal) => Promise<unknown>);
}

export interface RowGroup {
  rows: number;
  /** Calls must not overlap. It throws if just this row can't be read. */
  rowAt(row: number): Promise<TypedRow> | TypedRow;
}

export interface TypedTable {
  file: ParquetFile;
  format: "Parquet" | "Arrow";
  columns: TypedColumn[];
  /** The JSON in which `datasets` describes the columns. */
  description: string | undefined;
  /** Whether a column is null throughout, as far as is known without reading it. */
  isEmpty(column: TypedColumn): boolean;
  /** Reads no audio. Without `wanted`, it only counts the rows. It throws if the rest of the file can't be read. */
  groups(wanted?: { columns: TypedColumn[]; audio?: TypedColumn }): AsyncIterable<RowGroup>;
}
