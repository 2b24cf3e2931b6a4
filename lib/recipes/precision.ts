import { type Precision, type TokenizerOptions, usageError } from "../core/index.js";
import { cardOf, meansGpu, quickPrecisions } from "../engine/hardware.js";
import { familyOfEncoder } from "../families/table.js";
import { type MeasureOptions, measuredChoice } from "./fast.js";
import { findPreset } from "./presets.js";
import type { Model } from "./recipe.js";

/** The compute capability from which tensor cores take bfloat16. */
const AMPERE = 8;

export type Arithmetic = Pick<Model, "precision" | "plan">;
type Unsettled = Omit<Model, "precision">;

interface Choice extends Arithmetic {
  warning?: string;
}

export interface PrecisionOptions extends MeasureOptions, Pick<TokenizerOptions, "precision"> {
  /** Gives the arithmetic of an earlier result that this run goes on with. `fast` follows that, on any machine. */
  begun?(model: Unsettled): Promise<Arithmetic | undefined>;
  /** Set if the model is only checked, and will not run here. `fast` is then not measured. */
  onlyChecks?: boolean;
}

/** Gives a model the precision that was asked for, and `fast` its meaning for this model and device. */
export async function withPrecision<Described extends Unsettled & { warnings: string[] }>(
  model: Described,
  options: PrecisionOptions,
): Promise<Described & Arithmetic> {
  const { precision: wanted = "fp32", device } = options;
  if (wanted === "fp32") return { ...model, precision: wanted };
  // A plan was measured for this model, so the limits of its family do not apply.
  if (model.plan && wanted !== "fast") return { ...model, precision: wanted };
  const { warning, ...choice } = wanted === "fast" ? await fastest(model, options) : checked(model, wanted, device);
  return { ...model, ...choice, warnings: warning ? [...model.warnings, warning] : model.warnings };
}

/** The precisions that a model can run in on all of these GPUs. */
export function precisionsOnGpu(model: Pick<Model, "encoder">, devices: readonly string[]): Precision[] {
  const hasBfloat16 = devices.every((device) => (cardOf(device)?.capability ?? AMPERE) >= AMPERE);
  const precisions: Precision[] = hasBfloat16 ? ["fp32", "bf16x3", "fp16", "bf16"] : ["fp32", "fp16"];
  return precisions.filter((precision) => !obstacleTo(precision, model));
}

async function fastest(model: Unsettled, options: PrecisionOptions): Promise<Choice> {
  const earlier = await options.begun?.(model);
  if (earlier) {
    const { precision, plan } = earlier;
    const following = `--precision fast is ${precision} here, as in the earlier results.`;
    if (precision === "fp32")
      return { precision, warning: `${following} For more speed, begin anew from the model's own files.` };
    options.inform?.(following);
    return { precision, plan, warning: lackOfSpeed(precision, options.device) };
  }
  if (options.onlyChecks) return { precision: "fp32" };
  const obstacle = obstacleToFast(model, options.device);
  const { summary, ...choice } = obstacle
    ? { precision: "fp32" as const, summary: obstacle }
    : await measuredChoice(model, options);
  if (choice.precision === "fp32") return { ...choice, warning: `--precision fast is fp32 here. ${summary}` };
  options.inform?.(`--precision fast is ${choice.precision} here. ${summary}`);
  return choice;
}

function checked(model: Unsettled, precision: Precision, device: string | undefined): Choice {
  const obstacle = obstacleTo(precision, model);
  if (obstacle) throw usageError(`${obstacle}. Use --precision fast, which measures the model, or leave it out.`);
  const isProven = precision !== "int8" || findPreset(model.preset ?? "")?.keeps99?.includes(precision);
  const unproven =
    "int8 takes the same layers in every model, and may change over 1% of this one's tokens. --precision fast measures which to take.";
  return { precision, warning: lackOfSpeed(precision, device) ?? (isProven ? undefined : unproven) };
}

function lackOfSpeed(precision: Precision, device: string | undefined): string | undefined {
  const gpu = meansGpu(device);
  if (precision === "fp32" || quickPrecisions(gpu).includes(precision)) return undefined;
  const lack = `${gpu ? "A GPU" : "This CPU"} has no quick ${precision} products here, so that mode gains no speed.`;
  return `${lack} For a new job, use --precision fast.`;
}

/** Why a model can't run in a precision, if it can't. */
function obstacleTo(precision: Precision, { encoder }: Pick<Model, "encoder">): string | undefined {
  const { title, precisions } = familyOfEncoder(encoder) ?? {};
  if (!precisions || precisions.allowed.includes(precision)) return undefined;
  return `${encoder.path} (${title}) runs here only in ${precisions.allowed.join(", ")}: ${precisions.reason}`;
}

/** Why `fast` is fp32 without any measurement, if it is. */
function obstacleToFast(model: Pick<Model, "encoder">, device: string | undefined): string | undefined {
  if (!familyOfEncoder(model.encoder)) return "It is measured on speech, and these inputs are features.";
  if (!meansGpu(device)) return quickPrecisions(false).includes("int16") ? undefined : "This CPU has nothing quicker.";
  const obstacle = obstacleTo("fp16", model);
  return obstacle && `${obstacle}.`;
}
