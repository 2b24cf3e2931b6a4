import { asyncBufferFromFile, parquetMetadataAsync, parquetReadObjects } from "hyparquet";
import { fromRows, invalid, type TokenEntry } from "./entry.js";
import { DECOMPRESSORS } from "./parquet-table.js";
import { tokenRow } from "./text-files.js";

/** Reads a row group at a time. */
export async function* parquetEntries(path: string): AsyncGenerator<TokenEntry> {
  const file = await asyncBufferFromFile(path);
  const metadata = await parquetMetadataAsync(file);
  const columns = metadata.schema.map(({ name }) => name).filter((name) => name === "split" || name in tokenRow.shape);
  if (!columns.includes("tokens")) throw invalid(`${path} has no column of tokens`);
  let place = 0;
  for (const group of metadata.row_groups) {
    const range = { rowStart: place, rowEnd: place + Number(group.num_rows) };
    for (const given of await parquetReadObjects({ file, metadata, columns, compressors: DECOMPRESSORS, ...range })) {
      const row = tokenRow.safeParse(given).data;
      if (!row) throw invalid(`${path}, row ${place}, has no list of 32-bit tokens`);
      const read = async () => ({ ...fromRows(path, row.tokens), runLengths: row.runLengths });
      yield { id: String(row.id ?? place), unnamed: row.id === undefined, split: given.split, read };
      place++;
    }
  }
}
