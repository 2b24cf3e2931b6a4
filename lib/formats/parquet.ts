import { asyncBufferFromFile, parquetMetadataAsync, parquetReadObjects, parquetSchema } from "hyparquet";
import type { PendingFile } from "../io/pending-file.js";
import type { ByteSource } from "../io/source.js";
import { RECIPE_KEY } from "../recipes/recipe.js";
import { fromOwnRates, invalidTokens, sequencesIn, type TokenEntry, tokenRow } from "./entry.js";
import { fieldColumns } from "./field-types.js";
import type { Format, RowWriter } from "./format.js";
import { DECOMPRESSORS, type FullRow, LABEL_COLUMNS, ParquetTable } from "./parquet-table.js";

/** A row for each utterance that has a result, and the recipe in the footer. */
export const parquet: Format = {
  extension: ".parquet",
  holds: ["tokens", "features"],
  positional: false,
  embedsRecipe: true,
  holdsFields: true,
  recognises: (head) => head.startsWith("PAR1"),
  read: parquetEntries,
  async signOfCorpus(path) {
    const footer = await parquetMetadataAsync(await asyncBufferFromFile(path), { geoparquet: false });
    return footer.key_value_metadata?.some(({ key }) => key === RECIPE_KEY) ? undefined : "it has no recipe";
  },
  async write(file, layout, _, fields = new Map()) {
    return tableWriter(file, new ParquetTable<FullRow>(file, layout, [...LABEL_COLUMNS, ...fieldColumns(fields)]));
  },
};

export function tableWriter(file: PendingFile, table: ParquetTable<FullRow>): RowWriter {
  return {
    async write({ source, data, ...labels }) {
      if (data) await table.write({ ...labels, data });
    },
    async finish(recipe) {
      await file.append(await table.finish(recipe ? [{ key: RECIPE_KEY, value: JSON.stringify(recipe) }] : []));
    },
  };
}

/** Reads a row group at a time. */
async function* parquetEntries({ path }: ByteSource, withLabels = false): AsyncGenerator<TokenEntry> {
  const file = await asyncBufferFromFile(path);
  const metadata = await parquetMetadataAsync(file);
  const all = parquetSchema(metadata).children;
  const has = (column: string) => all.some(({ element }) => element.name === column);
  if (!has("tokens") && !has("input_ids")) throw invalidTokens(`${path} has no column of tokens`);
  const needed = ["id", "split", ...(has("tokens") ? ["tokens", "runLengths"] : ["input_ids", "lengths", "ids"])];
  const columns = all.flatMap(({ element: { name }, children }) =>
    needed.includes(name) || (withLabels && children.length === 0) ? name : [],
  );
  let place = 0;
  for (const group of metadata.row_groups) {
    const range = { rowStart: place, rowEnd: place + Number(group.num_rows) };
    for (const given of await parquetReadObjects({ file, metadata, columns, compressors: DECOMPRESSORS, ...range })) {
      if (!("tokens" in given)) {
        yield* sequencesIn(given, `${path}, row ${place},`, place++);
        continue;
      }
      const row = tokenRow.safeParse(given).data;
      if (!row) throw invalidTokens(`${path}, row ${place}, has no list of 32-bit tokens`);
      const read = async () => ({ ...fromOwnRates(path, row.tokens), runLengths: row.runLengths });
      // The last four are a store's own, in case this is one of its parts.
      const { id, tokens, runLengths, split, frames, stamp, runs, fields, ...labels } = given;
      yield { id: String(row.id ?? place), unnamed: row.id === undefined, split, labels, read };
      place++;
    }
  }
}
