import { crc32 } from "node:zlib";
import type { DataReader, DecodedArray } from "hyparquet";
import { type parquetHeader, readPage } from "hyparquet/src/column.js";
import { convert, DEFAULT_PARSERS } from "hyparquet/src/convert.js";
import { getMaxDefinitionLevel, getMaxRepetitionLevel } from "hyparquet/src/schema.js";
import { readVarInt } from "hyparquet/src/thrift.js";
import { decompress } from "./decompress.js";
import type { Chunk } from "./footer.js";

export type PageHeader = ReturnType<typeof parquetHeader>;

/** Writers pad the last bit-packed run, some to a block of several hundred values. */
const RUN_PADDING = 1024;

export function readerOf(bytes: Uint8Array, offset = 0): DataReader {
  return { view: new DataView(bytes.buffer, bytes.byteOffset, bytes.length), offset };
}

/** The entries of a dictionary page, or the values of a data page. Where levels are given, the values lack the nulls. */
export interface Decoded {
  values: DecodedArray;
  definitionLevels?: ArrayLike<number>;
  repetitionLevels?: ArrayLike<number>;
}

export async function decodePage(
  { column, meta }: Chunk,
  header: PageHeader,
  stored: Uint8Array,
  dictionary?: DecodedArray,
): Promise<Decoded> {
  if (header.crc !== undefined && crc32(stored) !== header.crc >>> 0) throw new Error("a page's checksum fails");
  const v2 = header.data_page_header_v2;
  const levelBytes = v2 ? v2.definition_levels_byte_length + v2.repetition_levels_byte_length : 0;
  const codec = v2?.is_compressed === false ? "UNCOMPRESSED" : meta.codec;
  const levels = Buffer.from(stored.subarray(0, levelBytes));
  const values = await decompress(codec, stored.subarray(levelBytes), header.uncompressed_page_size - levelBytes);
  const bytes = levelBytes > 0 ? Buffer.concat([levels, values]) : values;
  checkCounts(header, bytes, column);

  const { element } = column.at(-1) as Chunk["column"][number];
  const decoder = {
    pathInSchema: meta.path_in_schema,
    type: meta.type,
    element,
    schemaPath: column,
    codec: "UNCOMPRESSED" as const,
    parsers: DEFAULT_PARSERS,
    utf8: false,
  };
  const expanded = { ...header, compressed_page_size: bytes.length };
  const { data = [], definitionLevels, repetitionLevels } = readPage(readerOf(bytes), expanded, decoder, dictionary, 0);
  if (header.type === "DICTIONARY_PAGE") return { values: convert(data, decoder) };
  return { values: data, definitionLevels, repetitionLevels };
}

/** Checks the counts in a page. hyparquet trusts them, so a garbled one would make it fill the heap. */
function checkCounts(header: PageHeader, bytes: Uint8Array, column: Chunk["column"]): void {
  const page = header.data_page_header ?? header.data_page_header_v2;
  if (!page) {
    const entries = header.dictionary_page_header?.num_values ?? -1;
    if (!(entries >= 0 && entries <= bytes.length)) throw new Error("a dictionary has a wrong size");
    return;
  }
  const v2 = header.data_page_header ? undefined : header.data_page_header_v2;
  let offset = 0;
  for (const [maxLevel, stated] of [
    [getMaxRepetitionLevel(column), v2?.repetition_levels_byte_length],
    [getMaxDefinitionLevel(column), v2?.definition_levels_byte_length],
  ] as const) {
    // A page of version 1 has the length of each kind of levels before them.
    const start = v2 || maxLevel === 0 ? offset : offset + 4;
    offset = start + (stated ?? (maxLevel > 0 ? readerOf(bytes).view.getUint32(offset, true) : 0));
    // If there are too few levels, hyparquet would read the values that follow as levels.
    if (
      maxLevel > 0 &&
      checkRuns(bytes.subarray(start, offset), 32 - Math.clz32(maxLevel), page.num_values) < page.num_values
    ) {
      throw new Error("a page has fewer values than it declares");
    }
  }
  if (page.encoding.endsWith("_DICTIONARY")) checkRuns(bytes.subarray(offset + 1), bytes[offset] ?? 0, page.num_values);
}

/** Walks the runs of Parquet's hybrid of run-length encoding and bit packing, and counts the values in them. */
function checkRuns(bytes: Uint8Array, bitWidth: number, values: number): number {
  const reader = readerOf(bytes);
  let seen = 0;
  while (seen < values && reader.offset < bytes.length) {
    const run = readVarInt(reader) >>> 0;
    const packed = run % 2 === 1;
    seen += (run >>> 1) * (packed ? 8 : 1);
    reader.offset += packed ? (run >>> 1) * bitWidth : Math.ceil(bitWidth / 8);
    if (seen > values + RUN_PADDING) throw new Error("a page has more values than it declares");
  }
  return seen;
}
