// What a quantizer from `speechtok train` records of the features that it was trained on.

import { z } from "zod";
import { newerFormatError, SpeechError } from "../core/index.js";
import type { ModelSpec } from "../engine/spec.js";
import { familyOfEncoder } from "../families/table.js";
import { isHubName } from "../net/hub/models.js";
import { type Model, type Recipe, recipeDifferences, recipeOf, recipeSchema } from "./recipe.js";

const VERSION = 1;

const originSchema = z.object({
  version: z.literal(VERSION),
  /** Absent for features that came with no recipe. */
  features: recipeSchema.optional(),
  /** The encoder's name, if it came from the Hub. Never a path: one that a model file holds is not opened. */
  hub: z.string().refine(isHubName).optional(),
});

export type Origin = z.output<typeof originSchema>;

/** @param address - Where the encoder was found. */
export function originOf(features: Recipe | undefined, address?: string): Origin {
  const name = address?.replace(/^hf:\/\//, "");
  // A plan is large, and says nothing of which features these are.
  return {
    version: VERSION,
    features: features && { ...features, plan: undefined },
    hub: name && isHubName(name) ? name : undefined,
  };
}

export function readOrigin({ path, notes }: ModelSpec): Origin | undefined {
  if (!notes) return undefined;
  if (Number(notes.version) > VERSION) throw newerFormatError("MODEL_UNSUPPORTED", path);
  const origin = originSchema.safeParse(notes).data;
  if (origin) return origin;
  throw new SpeechError("MODEL_INVALID", `${path} has a damaged record of its encoder. Copy or train it again.`);
}

/** How two kinds of features differ in what a quantizer depends on: not in precision or chunking. */
export function featureDifferences(one: Recipe, other: Recipe, places: string[]): string[] {
  const [layer, otherLayer] = [one, other].map((recipe) => String(recipe.layers ?? recipe.layer));
  if (layer !== otherLayer) return [`the layer is ${layer} ${places[0]} and ${otherLayer} ${places[1]}`];
  // An export's weights can't be compared with those of its checkpoint.
  const oneIsExport = familyOfEncoder(one.encoder)?.isExport !== familyOfEncoder(other.encoder)?.isExport;
  const encoder = oneIsExport ? one.encoder : other.encoder;
  return recipeDifferences(one, { ...one, encoder, stats: other.stats }, places);
}

/** Refuses features other than those the quantizer was trained on, which would give plausible tokens and no error. */
export async function requireOwnFeatures(quantizer: ModelSpec, model: Model, signal?: AbortSignal): Promise<void> {
  const trainedOn = readOrigin(quantizer)?.features;
  if (!trainedOn) return;
  const given = await recipeOf({ ...model, quantizer: undefined }, signal);
  const differences = featureDifferences(trainedOn, given, ["in training", "here"]);
  if (differences.length === 0) return;
  const problem = `${quantizer.path} was not trained on these features of ${model.encoder.path}: ${differences.slice(0, 3).join("; ")}.`;
  throw new SpeechError("MODEL_MISMATCH", `${problem} Give it as --model, which finds its own encoder and layer.`);
}
