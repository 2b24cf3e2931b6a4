import { type Precision, type TokenizerOptions, usageError } from "../core/index.js";
import { cardOf, meansGpu, quickPrecisions } from "../engine/hardware.js";
import { familyOfEncoder } from "../families/table.js";
import { findPreset } from "./presets.js";
import type { Model } from "./recipe.js";

/** The compute capability from which tensor cores take bfloat16. */
const AMPERE = 8;

interface Choice {
  precision: Precision;
  warning?: string;
}

/** Gives a model the precision that was asked for, and `fast` its meaning for this model and device. */
export function withPrecision<Described extends Omit<Model, "precision"> & { warnings: string[] }>(
  model: Described,
  { precision: wanted = "fp32", device }: Pick<TokenizerOptions, "precision" | "device">,
): Described & { precision: Precision } {
  if (wanted === "fp32") return { ...model, precision: wanted };
  const gpu = meansGpu(device);
  const { precision, warning } = wanted === "fast" ? fastest(model, gpu) : checked(model, wanted, gpu);
  return { ...model, precision, warnings: warning ? [...model.warnings, warning] : model.warnings };
}

/** The precisions that a model can run in on all of these GPUs. */
export function precisionsOnGpu(model: Pick<Model, "encoder">, devices: readonly string[]): Precision[] {
  const hasBfloat16 = devices.every((device) => (cardOf(device)?.capability ?? AMPERE) >= AMPERE);
  const precisions: Precision[] = hasBfloat16 ? ["fp32", "bf16x3", "fp16", "bf16"] : ["fp32", "fp16"];
  return precisions.filter((precision) => !obstacleTo(precision, model));
}

function fastest(model: Omit<Model, "precision">, gpu: boolean): Choice {
  const quick = quickPrecisions(gpu);
  const measured = (model.preset && findPreset(model.preset)?.keeps99) || [];
  const proven = quick.find((precision) => measured.includes(precision));
  if (proven) return { precision: proven };
  // Otherwise choose the device's quick precision that is closest to fp32.
  const careful = quick.find((precision) => precision === "int16" || precision === "fp16");
  const obstacle = obstacleToFast(model);
  if (obstacle || !careful) {
    const reason = obstacle ?? "This CPU has nothing quicker";
    return { precision: "fp32", warning: `--precision fast is fp32 here. ${reason}.` };
  }
  const unknown = "Its agreement with fp32 was never measured for this model; compare the two on a sample.";
  return { precision: careful, warning: `--precision fast is ${careful} here. ${unknown}` };
}

function checked(model: Omit<Model, "precision">, precision: Precision, gpu: boolean): Choice {
  const obstacle = obstacleTo(precision, model);
  const fastHelps = !obstacleToFast(model);
  const cure = fastHelps ? "Use --precision fast, or leave it out." : "Leave --precision out.";
  if (obstacle) throw usageError(`${obstacle}. ${cure}`);
  if (quickPrecisions(gpu).includes(precision)) return { precision };
  const lack = `${gpu ? "A GPU" : "This CPU"} has no quick ${precision} products here, so that mode gains no speed.`;
  return {
    precision,
    warning: `${lack} For a new job, ${fastHelps ? "use --precision fast" : "leave --precision out"}.`,
  };
}

/** Why a model can't run in a precision, if it can't. */
function obstacleTo(precision: Precision, { encoder }: Pick<Model, "encoder">): string | undefined {
  const { title, precisions } = familyOfEncoder(encoder) ?? {};
  if (!precisions || precisions.allowed.includes(precision)) return undefined;
  return `${encoder.path} (${title}) runs here only in ${precisions.allowed.join(", ")}: ${precisions.reason}`;
}

/** Why `fast` is fp32 for a model, if it is. */
function obstacleToFast(model: Pick<Model, "encoder">): string | undefined {
  const { title, precisions } = familyOfEncoder(model.encoder) ?? {};
  if (!precisions?.isFastExact) return obstacleTo("int16", model);
  return `${model.encoder.path} (${title}) takes a reduced precision only by its name: ${precisions.reason}`;
}
