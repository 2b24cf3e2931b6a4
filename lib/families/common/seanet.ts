// The layout of SEANet, the convolutional network of EnCodec and Mimi.

import { productOf } from "../../core/index.js";
import type { Config } from "../../io/config.js";
import { LIMITS } from "../../io/limits.js";
import { overLimit } from "../../io/problems.js";
import { MODEL_LIMITS } from "./refusals.js";
import type { Selection } from "./selection.js";

export type Side = "encoder" | "decoder";

/** One side of SEANet, as a checkpoint's config describes it. */
export interface Seanet {
  latentWidth: number;
  filters: number;
  /** In the decoder's order. */
  ratios: number[];
  units: number;
  dilationBase: number;
  compress: number;
  kernel: number;
  lastKernel: number;
  unitKernel: number;
  convShortcut: boolean;
  lstmLayers: number;
  causal: boolean;
  padding: string;
  trimRight: number;
}

/** The words in a layer's key, such as `encoder.model.0.conv.conv`. */
export interface SeanetNaming {
  layers: string;
  conv: string;
  transposedConv: string;
}

export const AUDIOCRAFT_NAMING: SeanetNaming = { layers: "model", conv: "conv.conv", transposedConv: "convtr.convtr" };
export const TRANSFORMERS_NAMING: SeanetNaming = { layers: "layers", conv: "conv", transposedConv: "conv" };

const MOST_REACH = 4096;

type Defaults = Pick<Seanet, "latentWidth" | "filters" | "ratios" | "lastKernel" | "convShortcut" | "padding">;

/** Reads a config of transformers, which states an LSTM apart. `defaults` are those in which the families differ. */
export function readSeanet(config: Config, defaults: Defaults): Seanet {
  return {
    latentWidth: config.integer("hidden_size", defaults.latentWidth),
    filters: config.integer("num_filters", defaults.filters),
    ratios: config.integers("upsampling_ratios", defaults.ratios, MODEL_LIMITS.stages),
    units: config.integer("num_residual_layers", 1, { max: MODEL_LIMITS.stages }),
    dilationBase: config.integer("dilation_growth_rate", 2),
    compress: config.integer("compress", 2),
    kernel: config.integer("kernel_size", 7),
    lastKernel: config.integer("last_kernel_size", defaults.lastKernel),
    unitKernel: config.integer("residual_kernel_size", 3),
    convShortcut: config.boolean("use_conv_shortcut", defaults.convShortcut),
    lstmLayers: 0,
    causal: config.boolean("use_causal_conv", true),
    padding: config.text("pad_mode", defaults.padding),
    trimRight: config.fraction("trim_right_ratio", 1),
  };
}

/** Takes all the tensors of one side. It returns the strides in the order in which they run. */
export function takeSeanet(
  selection: Selection,
  naming: SeanetNaming,
  side: Side,
  net: Seanet,
): { strides: number[]; dilations: number[] } {
  const dilations = Array.from({ length: net.units }, (_, unit) => net.dilationBase ** unit);
  if (productOf(net.ratios) > LIMITS.size) throw overLimit(selection.path, "samples for one frame", LIMITS.size);
  if (Math.max(...dilations) * net.unitKernel > MOST_REACH)
    throw overLimit(selection.path, "rows in a dilated kernel", MOST_REACH);
  const strides = side === "encoder" ? net.ratios.toReversed() : net.ratios;
  (side === "encoder" ? takeEncoder : takeDecoder)(new Layers(selection, naming, side, net), net, strides);
  selection.refuseLeftovers(new RegExp(`^${side}\\.`));
  return { strides, dilations };
}

function takeEncoder(layers: Layers, net: Seanet, strides: number[]): void {
  let width = net.filters;
  layers.conv("input", [width, 1, net.kernel]);
  for (const [stage, stride] of strides.entries()) {
    layers.units(`stages.${stage}`, width);
    layers.elu();
    layers.conv(`stages.${stage}.resample`, [2 * width, width, 2 * stride]);
    width *= 2;
  }
  layers.lstm(width);
  layers.elu();
  layers.conv("output", [net.latentWidth, width, net.lastKernel]);
}

function takeDecoder(layers: Layers, net: Seanet, strides: number[]): void {
  let width = net.filters * 2 ** strides.length;
  layers.conv("input", [width, net.latentWidth, net.kernel]);
  layers.lstm(width);
  for (const [stage, stride] of strides.entries()) {
    layers.elu();
    layers.transposedConv(`stages.${stage}.resample`, [width, width / 2, 2 * stride]);
    width /= 2;
    layers.units(`stages.${stage}`, width);
  }
  layers.elu();
  layers.conv("output", [1, width, net.lastKernel]);
}

/** Walks a side's list of layers, whose keys go by position. An ELU has no weights, but it has a position. */
class Layers {
  #position = 0;

  constructor(
    private readonly selection: Selection,
    private readonly naming: SeanetNaming,
    private readonly side: Side,
    private readonly net: Seanet,
  ) {}

  elu(): void {
    this.#next();
  }

  conv(name: string, shape: number[], key = this.#next()): void {
    this.selection.takeNormedLayer(name, `${key}.${this.naming.conv}`, shape);
  }

  /** @param shape - [in, out, kernel] */
  transposedConv(name: string, shape: number[]): void {
    const key = `${this.#next()}.${this.naming.transposedConv}`;
    this.selection.takeNormedLayer(name, key, shape, { outputs: shape.slice(1, 2) });
  }

  units(stage: string, width: number): void {
    const narrow = Math.floor(width / this.net.compress);
    for (let unit = 0; unit < this.net.units; unit++) {
      const [name, key] = [`${stage}.units.${unit}`, this.#next()];
      this.conv(`${name}.narrow`, [narrow, width, this.net.unitKernel], `${key}.block.1`);
      this.conv(`${name}.widen`, [width, narrow, 1], `${key}.block.3`);
      if (this.net.convShortcut) this.conv(`${name}.shortcut`, [width, width, 1], `${key}.shortcut`);
    }
  }

  lstm(width: number): void {
    if (this.net.lstmLayers === 0) return;
    const key = `${this.#next()}.lstm`;
    for (let layer = 0; layer < this.net.lstmLayers; layer++) {
      for (const [part, suffix] of Object.entries({ input: "ih", hidden: "hh" })) {
        this.selection.take(`lstm.${layer}.${part}.weight`, `${key}.weight_${suffix}_l${layer}`, [4 * width, width]);
        this.selection.take(`lstm.${layer}.${part}.bias`, `${key}.bias_${suffix}_l${layer}`, [4 * width]);
      }
    }
  }

  #next(): string {
    return `${this.side}.${this.naming.layers}.${this.#position++}`;
  }
}
