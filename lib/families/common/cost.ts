// Counts a model's arithmetic from the shapes of its tensors. Norms and activations count as nothing.

import { productOf, sumOf } from "../../core/index.js";
import type { ModelSpec } from "../../engine/spec.js";

export interface Cost {
  multiplyAdds: number;
  /** The frames that come out. */
  frames: number;
}

/** The multiply-adds that one frame takes in the matrices and filter banks whose names match. */
export function matrixElements({ tensors }: ModelSpec, names: RegExp): number {
  const matrices = Object.entries(tensors).filter(
    ([name, { shape }]) => names.test(name) && !name.endsWith("weight_g") && shape.length > 1 && shape[0] !== 1,
  );
  return sumOf(matrices.map(([, { shape }]) => productOf(shape)));
}

/** The cost of a front end that gives so many frames, and of the transformer blocks after it. */
export function withBlocks(spec: ModelSpec, { multiplyAdds, frames }: Cost): Cost {
  const attention = Number(spec.settings.blocks) * 2 * frames * (spec.width ?? 0);
  const perFrame = matrixElements(spec, /^(projection|position|blocks)\./) + attention;
  return { multiplyAdds: multiplyAdds + frames * perFrame, frames };
}

/** The cost of a codec's encoder whose tensors are `input`, `stages.N.units`, `stages.N.resample` and then the rest. */
export function stagedCost(spec: ModelSpec, samples: number): Cost {
  let frames = samples;
  let multiplyAdds = frames * matrixElements(spec, /^input\./);
  for (const [stage, stride] of (spec.settings.strides as number[]).entries()) {
    multiplyAdds += frames * matrixElements(spec, new RegExp(`^stages\\.${stage}\\.units`));
    frames = Math.ceil(frames / stride);
    multiplyAdds += frames * matrixElements(spec, new RegExp(`^stages\\.${stage}\\.resample`));
  }
  return { multiplyAdds: multiplyAdds + frames * matrixElements(spec, /^(?!input|stages)/), frames };
}
