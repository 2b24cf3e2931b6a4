// Gives `--precision fast` its meaning for a model, by a measurement that is made once and kept in the cache.

import { dirname } from "node:path";
import { z } from "zod";
import { cachePath, PROBE_SPEECH, type SpeechError, type TokenizerOptions, VERSION } from "../core/index.js";
import { precisionSchema } from "../core/option-table.js";
import type { MeasuredPlan } from "../engine/binding.js";
import { Engine } from "../engine/engine.js";
import { cardOf, chooseDevices, defaultThreads } from "../engine/hardware.js";
import { readNote, writeNote } from "../io/cache-note.js";
import { hashJson } from "./fingerprint.js";
import { planOfLayers, precisionPlanSchema } from "./precision-plan.js";
import { type Model, recipeOf } from "./recipe.js";

const choiceSchema = z.object({
  precision: precisionSchema,
  plan: precisionPlanSchema.optional(),
  /** Tells the user what was chosen and what it kept. */
  summary: z.string(),
});

export type FastChoice = z.output<typeof choiceSchema>;

export interface MeasureOptions extends Pick<TokenizerOptions, "device" | "threads" | "signal"> {
  inform?(message: string): void;
}

export async function measuredChoice(model: Omit<Model, "precision">, options: MeasureOptions): Promise<FastChoice> {
  const { signal, threads = defaultThreads() } = options;
  const [device = "cpu"] = await chooseDevices(options.device);
  const { encoder, stats, quantizer } = await recipeOf({ ...model, precision: "fp32" }, signal);
  // One plan serves every CPU, whereas each kind of card rounds in its own way.
  const hardware = device === "cpu" ? device : (cardOf(device)?.name ?? "gpu");
  const path = cachePath("plans", hashJson({ encoder, stats, quantizer, hardware, speechtok: VERSION }));
  const cached = async () => choiceSchema.safeParse(await readNote(path)).data;
  const known = await cached();
  if (known) return known;

  options.inform?.("Measuring this model for --precision fast. That is done once, and can take a few minutes.");
  const precision = device === "cpu" ? "int8" : "fp16";
  const run = { devices: [device], threads, measureOn: PROBE_SPEECH };
  const measured = await Engine.measurePlan({ ...model, precision, ...run }, signal).catch((error: SpeechError) => {
    // An export may refuse our speech and take the user's. If the model itself is at fault, its loading will say so.
    if (error.code === "ABORTED" || error.code === "OUT_OF_MEMORY") throw error;
    return error;
  });
  if (measured instanceof Error) return { precision: "fp32", summary: `It could not be measured: ${measured.message}` };
  const choice = choiceOf(measured, device !== "cpu", quantizer !== null);
  // Runs that measured side by side all take the first result.
  await writeNote(path, choice);
  const unsaved = `${choice.summary} ${dirname(path)} can't be written, so a new job will measure again.`;
  return (await cached()) ?? { ...choice, summary: unsaved };
}

function choiceOf(measured: MeasuredPlan, onGpu: boolean, hasTokens: boolean): FastChoice {
  const { isGood, featureError, changedTokens, inInt8, inInt16 } = measured;
  const percent = (share: number, digits = 0) => `${(100 * share).toFixed(digits)}%`;
  const tokens = `kept ${percent(1 - changedTokens, 2)} of the tokens of a minute of speech`;
  const features = `gave the features of a minute of speech a relative error of ${percent(featureError, 2)}`;
  const result = Number.isNaN(featureError) ? "gave NaN or infinity" : hasTokens ? tokens : features;
  if (!isGood) {
    const limit = hasTokens ? "That is not 99% with a margin." : "At most 1% is allowed.";
    const why =
      featureError === 0 && changedTokens === 0
        ? "This model has no layer that can be narrowed."
        : `In 16 bits this model ${result}. ${limit}`;
    return { precision: "fp32", summary: why };
  }
  if (onGpu) return { precision: "fp16", summary: `That ${result}.` };
  const inBytes = inInt8 > 0 ? `${percent(inInt8)} in 8 bits and ` : "";
  const shares = `Its layers' arithmetic is ${inBytes}${percent(inInt16)} in 16 bits`;
  return {
    precision: inInt8 > 0 ? "int8" : "int16",
    plan: planOfLayers(measured),
    summary: `${shares}. That ${result}.`,
  };
}
