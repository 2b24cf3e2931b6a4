// Times every precision that a GPU supports against the reference loop, so that one command describes a card fully.

import { type Precision, sumOf, type Utterance } from "../../core/index.js";
import { cardOf } from "../../engine/hardware.js";
import { type OpenOptions, openEngine } from "../../jobs/open-engine.js";
import { precisionsOnGpu } from "../../recipes/precision.js";
import type { Model } from "../../recipes/recipe.js";
import { batched, oneAtATime, type Timing, time } from "./timing.js";

export interface GpuComparison {
  /** The names that the driver gives the cards. */
  cards: string[];
  /** The baseline: plain fp32 on the first card, one utterance at a time. */
  referenceLoop: { timesRealTime: number };
  precisions: {
    precision: Precision;
    timesRealTime: number;
    timesReferenceLoop: number;
    /** The share of tokens that equal the reference loop's. Null for a model without a quantizer. */
    agreement: number | null;
  }[];
}

/** @param measured - The existing timing of `model` in its own precision, which is reused where possible. */
export async function compareOnGpu(
  model: Model,
  speech: Utterance[],
  options: OpenOptions & { device: string },
  measured: Timing,
  warn: (message: string) => void,
): Promise<GpuComparison> {
  const timeWith = async (precision: Precision, changes: OpenOptions = {}, loop = batched) => {
    // Tokens can be compared frame by frame only before they are reduced.
    const variant = { ...model, precision, reduction: undefined };
    const { engine } = await openEngine({ ...options, profiled: false, ...changes }, async () => variant);
    for (const warning of engine.warnings) warn(`${precision}: ${warning}`);
    return time(engine, variant, speech, loop).finally(() => engine.close());
  };
  const devices = options.device.split(",");
  const reference = await timeWith("fp32", { device: devices[0], plain: true }, oneAtATime);
  const precisions: GpuComparison["precisions"] = [];
  for (const precision of precisionsOnGpu(model, devices)) {
    const isMeasured = precision === model.precision && !model.reduction && !options.profiled;
    const { audioSeconds, seconds, tokens } = isMeasured ? measured : await timeWith(precision);
    precisions.push({
      precision,
      timesRealTime: audioSeconds / seconds,
      timesReferenceLoop: reference.seconds / seconds,
      agreement: agreementOf(tokens, reference.tokens),
    });
  }
  return {
    cards: devices.map((device) => cardOf(device)?.name ?? "unknown"),
    referenceLoop: { timesRealTime: reference.audioSeconds / reference.seconds },
    precisions,
  };
}

function agreementOf(actual: Int32Array[], expected: Int32Array[]): number | null {
  const equal = expected.map((tokens, index) => tokens.filter((token, at) => token === actual[index]?.[at]).length);
  return expected.length === 0 ? null : sumOf(equal) / sumOf(expected.map((tokens) => tokens.length));
}
