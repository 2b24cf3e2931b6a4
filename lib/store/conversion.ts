import { type ModelOptions, usageError } from "../core/index.js";
import type { Row } from "../formats/sink.js";
import { recall, remember } from "../recipes/model-paths.js";
import { reducedRecipe } from "../recipes/recipe.js";
import { askedReduction } from "../recipes/reduction.js";
import { reduce, reducedShape, restore } from "../tokens/reduction.js";
import { type Store, storeReduction } from "./description.js";

export interface Conversion extends Pick<Store, "layout" | "recipe"> {
  convert(row: Row): Row;
}

/** Works out how to convert rows. Dedup and BPE stay as in the store, unless a flag or --restore says otherwise. */
export async function conversionOf(
  store: Store,
  options: Pick<ModelOptions, "dedup" | "bpe"> & { restore?: boolean },
  warn: (message: string) => void,
): Promise<Conversion> {
  const { layout, recipe } = store;
  if (!options.dedup && options.bpe === undefined && !options.restore) return { layout, recipe, convert: (row) => row };
  if (layout.kind !== "tokens") {
    throw usageError(`${store.path} holds features. Leave out --dedup, --bpe and --restore.`);
  }
  const own = await storeReduction(store);
  const kept = options.restore ? undefined : own;
  const wanted = await askedReduction(
    { dedup: options.dedup ?? kept?.dedup, bpe: options.bpe ?? kept?.bpe?.path },
    async () => recipe.quantizer?.weights,
    warn,
  );
  const { kind, codebooks, codebookSize } = layout;
  const reduced = reducedRecipe(recipe, wanted);
  await remember(reduced.fingerprint, { ...(await recall(recipe.fingerprint)), bpe: wanted?.bpe?.path });
  return {
    layout: reducedShape(
      { kind, codebooks, strides: recipe.strides, codebookSize: own.bpe?.bpe.codeIds.length ?? codebookSize },
      wanted,
    ),
    recipe: reduced,
    convert({ runLengths, ...row }) {
      if (!(row.data instanceof Int32Array)) return row;
      return { ...row, ...reduce(restore({ data: row.data, runLengths }, own), wanted ?? { dedup: false }) };
    },
  };
}
