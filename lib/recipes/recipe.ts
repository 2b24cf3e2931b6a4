import { readFile, stat } from "node:fs/promises";
import { asyncBufferFromFile, parquetMetadataAsync } from "hyparquet";
import { z } from "zod";
import { isJsonObject, isNewerThan, messageOf, newerFormatError, type Precision, SpeechError } from "../core/index.js";
import { layerSchema, layersSchema, precisionSchema } from "../core/option-table.js";
import type { DecoderSpec, EncoderSpec, ModelSpec } from "../engine/spec.js";
import type { Codec } from "../families/family.js";
import { familyOfEncoder } from "../families/table.js";
import { decodeText } from "../io/encoding.js";
import { LIMITS } from "../io/limits.js";
import type { Reduction } from "../tokens/reduction.js";
import { hashJson, hashWeights } from "./fingerprint.js";
import { type PrecisionPlan, precisionPlanSchema } from "./precision-plan.js";

const VERSION = 1;
const RESAMPLER = "soxr-hq";
const MOST_BYTES = LIMITS.jsonBytes;

/** The file name of a store's recipe. Parquet readers skip names that start with an underscore. */
export const STORE_RECIPE = "_recipe.json";
/** A store's own copy of the BPE that its recipe names. */
export const STORE_BPE = "_bpe.json";

/** Where a Parquet file has its recipe, among the notes in its footer. */
export const RECIPE_KEY = "speechtok.recipe";

/** Everything that decides the tokens, with the weights still in their files. */
export interface Model {
  encoder: EncoderSpec;
  stats?: ModelSpec;
  quantizer?: ModelSpec;
  /** Set if the encoder and the quantizer are the two halves of a codec. */
  codec?: Pick<Codec, "codebooks" | "strides" | "readDecoder">;
  /** Set in the model that turns a codec's tokens back into audio. Its engine loads nothing else. */
  decoder?: DecoderSpec;
  maxChunk: number;
  chunkOverlap?: number;
  precision: Precision;
  /** Which layers are narrow. Without it, the precision alone decides that. */
  plan?: PrecisionPlan;
  reduction?: Reduction;
  /** The preset that the files came from. */
  preset?: string;
}

const partSchema = z.object({
  family: z.string(),
  settings: z.record(z.string(), z.union([z.number(), z.boolean(), z.string(), z.array(z.number())])),
  weights: z.hash("sha256"),
});

export const recipeSchema = z.object({
  version: z.literal(VERSION),
  fingerprint: z.hash("sha256"),
  preset: z.string().optional(),
  layer: layerSchema,
  /** Only for several layers in one pass. `layer` is then the deepest. */
  layers: layersSchema.optional(),
  /** Only for a codec. */
  codebooks: z.int().optional(),
  /** Only for codebooks of different rates: how many frames each one's codes last. */
  strides: z.array(z.int().positive()).optional(),
  maxChunk: z.int().min(0),
  chunkOverlap: z.number().min(0).max(3600).optional(),
  precision: precisionSchema,
  resampler: z.literal(RESAMPLER),
  encoder: partSchema,
  stats: partSchema.optional(),
  quantizer: partSchema.nullable(),
  dedup: z.literal(true).optional(),
  bpe: z.hash("sha256").optional(),
  plan: precisionPlanSchema.optional(),
});

/** A model with its weights as hashes. It holds no path, device or thread count. */
export type Recipe = z.output<typeof recipeSchema>;

export async function recipeOf(model: Model, signal?: AbortSignal): Promise<Recipe> {
  const partOf = async (spec: ModelSpec) => ({
    family: spec.family,
    settings: spec.settings,
    weights: await hashWeights(spec, signal),
  });
  const decisive = {
    layer: model.encoder.layer,
    ...(model.encoder.eachLayer && { layers: model.encoder.eachLayer.map(({ layer }) => layer) }),
    ...(model.codec && model.quantizer && { codebooks: model.codec.codebooks }),
    ...(model.codec?.strides && model.quantizer && { strides: model.codec.strides }),
    maxChunk: model.maxChunk,
    ...(model.chunkOverlap !== undefined && { chunkOverlap: model.chunkOverlap }),
    precision: model.precision,
    resampler: RESAMPLER,
    encoder: await partOf(model.encoder),
    ...(model.stats && { stats: await partOf(model.stats) }),
    quantizer: model.quantizer ? await partOf(model.quantizer) : null,
    ...(model.plan && { plan: model.plan }),
  } as const;
  return reducedRecipe({ version: VERSION, fingerprint: "", preset: model.preset, ...decisive }, model.reduction);
}

/** The recipe of the same frames under another reduction, or none. */
export function reducedRecipe(recipe: Recipe, reduction: Reduction | undefined): Recipe {
  const { version, fingerprint, preset, dedup, bpe, ...frames } = recipe;
  const decisive = {
    ...frames,
    ...(reduction?.dedup && { dedup: true as const }),
    ...(reduction?.bpe && { bpe: reduction.bpe.bpe.fingerprint }),
  };
  return { version, fingerprint: hashJson(decisive), preset, ...decisive };
}

/** A phrase for each thing that decides the result and is not the same. */
export function recipeDifferences(there: Recipe, here: Recipe, places = ["there", "here"]): string[] {
  function* compare(one: unknown, other: unknown, path: string[]): Generator<string> {
    if (JSON.stringify(one) === JSON.stringify(other)) return;
    if (path[0] === "plan") {
      yield one && other
        ? "the plans of --precision fast differ"
        : `--precision fast chose the narrow layers only ${places[one ? 0 : 1]}`;
    } else if (isJsonObject(one) && isJsonObject(other)) {
      // The settings of two families differ in everything.
      const keys = one.family === other.family ? new Set([...Object.keys(one), ...Object.keys(other)]) : ["family"];
      for (const key of keys) yield* compare(one[key], other[key], [...path, key]);
    } else if (path.at(-1) === "weights") yield `the weights of the ${path[0]} differ`;
    else {
      const shown = (value: unknown) => (isJsonObject(value) ? "given" : String(value ?? "absent"));
      yield `${path.join(".")} is ${shown(one)} ${places[0]} and ${shown(other)} ${places[1]}`;
    }
  }
  const decisive = ({ version, fingerprint, preset, ...rest }: Recipe) => rest;
  return [...compare(decisive(there), decisive(here), [])];
}

/** The text of the recipe in a Parquet file's footer. Undefined for any other file. */
export async function embeddedRecipe(path: string): Promise<string | undefined> {
  if (!/\.parquet$/i.test(path)) return undefined;
  const footer = await asyncBufferFromFile(path)
    .then((file) => parquetMetadataAsync(file, { geoparquet: false }))
    .catch(() => undefined);
  return footer?.key_value_metadata?.find(({ key }) => key === RECIPE_KEY)?.value;
}

export async function readRecipe(path: string): Promise<Recipe> {
  const refuse = (cause: string) =>
    new SpeechError("MODEL_INVALID", `${path} ${cause}. Give the .recipe.json that was written beside a result.`);
  const stats = await stat(path);
  const isParquet = stats.isFile() && /\.parquet$/i.test(path);
  if (!isParquet && (!stats.isFile() || stats.size > MOST_BYTES)) throw refuse("is neither a recipe nor a model");
  const embedded = isParquet ? await embeddedRecipe(path) : undefined;
  if (isParquet && embedded === undefined)
    throw refuse("has no recipe in its footer (a part goes by its store's folder)");
  let content: unknown;
  try {
    content = JSON.parse(embedded ?? decodeText(await readFile(path)));
  } catch (error) {
    throw refuse(`is not JSON (${messageOf(error)})`);
  }
  if (isNewerThan(VERSION, content)) throw newerFormatError("MODEL_UNSUPPORTED", path);
  // A VoiceCraft tree's record has the recipe beside what its phonemes were made with.
  if (isJsonObject(content) && isJsonObject(content.codes)) content = content.codes;
  const { data: recipe, error } = recipeSchema.safeParse(content);
  if (!recipe) throw refuse(`is not a recipe: ${error.issues[0]?.path.join(".")} is missing or wrong`);
  const { version, fingerprint, preset, ...decisive } = recipe;
  if (hashJson(decisive) !== fingerprint) throw refuse("was edited: it no longer matches its fingerprint");
  return recipe;
}

/** Whether a recipe is of this model's weights and settings, whatever its precision. */
export async function isOfModel(recipe: Recipe, model: Omit<Model, "precision">): Promise<boolean> {
  const { precision, plan, dedup, bpe } = recipe;
  const own = await recipeOf({ ...model, precision, plan });
  return recipeDifferences(recipe, { ...own, dedup, bpe }).length === 0;
}

/** Throws unless each part that both have is the same. */
export async function requireSameParts(
  recipe: Recipe,
  path: string,
  model: Model,
  signal?: AbortSignal,
): Promise<void> {
  const found = await recipeOf(model, signal);
  if (!recipe.stats !== !found.stats) {
    const problem = recipe.stats
      ? "with statistics. Name their file with --stats"
      : "without statistics. Leave out --stats";
    throw new SpeechError("MODEL_MISMATCH", `${path} is for features ${problem}.`);
  }
  if (model.codec && familyOfEncoder(recipe.encoder)?.role !== "codec") {
    const cure = "To get a codec's tokens, tokenize the audio again with --codec alone.";
    throw new SpeechError("MODEL_MISMATCH", `${path} is the recipe of an encoder, and not of a codec. ${cure}`);
  }
  if (recipe.codebooks !== undefined && found.codebooks !== undefined && recipe.codebooks !== found.codebooks) {
    const cure = "Leave out --codebooks, or name the codec by --codec alone.";
    throw new SpeechError(
      "MODEL_MISMATCH",
      `${path} is for ${recipe.codebooks} codebooks, not ${found.codebooks}. ${cure}`,
    );
  }
  for (const role of ["encoder", "stats", "quantizer"] as const) {
    if (!recipe[role] || !found[role] || hashJson(recipe[role]) === hashJson(found[role])) continue;
    const difference = recipe[role].weights === found[role].weights ? "settings" : "weights";
    const problem = `${model[role]?.path} is not the ${role} of ${path}: its ${difference} differ.`;
    throw new SpeechError("MODEL_MISMATCH", `${problem} Give the right file with --${model.codec ? "codec" : role}.`);
  }
}
