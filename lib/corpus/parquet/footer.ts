import { type ColumnMetaData, type FileMetaData, parquetMetadata, type RowGroup, type SchemaTree } from "hyparquet";
import { SpeechError } from "../../core/index.js";
import { overLimit, type ParquetFile, requireInside } from "./file.js";

/** The file ends with the footer's length and the magic number. */
const TRAILER_BYTES = 8;
const MAX_FOOTER_BYTES = 256 << 20;
/** pyarrow never writes a larger row group. */
const MAX_GROUP_ROWS = 64 << 20;
const LFS_POINTER = "version https://git-lfs";

/** A column: the nodes of the schema from its root to it. */
export type Column = SchemaTree[];

/** One column's part of a row group. */
export interface Chunk {
  column: Column;
  meta: ColumnMetaData;
  rows: number;
  /** The chunk's byte range in the file. */
  start: number;
  end: number;
}

export async function readFooter(file: Pick<ParquetFile, "place" | "size" | "peek">): Promise<FileMetaData> {
  const { place, size, peek } = file;
  const trailer = Buffer.from(size >= TRAILER_BYTES ? await peek(size - TRAILER_BYTES, TRAILER_BYTES) : []);
  if (trailer.toString("latin1", 4) !== "PAR1") {
    const head = Buffer.from(await peek(0, Math.min(size, LFS_POINTER.length))).toString("latin1");
    if (head !== LFS_POINTER) throw new Error("it has no footer, as when a download is cut short");
    const problem = "This is a Git LFS pointer, not the data.";
    throw new SpeechError("AUDIO_UNREADABLE", `${place}: ${problem} Run \`git lfs pull\`.`);
  }
  const length = trailer.readUInt32LE(0) + TRAILER_BYTES;
  requireInside(size - length, length, size);
  if (length > MAX_FOOTER_BYTES) throw overLimit(place, "The footer", MAX_FOOTER_BYTES);
  const footer = parquetMetadata((await peek(size - length, length)).buffer as ArrayBuffer, { geoparquet: false });

  // Every row gets a place in the outputs, so a count that was garbled must not pass.
  const counts = footer.row_groups.map((group) => group.num_rows);
  const plausible = counts.every((rows) => rows >= 0n && rows <= MAX_GROUP_ROWS);
  if (!plausible || counts.reduce((sum, rows) => sum + rows, 0n) !== footer.num_rows) {
    throw new Error("its row counts do not add up");
  }
  return footer;
}

export function chunkOf(group: RowGroup, column: Column): Chunk {
  const path = column.slice(1).map((node) => node.element.name);
  const isWanted = (found: string[] = []) => found.length === path.length && path.every((name, i) => name === found[i]);
  const meta = group.columns.find((chunk) => isWanted(chunk.meta_data?.path_in_schema))?.meta_data;
  if (!meta) throw new Error(`a row group lacks the column ${path.join(".")}`);
  if (meta.type !== column.at(-1)?.element.type) throw new Error(`the column ${path.join(".")} has two types`);
  const start = Number(meta.dictionary_page_offset || meta.data_page_offset);
  return { column, meta, rows: Number(group.num_rows), start, end: start + Number(meta.total_compressed_size) };
}
