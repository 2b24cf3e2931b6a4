// What `--precision fast` chose for a model on a CPU, in the form that a recipe keeps.

import { deflateRawSync, inflateRawSync } from "node:zlib";
import { z } from "zod";
import type { NarrowLayers } from "../engine/binding.js";

/** A layer is named by its outputs, its inputs and a hash. The calibration has two bytes for each input. */
const LAYER_NAME = /^\d+x(\d{1,6})-[\da-f]+$/;

export const precisionPlanSchema = z
  .object({
    int16: z.array(z.string()),
    /** Each layer's calibration, deflated and in base64. */
    int8: z.record(z.string().regex(LAYER_NAME), z.base64()),
  })
  .refine(({ int8 }) => Object.entries(int8).every(([name, text]) => calibrationOf(name, text)));

export type PrecisionPlan = z.output<typeof precisionPlanSchema>;

export function planOfLayers({ int16, int8 }: NarrowLayers): PrecisionPlan {
  const packed = Object.entries(int8).map(([name, bytes]) => [name, deflateRawSync(bytes).toString("base64")]);
  return { int16, int8: Object.fromEntries(packed) };
}

export function layersOfPlan({ int16, int8 }: PrecisionPlan): NarrowLayers {
  const unpacked = Object.entries(int8).map(([name, text]) => [name, calibrationOf(name, text)]);
  return { int16, int8: Object.fromEntries(unpacked) };
}

/** Undefined if the text is not a calibration for that layer. */
function calibrationOf(name: string, text: string): Uint8Array | undefined {
  const size = 2 * Number(LAYER_NAME.exec(name)?.[1]);
  try {
    const bytes = inflateRawSync(Buffer.from(text, "base64"), { maxOutputLength: size });
    return bytes.length === size ? bytes : undefined;
  } catch {
    return undefined;
  }
}
