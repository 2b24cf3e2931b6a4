import { meansGpu, quickPrecisions } from "../engine/hardware.js";
import { SpeechError } from "../errors.js";
import type { Precision, TokenizerOptions } from "../options.js";
import { findPreset } from "./presets.js";
import type { Model } from "./recipe.js";

/** The families that fall short of 99%, as bench/precision.py measured them. */
const INT8_LOSSES: Partial<Record<Model["encoder"]["family"], string>> = {
  whisper: "Whisper keeps under 99%",
  "w2v-bert": "w2v-BERT keeps under 99%",
};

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

function fastest(model: Omit<Model, "precision">, gpu: boolean): Choice {
  const quick = quickPrecisions(gpu);
  const measured = (model.preset && findPreset(model.preset)?.keeps99) || [];
  const proven = quick.find((precision) => measured.includes(precision));
  if (proven) return { precision: proven };
  // The nearest to fp32 of each device's quick ones.
  const careful = quick.find((precision) => precision === "int16" || precision === "fp16");
  const obstacle = onlyFp32(model);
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
  const obstacle = onlyFp32(model);
  if (obstacle) throw new SpeechError("INVALID_ARGUMENT", `${obstacle}. Leave out --precision.`);
  const loss = precision === "int8" && INT8_LOSSES[model.encoder.family];
  if (loss) throw new SpeechError("INVALID_ARGUMENT", `${loss} of its tokens in int8. Use --precision fast.`);
  if (quickPrecisions(gpu).includes(precision)) return { precision };
  const lack = `${gpu ? "A GPU" : "This CPU"} has no quick ${precision} products here, so that mode gains no speed.`;
  return { precision, warning: `${lack} For a new job, use --precision fast.` };
}

/** Why a model can't go below fp32, if it can't. */
function onlyFp32({ encoder }: Pick<Model, "encoder">): string | undefined {
  if (encoder.family === "encodec") {
    return "A codec runs in fp32 only: each codebook takes what the last one left, so that small errors change the later codes";
  }
  if (encoder.family !== "torchscript") return undefined;
  return `${encoder.path} is a TorchScript export, which runs in fp32 only, unlike the checkpoint that it was made from`;
}
