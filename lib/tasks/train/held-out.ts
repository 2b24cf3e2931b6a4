import { sumOf } from "../../core/index.js";
import { numberOf, type Trainer, valuesOf } from "../../engine/trainer.js";
import { type Usage, usageOf } from "../../tokens/usage.js";
import type { TrainingData } from "./training-data.js";

/** Longer utterances are evaluated in pieces of this size. That affects only the few frames at each cut. */
const PIECE_FRAMES = 4096;

export interface HeldOut extends Usage {
  frames: number;
  /** The mean squared error of one value of the features, as rebuilt from their tokens. */
  error: number;
}

/** Evaluates the model on the held-out utterances, if there are any. Usage is counted for the first codebook. */
export async function judgeHeldOut(
  trainer: Trainer,
  { frames: { lengths, width }, trainingLengths }: TrainingData,
  { codes, stride }: { codes: number; stride: number },
): Promise<HeldOut | undefined> {
  const counts = new Float64Array(codes);
  let start = sumOf(trainingLengths);
  let [frames, squares] = [0, 0];
  for (const length of lengths.slice(trainingLengths.length)) {
    const end = start + length - (length % stride);
    for (let first = start; first < end; first += PIECE_FRAMES * stride) {
      const rows = Math.min(PIECE_FRAMES * stride, end - first);
      const result = await trainer.call("reconstruct", { first, rows });
      for (const code of valuesOf(result, "codes").subarray(0, rows / stride)) counts[code] = (counts[code] ?? 0) + 1;
      squares += numberOf(result, "squaredError");
      frames += rows;
    }
    start += length;
  }
  return frames === 0 ? undefined : { frames, error: squares / frames / width, ...usageOf(counts) };
}

export function describeUsage({ used, perplexity }: Usage, codes: number): string {
  return `${used} of ${codes} codes used, perplexity ${perplexity.toFixed(1)}`;
}

export function describeHeldOut(heldOut: HeldOut, codes: number): string {
  return `Held out: mean squared error ${heldOut.error.toPrecision(5)} on ${heldOut.frames} frames, ${describeUsage(heldOut, codes)}.`;
}
