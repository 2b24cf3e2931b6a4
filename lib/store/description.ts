import { existsSync, statSync } from "node:fs";
import { readFile } from "node:fs/promises";
import { join } from "node:path";
import { z } from "zod";
import { newerFormatError, parseJson, SpeechError, usageError } from "../core/index.js";
import { flagsOfSegmenting, type Segmenting, segmentingSchema } from "../corpus/segmenting/settings.js";
import type { ModelTraits } from "../engine/binding.js";
import { writeUnlessPresent, writeWhole } from "../io/pending-file.js";
import {
  type Model,
  type Recipe,
  readRecipe,
  recipeDifferences,
  recipeOf,
  STORE_BPE,
  STORE_RECIPE,
} from "../recipes/recipe.js";
import { reductionOf } from "../recipes/reduction.js";
import { type BpeFile, bpeText } from "../tokens/bpe-file.js";
import type { Layout } from "../tokens/layout.js";
import type { Reduction } from "../tokens/reduction.js";
import { namesIn, unreadable } from "./files.js";

const VERSION = 1;

const positive = z.int().positive();
const shapeSchema = z.object({
  layout: z.discriminatedUnion("kind", [
    z.object({
      kind: z.literal("tokens"),
      codebooks: positive,
      codebookSize: positive,
      strides: z.array(positive).optional(),
      runLengths: z.literal(true).optional(),
    }),
    z.object({ kind: z.literal("features"), width: positive }),
  ]),
  sampleRate: positive,
  frameRate: z.number().positive(),
  segmenting: segmentingSchema.optional(),
});

/** What all the rows of a store have in common. It is written once, before anything else. */
export interface Description {
  recipe: Recipe;
  layout: Layout;
  sampleRate: number;
  frameRate: number;
  /** How the recordings were cut, if --segment cut them. */
  segmenting?: Segmenting;
}

export interface Store extends Description {
  path: string;
}

export async function describeRows(layout: Layout, model: Model, traits: ModelTraits): Promise<Description> {
  const { sampleRate, hop, stride } = traits;
  const frameRate = sampleRate / (layout.kind === "tokens" ? hop * stride : hop);
  return { recipe: await recipeOf(model), layout, sampleRate, frameRate };
}

/** The recipe that a file of tokens has beside it or in it, with what a reader can't tell from the tokens. */
export function recipeOfResult({ recipe, layout, frameRate, segmenting }: Description): object {
  const tokens = layout.kind === "tokens" ? { codebookSize: layout.codebookSize, frameRate } : undefined;
  return { ...recipe, tokens, segmenting };
}

export const isStore = (path: string): boolean => existsSync(join(path, STORE_RECIPE));

export async function readStore(path: string): Promise<Store> {
  const file = join(path, STORE_RECIPE);
  if (!isStore(path)) {
    if (existsSync(path) && statSync(path).isFile()) {
      const cure = "Run the job with a folder as --out, such as tokens/, and export that to the file.";
      throw new SpeechError("STORE_INVALID", `${path} is a file, not a store. ${cure}`);
    }
    const problem = existsSync(path) ? `is not a store: it has no ${STORE_RECIPE}` : "does not exist";
    throw new SpeechError("STORE_INVALID", `${path} ${problem}. Name the folder that was given to --out.`);
  }
  const text = await readFile(file, "utf8").catch((error) => Promise.reject(unreadable(file, error)));
  const { store } = z.object({ store: z.looseObject({ version: positive }) }).safeParse(parseJson(text)).data ?? {};
  if (store && store.version > VERSION) throw newerFormatError("STORE_INVALID", path);
  const shape = shapeSchema.safeParse(store).data;
  if (!shape) {
    const cure = "Copy it from another store of the same model, which a run on one clip makes.";
    throw new SpeechError("STORE_INVALID", `${file} is damaged. ${cure}`);
  }
  return { path, ...shape, recipe: await readRecipe(file) };
}

export async function readTokenStore(path: string): Promise<Store & { layout: Extract<Layout, { kind: "tokens" }> }> {
  const { layout, ...store } = await readStore(path);
  if (layout.kind === "tokens") return { ...store, layout };
  const cure = "Give a store of tokens, or export this one to a .npy or an .npz.";
  throw new SpeechError("STORE_INVALID", `${path} holds features, not tokens. ${cure}`);
}

/** Makes the store if there is none. @throws {@link SpeechError} `MODEL_MISMATCH` if it has another recipe. */
export async function ensureStore(path: string, description: Description): Promise<Store> {
  await requireStoreOrEmpty(path);
  if (!isStore(path)) await create(path, description);
  const store = await readStore(path);
  requireRecipe(store, description.layout.kind, description.recipe);
  requireSegmenting(store, description.segmenting);
  return store;
}

/** @throws {@link SpeechError} `MODEL_MISMATCH` if the store's recordings were cut in another way. */
export function requireSegmenting(store: Store, segmenting: Segmenting | undefined): void {
  const [own, wanted] = [store.segmenting, segmenting].map(flagsOfSegmenting);
  if (own === wanted) return;
  const cure = "Choose another --out, or go on as it began.";
  throw new SpeechError("MODEL_MISMATCH", `${store.path} was made with ${own}, and this run has ${wanted}. ${cure}`);
}

/** @throws {@link SpeechError} `MODEL_MISMATCH` if the store has another. */
export function requireRecipe(store: Store, kind: Layout["kind"], recipe: Recipe): void {
  if (store.recipe.fingerprint === recipe.fingerprint) return;
  const { path } = store;
  const differences = store.layout.kind === kind ? recipeDifferences(store.recipe, recipe) : [`this run gives ${kind}`];
  const problem = `${path} holds ${store.layout.kind} of another recipe: ${differences.join("; ")}.`;
  const cure = `Choose another --out, or go on as it began with --model ${path}.`;
  throw new SpeechError("MODEL_MISMATCH", `${problem} ${cure}`);
}

/** Hidden files are allowed: Parquet readers skip them, and another shard may be making the store just now. */
export async function requireStoreOrEmpty(path: string): Promise<void> {
  const other = (await namesIn(path)).find((name) => !/^[._]|^lost\+found$/.test(name));
  if (other === undefined || isStore(path)) return;
  const cure = `Name a new or empty folder, such as ${join(path, "tokens")}, or a file.`;
  throw usageError(`--out ${path}: This folder is not a store, and holds ${other}. ${cure}`);
}

/** Copies the BPE into the store, so that its tokens can be restored even if the user's file is lost. */
export async function keepBpe(store: Store, bpe: BpeFile): Promise<void> {
  await writeWhole(join(store.path, STORE_BPE), [bpeText(bpe)]);
}

export function storeReduction({ path, recipe }: Store): Promise<Reduction> {
  return reductionOf(recipe, path, join(path, STORE_BPE));
}

function create(path: string, { recipe, layout, sampleRate, frameRate, segmenting }: Description): Promise<void> {
  const store = { version: VERSION, layout, sampleRate, frameRate, segmenting };
  return writeUnlessPresent(join(path, STORE_RECIPE), `${JSON.stringify({ ...recipe, store }, null, 2)}\n`);
}
