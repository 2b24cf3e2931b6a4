import { productOf } from "../../core/numbers.js";
import type { ModelSpec } from "../../engine/spec.js";
import type { TensorRef } from "../../io/tensor.js";
import type { Model } from "../../recipes/recipe.js";

/**
 * The floating-point operations that a model's products take for one clip: two for each multiply-add of its
 * convolutions, linear layers, attention and code search. Norms and activations count as nothing.
 * @returns Undefined for TorchScript, which does not show its layers.
 */
export function operationsFor({ encoder, quantizer, maxChunk }: Model, samples: number): number | undefined {
  if (encoder.family === "torchscript" || quantizer?.family === "torchscript") return undefined;
  const chunk = maxChunk || samples;
  let multiplyAdds = 0;
  let frames = 0;
  for (let start = 0; start < samples; start += chunk) {
    const cost = encoderCost(encoder, Math.min(chunk, samples - start));
    multiplyAdds += cost.multiplyAdds;
    frames += cost.frames;
  }
  return 2 * (multiplyAdds + (quantizer ? quantizerCost(quantizer, frames) : 0));
}

/** The float32 bytes of the tensors that run. */
export function weightBytes({ encoder, quantizer }: Model): number {
  const tensors = [...Object.values(encoder.tensors), ...Object.values(quantizer?.tensors ?? {})];
  return 4 * tensors.reduce((sum, tensor) => sum + elements(tensor), 0);
}

interface Cost {
  multiplyAdds: number;
  frames: number;
}

function encoderCost(spec: ModelSpec, samples: number): Cost {
  if (spec.family === "encodec") return encodecCost(spec, samples);
  const { multiplyAdds, frames } = frontEndCost(spec, samples);
  const width = spec.tensors["blocks.0.query.weight"]?.shape[0] ?? 0;
  const attention = Number(spec.settings.blocks) * 2 * frames * width;
  return {
    multiplyAdds: multiplyAdds + frames * (matrixElements(spec, /^(projection|position|blocks)\./) + attention),
    frames,
  };
}

function encodecCost(spec: ModelSpec, samples: number): Cost {
  const filters = (scope: string) => matrixElements(spec, new RegExp(`^${scope}\\..*weight(_v)?$`));
  let rows = samples;
  let multiplyAdds = rows * filters("input");
  for (const [stage, stride] of (spec.settings.strides as number[]).entries()) {
    multiplyAdds += rows * filters(`stages.${stage}.units`);
    rows = Math.ceil(rows / stride);
    multiplyAdds += rows * filters(`stages.${stage}.resample`);
  }
  return { multiplyAdds: multiplyAdds + rows * filters("(lstm|output)"), frames: rows };
}

function frontEndCost(spec: ModelSpec, samples: number): Cost {
  if (spec.family === "w2v-bert") return { multiplyAdds: 0, frames: Math.max(0, Math.floor((samples - 80) / 320)) };
  return spec.family === "whisper" ? whisperFrontEnd(spec, samples) : convFrontEnd(spec, samples);
}

function whisperFrontEnd({ tensors }: ModelSpec, samples: number): Cost {
  const frames = Math.floor(samples / 320);
  return { multiplyAdds: frames * (2 * elements(tensors["conv1.weight"]) + elements(tensors["conv2.weight"])), frames };
}

function convFrontEnd(spec: ModelSpec, samples: number): Cost {
  let frames = samples;
  let multiplyAdds = 0;
  for (const [index, stride] of (spec.settings.convStrides as number[]).entries()) {
    const filters = spec.tensors[`conv.${index}.weight`];
    frames = Math.max(0, Math.floor((frames - (filters?.shape[2] ?? 1)) / stride) + 1);
    multiplyAdds += frames * elements(filters);
  }
  return { multiplyAdds, frames };
}

function quantizerCost(spec: ModelSpec, inputFrames: number): number {
  if (spec.family === "semantic-codec") return inputFrames * matrixElements(spec, /^(?!.*(widen|weight_g))/);
  let frames = inputFrames;
  let multiplyAdds = frames * matrixElements(spec, /^input\./);
  for (const [block, stride] of ((spec.settings.strides ?? []) as number[]).entries()) {
    multiplyAdds += frames * matrixElements(spec, new RegExp(`^blocks\\.${block}\\.units`));
    frames = Math.floor(frames / stride);
    multiplyAdds += frames * matrixElements(spec, new RegExp(`^blocks\\.${block}\\.conv`));
  }
  return multiplyAdds + frames * matrixElements(spec, /^(projector|codebook)\./);
}

/** Each element of a matrix or filter bank takes one multiply-add a frame. */
function matrixElements({ tensors }: ModelSpec, names: RegExp): number {
  return Object.entries(tensors)
    .filter(([name, { shape }]) => names.test(name) && (shape[0] ?? 0) > 1 && shape.length > 1)
    .reduce((sum, [, tensor]) => sum + elements(tensor), 0);
}

function elements(tensor: TensorRef | undefined): number {
  return tensor ? productOf(tensor.shape) : 0;
}
