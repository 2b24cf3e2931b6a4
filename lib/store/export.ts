import { join } from "node:path";
import { SpeechError, usageError } from "../core/index.js";
import { checkFileOutput, openSink } from "../formats/destination.js";
import type { Row } from "../formats/sink.js";
import { refuseOverwriting } from "../io/overwriting.js";
import { recall, remember } from "../recipes/model-paths.js";
import { reducedRecipe } from "../recipes/recipe.js";
import { askedReduction } from "../recipes/reduction.js";
import { reduce, reducedShape, restore } from "../tokens/reduction.js";
import { readStore, recipeOfResult, type Store, storeReduction } from "./description.js";
import { fieldTypesOf } from "./part-fields.js";
import { readRows } from "./read.js";
import { type Survey, surveyStore } from "./survey.js";

export interface ExportOptions {
  /** Default: stdout. */
  out?: string;
  partial?: boolean;
  dedup?: boolean;
  bpe?: string;
  /** Undoes the store's own dedup and BPE. */
  restore?: boolean;
  warn: (message: string) => void;
}

/** Writes a store as any file that `--out` names, through the same formats. */
export async function exportStore(path: string, options: ExportOptions): Promise<{ survey: Survey; files: string[] }> {
  const { out, partial, warn } = options;
  const store = await readStore(path);
  checkFileOutput(out, store.layout.kind, undefined);
  refuseOverwriting(out, [options.bpe, ...Object.values(await recall(store.recipe.fingerprint))]);
  const survey = await surveyStore(store);
  if (!partial) requireFinished(survey, "--partial");
  for (const name of survey.index.damaged) warn(`${join(path, name)} is damaged, so its rows are left out.`);
  const { layout, recipe, convert } = await conversionOf(store, options);
  const sink = await openSink(out, {
    layout,
    recipe: async () => recipeOfResult({ ...store, layout, recipe }),
    fields: fieldTypesOf(survey.index.parts),
    warn,
  });
  try {
    for await (const row of readRows(survey)) await sink.write(convert(row));
    return { survey, files: await sink.commit() };
  } catch (error) {
    await sink.discard();
    throw error;
  }
}

interface Conversion extends Pick<Store, "layout" | "recipe"> {
  convert(row: Row): Row;
}

/** Works out how to convert rows. Dedup and BPE stay as in the store, unless a flag or --restore says otherwise. */
async function conversionOf(store: Store, options: ExportOptions): Promise<Conversion> {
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
    options.warn,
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

/** @param partialOption - The option that accepts an unfinished store, for the message. */
export function requireFinished(
  { store, index, finished, shards, done, missing }: Survey,
  partialOption: string,
): void {
  if (finished) return;
  const [damaged] = index.damaged;
  if (damaged !== undefined) {
    const cure = `Run the job again, which does its rows anew, or take the rest with ${partialOption}.`;
    throw new SpeechError("STORE_INVALID", `${join(store.path, damaged)} is damaged. ${cure}`);
  }
  const open = shards.filter(({ state }) => state !== "finished").map(({ shard, state }) => `${shard} (${state})`);
  const named = `${open.slice(0, 8).join(", ")}${open.length > 8 ? ` and ${open.length - 8} more` : ""}`;
  const sentences = [
    `${store.path} is unfinished: ${done} done, ${missing ?? "an unknown number"} missing.`,
    shards.length > 1 && `Of its ${shards.length} shards, these are left: ${named}.`,
    `Run the job again to finish it, or take what is done with ${partialOption}.`,
  ];
  throw new SpeechError("STORE_UNFINISHED", sentences.filter(Boolean).join(" "));
}
