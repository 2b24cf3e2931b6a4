import { SpeechError } from "../core/errors.js";
import type { Precision, TokenizerOptions } from "../core/options.js";
import { cardOf, meansGpu, quickPrecisions } from "../engine/hardware.js";
import { findPreset } from "./presets.js";
import type { Model } from "./recipe.js";

/** The families that fall short of 99%, as bench/precision.py measured them. */
const INT8_LOSSES: Partial<Record<Model["encoder"]["family"], string>> = {
  whisper: "Whisper keeps under 99%",
  "w2v-bert": "w2v-BERT keeps under 99%",
};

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
  return precisions.filter((precision) => !obstacleTo(precision, model, true));
}

function fastest(model: Omit<Model, "precision">, gpu: boolean): Choice {
  const quick = quickPrecisions(gpu);
  const measured = (model.preset && findPreset(model.preset)?.keeps99) || [];
  const proven = quick.find((precision) => measured.includes(precision));
  if (proven) return { precision: proven };
  // The nearest to fp32 of each device's quick ones.
  const careful = quick.find((precision) => precision === "int16" || precision === "fp16");
  // An export does not show which of its layers can bear 16 bits, so it gets them only when they are asked for by name.
  const obstacle = obstacleTo("int16", model, gpu);
  if (obstacle || !careful) {
    return {
      precision: "fp32",
      warning: `--precision fast is fp32 here. ${obstacle ?? "This CPU has nothing quicker"}.`,
    };
  }
  const unknown = "Its agreement with fp32 was never measured for this model; compare the two on a sample.";
  return { precision: careful, warning: `--precision fast is ${careful} here. ${unknown}` };
}

function checked(model: Omit<Model, "precision">, precision: Precision, gpu: boolean): Choice {
  const obstacle = obstacleTo(precision, model, gpu);
  if (obstacle) throw new SpeechError("INVALID_ARGUMENT", `${obstacle}. Leave out --precision.`);
  const loss = precision === "int8" && INT8_LOSSES[model.encoder.family];
  if (loss) throw new SpeechError("INVALID_ARGUMENT", `${loss} of its tokens in int8. Use --precision fast.`);
  if (quickPrecisions(gpu).includes(precision)) return { precision };
  const lack = `${gpu ? "A GPU" : "This CPU"} has no quick ${precision} products here, so that mode gains no speed.`;
  return { precision, warning: `${lack} For a new job, use --precision fast.` };
}

/** Why a model can't run in a precision, if it can't. */
function obstacleTo(precision: Precision, { encoder }: Pick<Model, "encoder">, gpu: boolean): string | undefined {
  if (precision === "fp32" || precision === "bf16x3") return undefined;
  if (encoder.family === "encodec") {
    return "A codec runs in fp32 only, or in bf16x3: each codebook takes what the last one left, so that small errors change the later codes";
  }
  if (encoder.family !== "torchscript" || (gpu && (precision === "fp16" || precision === "bf16"))) return undefined;
  const modes = gpu ? "in fp32 unless bf16x3, fp16 or bf16 is named" : "in fp32 only on a CPU";
  return `${encoder.path} is a TorchScript export, which runs ${modes}, unlike the checkpoint that it was made from`;
}
