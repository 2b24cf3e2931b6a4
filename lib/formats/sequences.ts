// The files of a language model's sequences. A row's `data` is its ids, and its layout that of one codebook.

import { extname } from "node:path";
import { usageError } from "../core/index.js";
import { RUNS_LAYOUT } from "../tokens/layout.js";
import { fieldColumns } from "./field-types.js";
import type { RowWriter, Writer } from "./format.js";
import { jsonl, keptFieldsIn } from "./jsonl.js";
import { megatron } from "./megatron.js";
import { parquet, tableWriter } from "./parquet.js";
import { type FullRow, LABEL_COLUMNS, ParquetTable, textListColumn } from "./parquet-table.js";
import type { Row } from "./sink.js";

export interface Packing {
  /** The most ids in a row. Without it, each sequence is a row. */
  length?: number;
  /** Counts the rows of all the files as they are written. */
  rows: number;
}

const PACK_COLUMNS = [textListColumn<Row>("ids", ({ packed }) => packed?.ids ?? [])];

/** @throws {@link SpeechError} `INVALID_ARGUMENT` if the format can't hold sequences. */
export function sequenceWriter(format: Writer, out: string, packing: Packing): Writer {
  if (format === jsonl) {
    return { ...jsonl, recipeBeside: true, write: async (file) => sequenceLines((line) => file.append(line), packing) };
  }
  if (format === megatron) {
    return { ...megatron, write: async (...given) => packedInto(await megatron.write(...given), packing) };
  }
  if (format !== parquet) {
    throw usageError(`--out ${out}: A ${extname(out)} file can't hold sequences. Name a .parquet, .jsonl or .bin.`);
  }
  return {
    ...parquet,
    async write(file, layout, _, fields = new Map()) {
      const ids = { name: "input_ids", layout, of: (row: FullRow) => row.data };
      const lengths = {
        name: "lengths",
        layout: RUNS_LAYOUT,
        of: (row: Row) => row.packed?.lengths ?? new Int32Array(),
      };
      const table = packing.length
        ? new ParquetTable<FullRow>(file, layout, PACK_COLUMNS, [lengths, ids])
        : new ParquetTable<FullRow>(file, layout, [...LABEL_COLUMNS, ...fieldColumns(fields)], [ids]);
      return packedInto(tableWriter(file, table), packing);
    },
  };
}

export function sequenceLines(append: (line: string) => Promise<void>, packing: Packing): RowWriter {
  const write = async (row: Row) => {
    const { id, data, packed } = row;
    if (!data) return;
    const labels = packed
      ? `"ids":${JSON.stringify(packed.ids)},"lengths":[${packed.lengths.join(",")}],`
      : `"id":${JSON.stringify(id)},${keptFieldsIn(row)}`;
    await append(`{${labels}"input_ids":[${data.join(",")}]}\n`);
  };
  return packedInto({ write }, packing);
}

/** Joins sequences, in order, while they fit in a row. */
function packedInto(writer: RowWriter, packing: Packing): RowWriter {
  const { length } = packing;
  const writeRow = (row: Row) => {
    if (row.data) packing.rows++;
    return writer.write(row);
  };
  if (length === undefined) return { ...writer, write: writeRow };
  let held: Row[] = [];
  let filled = 0;
  const flush = async () => {
    const [first] = held;
    if (!first) return;
    const data = new Int32Array(filled);
    const packed = { ids: held.map(({ id }) => id), lengths: Int32Array.from(held, (row) => row.data?.length ?? 0) };
    let next = 0;
    for (const row of held) {
      data.set(row.data ?? [], next);
      next += row.data?.length ?? 0;
    }
    [held, filled] = [[], 0];
    await writeRow({ id: first.id, split: first.split, data, packed });
  };
  return {
    async write(row) {
      const size = row.data?.length ?? 0;
      if (filled + size > length) await flush();
      held.push(row);
      filled += size;
    },
    async finish(recipe) {
      await flush();
      await writer.finish?.(recipe);
    },
  };
}
