// The Parquet column of tokens or features. Libraries take such a column as JavaScript arrays, at some 50 bytes and
// 100 ns a number. Our lists are regular, so we write their levels as a few runs and their values as raw bytes.

import { promisify } from "node:util";
import { crc32, gzip } from "node:zlib";
import { ByteWriter, type ParquetWriter } from "hyparquet-writer";
import { writePageHeader } from "hyparquet-writer/src/datapage.js";
import { indicesBelow } from "../core/index.js";
import { type Layout, rowsAtOwnRates } from "../tokens/layout.js";

/** A longer row goes on in further pages, which version 1 pages allow. */
const PAGE_VALUES = 1 << 20;

// hyparquet-writer depends on its own version of hyparquet, so these types are taken from the writer.
export type SchemaElement = ParquetWriter["schema"][number];
type ColumnChunk = ParquetWriter["row_groups"][number]["columns"][number];

type Values = Int32Array | Float32Array;

export interface ArrayColumn {
  name: string;
  layout: Layout;
}

/** A list of int32 for one codebook; else a list for each codebook, or of floats for each frame. */
export function arraySchema({ name: column, layout }: ArrayColumn): SchemaElement[] {
  const list = (name: string): SchemaElement[] => [
    { name, repetition_type: "REQUIRED", converted_type: "LIST", num_children: 1 },
    { name: "list", repetition_type: "REPEATED", num_children: 1 },
  ];
  const leaf: SchemaElement = { name: "element", type: typeOf(layout), repetition_type: "REQUIRED" };
  return [...list(column), ...(depthOf(layout) === 2 ? list("element") : []), leaf];
}

/** Writes one row group's chunk of the column, starting at byte `offset` of the file. */
export async function writeArrays(
  rows: readonly Values[],
  column: ArrayColumn,
  offset: number,
  append: (bytes: Uint8Array) => Promise<void>,
): Promise<ColumnChunk> {
  const { layout } = column;
  // Floats hardly compress.
  const codec = layout.kind === "tokens" ? "GZIP" : "UNCOMPRESSED";
  let [count, plainBytes, storedBytes] = [0, 0, 0];
  for (const page of pagesOf(rows, layout)) {
    const plain = page.bytes();
    const stored = codec === "GZIP" ? await promisify(gzip)(plain, { level: 1 }) : plain;
    const header = new ByteWriter();
    writePageHeader(header, {
      type: "DATA_PAGE",
      uncompressed_page_size: plain.length,
      compressed_page_size: stored.length,
      crc: crc32(stored) | 0,
      data_page_header: {
        num_values: page.count,
        encoding: "PLAIN",
        definition_level_encoding: "RLE",
        repetition_level_encoding: "RLE",
      },
    });
    await append(header.getBytes());
    await append(stored);
    count += page.count;
    plainBytes += header.offset + plain.length;
    storedBytes += header.offset + stored.length;
  }
  return {
    file_offset: BigInt(offset),
    meta_data: {
      type: typeOf(layout),
      encodings: ["PLAIN", "RLE"],
      path_in_schema: arraySchema(column).map(({ name }) => name),
      codec,
      num_values: BigInt(count),
      total_uncompressed_size: BigInt(plainBytes),
      total_compressed_size: BigInt(storedBytes),
      data_page_offset: BigInt(offset),
    },
  };
}

/** The bytes of the values in a page that `writeArrays` wrote, once it is expanded. */
export function valuesOfPage(page: Buffer): Buffer {
  const definitions = 4 + page.readUInt32LE(0);
  return page.subarray(definitions + 4 + page.readUInt32LE(definitions));
}

const typeOf = (layout: Layout) => (layout.kind === "tokens" ? "INT32" : "FLOAT");

const depthOf = (layout: Layout) => (layout.kind === "tokens" && layout.codebooks === 1 ? 1 : 2);

function* pagesOf(rows: readonly Values[], layout: Layout): Generator<Page> {
  const depth = depthOf(layout);
  let page = new Page();
  for (const data of rows) {
    const lists = layout.kind === "tokens" ? rowsAtOwnRates({ data }, layout) : framesOf(data, layout.width);
    if (lists.length === 0) page.addEmpty(0, 0);
    for (const [index, list] of lists.entries()) {
      if (page.count > 0 && page.count + (index === 0 ? data.length : list.length) > PAGE_VALUES) {
        yield page;
        page = new Page();
      }
      const repetition = Math.min(index, 1);
      if (list.length === 0) page.addEmpty(repetition, depth - 1);
      else page.add(repetition, depth, list);
    }
  }
  if (page.count > 0) yield page;
}

function framesOf(data: Values, width: number): Values[] {
  return indicesBelow(data.length / width).map((frame) => data.subarray(frame * width, (frame + 1) * width));
}

class Page {
  count = 0;
  readonly #repetitions = new ByteWriter();
  readonly #definitions = new ByteWriter();
  readonly #values: Uint8Array[] = [];

  /** Adds an innermost list. Its first value repeats at level `repetition`, and the others at `depth`. */
  add(repetition: number, depth: number, values: Values): void {
    addRun(this.#repetitions, repetition, 1);
    addRun(this.#repetitions, depth, values.length - 1);
    addRun(this.#definitions, depth, values.length);
    this.#values.push(new Uint8Array(values.buffer, values.byteOffset, values.byteLength));
    this.count += values.length;
  }

  addEmpty(repetition: number, definition: number): void {
    addRun(this.#repetitions, repetition, 1);
    addRun(this.#definitions, definition, 1);
    this.count++;
  }

  bytes(): Buffer {
    const sized = (levels: ByteWriter) => [new Uint8Array(Uint32Array.of(levels.offset).buffer), levels.getBytes()];
    return Buffer.concat([...sized(this.#repetitions), ...sized(this.#definitions), ...this.#values]);
  }
}

function addRun(levels: ByteWriter, level: number, length: number): void {
  if (length === 0) return;
  levels.appendVarInt(length * 2);
  levels.appendUint8(level);
}
