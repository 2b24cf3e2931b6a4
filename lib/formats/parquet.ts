import { RECIPE_KEY } from "../recipes/recipe.js";
import type { Format } from "./format.js";
import { type FullRow, LABEL_COLUMNS, ParquetTable } from "./parquet-table.js";

/** A row for each utterance that has a result, and the recipe in the footer. */
export const parquet: Format = {
  holds: ["tokens", "features"],
  positional: false,
  embedsRecipe: true,
  async open(file, layout) {
    const table = new ParquetTable<FullRow>(file, layout, LABEL_COLUMNS);
    return {
      async write({ source, data, ...labels }) {
        if (data) await table.write({ ...labels, data });
      },
      async finish(recipe) {
        await file.append(await table.finish(recipe ? [{ key: RECIPE_KEY, value: JSON.stringify(recipe) }] : []));
      },
    };
  },
};
