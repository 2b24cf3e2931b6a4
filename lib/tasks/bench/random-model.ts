import type { ModelSpec } from "../../engine/spec.js";
import { rowMajorStrides, type TensorRef } from "../../io/tensor.js";
import type { Model } from "../../recipes/recipe.js";
import { DEFAULT_MAX_CHUNK } from "../../recipes/resolve.js";

const WIDTH = 1024;
const CONV_WIDTH = 512;
const CONV_KERNELS = [10, 3, 3, 3, 3, 2, 2];
const CONV_STRIDES = [5, 2, 2, 2, 2, 2, 2];
const POSITION_STAGES = 5;
const LAYER = 18;
const LARGEST_TENSOR = 4 * WIDTH * WIDTH;
/** Each tensor starts this many elements after the last, so that no two are alike. */
const STAGGER = 97;

/**
 * data2vec large to layer 18 with its RepCodec, at full size. Speed does not depend on the weights' values, so every
 * tensor is read from one 17 MB pool of noise. The engine still copies them into a gigabyte of its own.
 */
export function randomModel(maxChunk = DEFAULT_MAX_CHUNK, layer = LAYER): Model {
  const pool = new NoisePool();
  return { encoder: { ...data2vec(pool, layer), layer }, quantizer: repcodec(pool), maxChunk, precision: "fp32" };
}

function data2vec(pool: NoisePool, blocks: number): ModelSpec {
  const tensors: Record<string, TensorRef> = {};
  const layer = (name: string, shape: [number, ...number[]]) => {
    tensors[`${name}.weight`] = shape.length === 1 ? pool.ones(shape) : pool.noise(shape);
    tensors[`${name}.bias`] = pool.noise([shape[0]]);
  };
  for (const [index, kernel] of CONV_KERNELS.entries()) {
    tensors[`conv.${index}.weight`] = pool.noise([CONV_WIDTH, index === 0 ? 1 : CONV_WIDTH, kernel]);
    layer(`conv.${index}.norm`, [CONV_WIDTH]);
  }
  layer("feature_norm", [CONV_WIDTH]);
  layer("projection", [WIDTH, CONV_WIDTH]);
  for (let stage = 0; stage < POSITION_STAGES; stage++) layer(`position.${stage}`, [WIDTH, WIDTH / 16, 19]);
  layer("input_norm", [WIDTH]);
  for (let block = 0; block < blocks; block++) {
    for (const name of ["query", "key", "value", "output"]) layer(`blocks.${block}.${name}`, [WIDTH, WIDTH]);
    for (const name of ["attention_norm", "feed_forward_norm"]) layer(`blocks.${block}.${name}`, [WIDTH]);
    layer(`blocks.${block}.expand`, [4 * WIDTH, WIDTH]);
    layer(`blocks.${block}.contract`, [WIDTH, 4 * WIDTH]);
  }
  const settings = {
    ...{ sampleRate: 16_000, normalize: true, normalizeEps: 1e-5 },
    ...{ convStrides: CONV_STRIDES, convNorm: "layer", cropMultiple: 1 },
    ...{ positionStages: POSITION_STAGES, positionNorm: true },
    ...{ blocks, heads: 16, preNorm: false, activation: "gelu", normEps: 1e-5, maxDistance: 0 },
  };
  return { family: "wav2vec2", settings, tensors, path: "data2vec large (random weights)", width: WIDTH, warnings: [] };
}

function repcodec(pool: NoisePool): ModelSpec {
  const conv = (kernel: number) => pool.noise([WIDTH, WIDTH, kernel]);
  const tensors: Record<string, TensorRef> = { "input.weight": conv(3), "projector.weight": conv(3) };
  for (const block of [0, 1]) {
    for (const unit of [0, 1]) {
      tensors[`blocks.${block}.units.${unit}.conv1.weight`] = conv(3);
      tensors[`blocks.${block}.units.${unit}.conv2.weight`] = conv(1);
    }
    tensors[`blocks.${block}.conv.weight`] = conv(3);
    tensors[`blocks.${block}.conv.bias`] = pool.noise([WIDTH]);
  }
  tensors["codebook.0"] = pool.noise([1024, WIDTH]);
  const settings = { strides: [1, 1], dilations: [1, 1] };
  return { family: "repcodec", settings, tensors, path: "RepCodec (random weights)", width: WIDTH, warnings: [] };
}

/** A run of ones, for the norms' scales, and then uniform noise with a deviation of 0.02. */
class NoisePool {
  readonly #bytes: Uint8Array;
  #next = WIDTH;

  constructor() {
    const values = new Float32Array(LARGEST_TENSOR + 1000 * STAGGER).fill(1, 0, WIDTH);
    let state = 1;
    for (let index = WIDTH; index < values.length; index++) {
      state = (Math.imul(state, 1_664_525) + 1_013_904_223) | 0;
      values[index] = (state / 2 ** 31) * 0.035;
    }
    this.#bytes = new Uint8Array(values.buffer);
  }

  ones(shape: number[]): TensorRef {
    return this.#at(0, shape);
  }

  noise(shape: number[]): TensorRef {
    this.#next += STAGGER;
    return this.#at(this.#next, shape);
  }

  #at(element: number, shape: number[]): TensorRef {
    return { source: this.#bytes, byteOffset: element * 4, dtype: "float32", shape, strides: rowMajorStrides(shape) };
  }
}
