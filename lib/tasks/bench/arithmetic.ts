import { indicesBelow, productOf, sumOf } from "../../core/index.js";
import { matrixElements } from "../../families/common/cost.js";
import { familyOfEncoder, familyOfQuantizer } from "../../families/table.js";
import type { Model } from "../../recipes/recipe.js";

/**
 * The floating-point operations that a model's products take for one clip: two for each multiply-add of its
 * convolutions, linear layers, attention and code search.
 * @returns Undefined for an exported program, which does not show its layers.
 */
export function operationsFor({ encoder, quantizer, maxChunk }: Model, samples: number): number | undefined {
  const costOf = familyOfEncoder(encoder)?.cost;
  if (!costOf || quantizer?.isProgram) return undefined;
  const chunk = maxChunk || samples;
  const costs = indicesBelow(Math.ceil(samples / chunk)).map((index) =>
    costOf(encoder, Math.min(chunk, samples - index * chunk)),
  );
  const frames = sumOf(costs.map((cost) => cost.frames));
  // Unless its family says otherwise, a quantizer multiplies each frame by each of its matrices.
  const quantizing = quantizer
    ? (familyOfQuantizer(quantizer)?.cost?.(quantizer, frames).multiplyAdds ?? frames * matrixElements(quantizer, /./))
    : 0;
  return 2 * (sumOf(costs.map((cost) => cost.multiplyAdds)) + quantizing);
}

/** The size in bytes, as float32, of the tensors that the model uses. */
export function weightBytes({ encoder, quantizer }: Model): number {
  const tensors = [...Object.values(encoder.tensors), ...Object.values(quantizer?.tensors ?? {})];
  return 4 * sumOf(tensors.map(({ shape }) => productOf(shape)));
}
