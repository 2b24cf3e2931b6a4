import type { RowGroup } from "hyparquet";
import { overLimit, type ParquetFile, type ReadBytes, requireInside } from "./file.js";
import { type Chunk, type Column, chunkOf } from "./footer.js";
import { readerFor, type ValueReader } from "./list-reader.js";

/** Chunks this close are read as one, since each read of a remote file is a request. */
const MAX_GAP_BYTES = 4096;
const MAX_LABEL_BYTES = 1 << 30;

/** Reads the small columns of a row group, and gives a function that decodes a row of them. */
export async function openLabels(
  file: ParquetFile,
  group: RowGroup,
  columns: Column[],
): Promise<(row: number) => Promise<unknown[]>> {
  const leavesOf = (column: Column): Column[] => {
    const children = column.at(-1)?.children ?? [];
    return children.length === 0 ? [column] : children.flatMap((child) => leavesOf([...column, child]));
  };
  const read = await preload(
    file,
    columns.flatMap(leavesOf).map((leaf) => chunkOf(group, leaf)),
  );
  const readers = columns.map((column) => nestedReader(column, (leaf) => readerFor(chunkOf(group, leaf), read)));
  return async (row) => {
    const values: unknown[] = [];
    for (const reader of readers) values.push(await reader.valueAt(row));
    return values;
  };
}

/** Gives a struct as an object. A list of structs becomes an object of lists, as in `datasets`. */
function nestedReader(column: Column, readerOfLeaf: (leaf: Column) => ValueReader): ValueReader {
  const { element, children } = column.at(-1) as Column[number];
  const readers = children.map(
    (child) => [child.element.name, nestedReader([...column, child], readerOfLeaf)] as const,
  );
  const [only] = readers;
  if (!only) return readerOfLeaf(column);
  const isWrapper =
    element.repetition_type === "REPEATED" || (element.logical_type ?? element.converted_type) !== undefined;
  if (isWrapper && readers.length === 1) return only[1];
  return {
    async valueAt(row) {
      const members = [];
      for (const [name, reader] of readers) members.push([name, await reader.valueAt(row)]);
      return Object.fromEntries(members);
    },
  };
}

async function preload(file: ParquetFile, chunks: Chunk[]): Promise<ReadBytes> {
  const spans: { start: number; end: number }[] = [];
  for (const { start, end } of chunks.toSorted((a, b) => a.start - b.start)) {
    requireInside(start, end - start, file.size);
    const last = spans.at(-1);
    if (last && start - last.end <= MAX_GAP_BYTES) last.end = Math.max(last.end, end);
    else spans.push({ start, end });
  }
  if (spans.reduce((sum, { start, end }) => sum + end - start, 0) > MAX_LABEL_BYTES) {
    throw overLimit(file.place, "The text of a row group", MAX_LABEL_BYTES);
  }
  const parts = await Promise.all(
    spans.map(async ({ start, end }) => ({ start, bytes: await file.peek(start, end - start) })),
  );
  return async (offset, length) => {
    const { start = 0, bytes = new Uint8Array() } = parts.findLast((part) => part.start <= offset) ?? {};
    requireInside(offset - start, length, bytes.length);
    return new Uint8Array(bytes.subarray(offset - start, offset - start + length));
  };
}
