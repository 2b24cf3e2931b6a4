import type { RowGroup } from "hyparquet";
import { ChunkReader } from "./chunk-reader.js";
import type { Columns, Label } from "./columns.js";
import { overLimit, type ParquetFile, type ReadBytes, requireInside } from "./file.js";
import { type Chunk, chunkOf } from "./footer.js";

/** Chunks this close are read as one, since each read of a remote file is a request. */
const MAX_GAP_BYTES = 4096;
const MAX_LABEL_BYTES = 1 << 30;

export type Labels = Partial<Record<Label, string | number | bigint | null>>;

/** Reads the small columns of a row group, and gives a function that decodes a row of them. */
export async function openLabels(
  file: ParquetFile,
  group: RowGroup,
  columns: Columns["labels"],
): Promise<(row: number) => Promise<Labels>> {
  const chunks = Object.entries(columns).flatMap(([label, column]) =>
    column ? [{ label: label as Label, ...chunkOf(group, column) }] : [],
  );
  const read = await preload(file, chunks);
  const readers = chunks.map((chunk) => [chunk.label, new ChunkReader(chunk, read)] as const);
  return async (row) => {
    const labels: Labels = {};
    for (const [label, reader] of readers) labels[label] = (await reader.valueAt(row)) as Labels[Label];
    return labels;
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
