// The stages of convolutions and Snake activations that DAC, SNAC and XCodec2 share. Their configs state few sizes or
// none, so all are read from the tensors, and held against whatever a config does state.

import { indicesBelow, productOf } from "../../core/index.js";
import type { Config } from "../../io/config.js";
import { LIMITS } from "../../io/limits.js";
import { overLimit, unsupported } from "../../io/problems.js";
import { MODEL_LIMITS } from "./refusals.js";
import type { Selection } from "./selection.js";

export type Side = "encoder" | "decoder";

/** The keys of the stages of one side. */
export interface StageKeys {
  /** The snake before a stage's strided or transposed convolution, and that convolution. */
  resampling(stage: number): [snake: string, conv: string];
  unit(stage: number, unit: number): [snake: string, conv: string, snake: string, conv: string];
  /** The convolution that scales a decoder stage's noise, in a model that has one. */
  noise?(stage: number): string;
}

/** The keys of one side, with the convolution before its stages and the snake and convolution after them. */
export interface NetworkKeys extends StageKeys {
  input: string;
  output(stages: number): [snake: string, conv: string];
}

/** How a family departs from DAC. */
export interface Variant {
  title: string;
  /** Whether a unit's dilated convolution has one filter for each channel. */
  depthwise?: boolean;
  takeSnake?(selection: Selection, name: string, key: string, width: number): void;
}

const UNITS = 3;
export const KERNEL = 7;

/** The keys of the original code, in which a stage is a numbered list of modules. */
export function numberedStages(side: Side, stageKey: (stage: number) => string, { noise = false } = {}): StageKeys {
  const [snake, firstUnit] = side === "encoder" ? [UNITS, 0] : [0, noise ? 3 : 2];
  return {
    resampling: (stage) => [`${stageKey(stage)}.block.${snake}`, `${stageKey(stage)}.block.${snake + 1}`],
    unit(stage, unit) {
      const key = `${stageKey(stage)}.block.${firstUnit + unit}.block`;
      return [`${key}.0`, `${key}.1`, `${key}.2`, `${key}.3`];
    },
    noise: noise ? (stage) => `${stageKey(stage)}.block.2.linear` : undefined,
  };
}

export function transformersKeys(side: Side, root: string = side): NetworkKeys {
  const block = (stage: number) => `${root}.block.${stage}`;
  return {
    input: `${root}.conv1`,
    resampling: (stage) => [`${block(stage)}.snake1`, `${block(stage)}.${side === "encoder" ? "conv1" : "conv_t1"}`],
    unit(stage, unit) {
      const key = `${block(stage)}.res_unit${unit + 1}`;
      return [`${key}.snake1`, `${key}.conv1`, `${key}.snake2`, `${key}.conv2`];
    },
    output: () => [`${root}.snake1`, `${root}.conv2`],
  };
}

/** Takes one side's tensors in the order in which they run. Each step starts from the width that the last one gave. */
export class SnakeNetwork {
  width: number;
  readonly strides: number[] = [];

  constructor(
    private readonly selection: Selection,
    private readonly side: Side,
    private readonly variant: Variant,
    inputWidth = 1,
  ) {
    this.width = inputWidth;
  }

  /** Takes a side that is laid out as DAC's is. An encoder's output is as wide as its tensors say, unless given. */
  takeAll(keys: NetworkKeys, outputWidth?: number): void {
    this.takeConv("input", keys.input, KERNEL);
    this.takeStages(keys);
    const [snake, conv] = keys.output(this.strides.length);
    this.takeSnake("output", snake);
    this.takeConv("output", conv, this.side === "encoder" ? 3 : KERNEL, outputWidth);
  }

  takeConv(name: string, key: string, kernel: number, outputs = this.selection.sizesOfNormed(key)[0]): void {
    this.selection.takeNormedLayer(name, key, [outputs, this.width, kernel]);
    this.width = outputs;
  }

  takeDepthwiseConv(name: string, key: string): void {
    this.selection.takeNormedLayer(name, key, [this.width, 1, KERNEL]);
  }

  takeSnake(name: string, key: string): void {
    if (this.variant.takeSnake) this.variant.takeSnake(this.selection, name, key, this.width);
    else this.selection.take(`${name}.alpha`, `${key}.alpha`, [1, this.width, 1]);
  }

  /** A stage doubles the encoder's width or halves the decoder's. */
  takeStages(keys: StageKeys): void {
    const { selection, strides } = this;
    const encodes = this.side === "encoder";
    const stages = selection.countModules("stages", (stage) => keys.resampling(stage)[1], MODEL_LIMITS.stages);
    for (const stage of indicesBelow(Math.max(1, stages))) {
      const [name, [snake, conv]] = [`stages.${stage}.resample`, keys.resampling(stage)];
      const stride = Math.floor((selection.sizesOfNormed(conv)[2] ?? 0) / 2);
      if (encodes) this.#takeUnits(stage, keys);
      this.takeSnake(name, snake);
      const next = encodes ? 2 * this.width : Math.floor(this.width / 2);
      // The weights of a transposed convolution are [in, out, kernel].
      const shape = encodes ? [next, this.width, 2 * stride] : [this.width, next, 2 * stride];
      selection.takeNormedLayer(name, conv, shape, { outputs: [next] });
      this.width = next;
      if (keys.noise)
        selection.takeNormedLayer(`stages.${stage}.noise`, keys.noise(stage), [next, next, 1], { bias: false });
      if (!encodes) this.#takeUnits(stage, keys);
      strides.push(stride);
    }
    if (strides.includes(1)) {
      const what = `a ${this.variant.title} whose ${this.side} has the strides [${strides.join(", ")}]`;
      throw unsupported(selection.path, what, "Each must be 2 or more");
    }
    if (productOf(strides) > LIMITS.size) throw overLimit(selection.path, "samples for one frame", LIMITS.size);
  }

  /** Throws if one of these fields of the config states other strides than the tensors have. */
  checkStrides(config: Config, ...fields: string[]): void {
    const found = this.strides.join(", ");
    for (const field of fields) {
      const stated = config.integers(field, this.strides, MODEL_LIMITS.stages).join(", ");
      if (stated !== found)
        throw this.selection.disagreement(`has the strides [${found}] where ${field} is [${stated}]`);
    }
  }

  #takeUnits(stage: number, keys: StageKeys): void {
    for (const unit of indicesBelow(UNITS)) {
      const name = `stages.${stage}.units.${unit}`;
      const [firstSnake, dilated, secondSnake, pointwise] = keys.unit(stage, unit);
      this.takeSnake(`${name}.dilated`, firstSnake);
      if (this.variant.depthwise) this.takeDepthwiseConv(`${name}.dilated.filters`, dilated);
      else this.takeConv(`${name}.dilated`, dilated, KERNEL, this.width);
      this.takeSnake(`${name}.pointwise`, secondSnake);
      this.takeConv(`${name}.pointwise`, pointwise, 1, this.width);
    }
  }
}
