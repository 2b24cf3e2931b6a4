import { indicesBelow, productOf, sumOf } from "../../core/index.js";
import type { ModelSpec } from "../../engine/spec.js";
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
  const quantizers = partsOf(quantizer);
  if (!costOf || quantizers.some((each) => familyOfQuantizer(each)?.isExport)) return undefined;
  const chunk = maxChunk || samples;
  const costs = indicesBelow(Math.ceil(samples / chunk)).map((index) =>
    costOf(encoder, Math.min(chunk, samples - index * chunk)),
  );
  const frames = sumOf(costs.map((cost) => cost.frames));
  // Unless its family says otherwise, a quantizer multiplies each frame by each of its matrices.
  const quantizing = quantizers.map(
    (each) => familyOfQuantizer(each)?.cost?.(each, frames).multiplyAdds ?? frames * matrixElements(each, /./),
  );
  return 2 * (sumOf(costs.map((cost) => cost.multiplyAdds)) + sumOf(quantizing));
}

/** The size in bytes, as float32, of the tensors that the model uses. */
export function weightBytes({ encoder, quantizer }: Model): number {
  const tensors = [encoder, ...partsOf(quantizer)].flatMap((spec) => Object.values(spec.tensors));
  return 4 * sumOf(tensors.map(({ shape }) => productOf(shape)));
}

function partsOf(quantizer: ModelSpec | undefined): ModelSpec[] {
  return quantizer ? (quantizer.parts ?? [quantizer]) : [];
}
