import { productOf, quote, type SpeechError } from "../../core/index.js";
import type { ModelSpec } from "../../engine/spec.js";
import type { Config } from "../../io/config.js";
import { LIMITS } from "../../io/limits.js";
import { overLimit, unsupported } from "../../io/problems.js";
import type { Weights } from "../../io/tensor.js";
import { requireCodebooks } from "../common/codec.js";
import { Selection } from "../common/selection.js";
import type { Codec } from "../family.js";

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

export interface EncodecCheckpoint {
  path: string;
  sampleRate: number;
  /** Read on demand: a decoder that we can't run must not stand in the way of codes. */
  network(side: Side): Seanet;
  codebookSize: number;
  codebooks: number;
  /** What the original uses unless told otherwise. */
  defaultCodebooks: number;
  weights: Weights;
  naming: { layers: string; conv: string; transposedConv: string; codebook(index: number): string };
}

const MOST_REACH = 4096;

export function unsupportedCodec(config: Config, what: string): SpeechError {
  const cure =
    "Use a mono EnCodec with weight norm that does not rescale its input, such as VoiceCraft's or the 24 kHz model";
  return unsupported(config.path, `an EnCodec with ${what}`, cure);
}

export async function encodecSpec(checkpoint: EncodecCheckpoint, wanted: number | undefined): Promise<Codec> {
  const { path, codebooks: available, codebookSize, defaultCodebooks } = checkpoint;
  const codebooks = wanted ?? defaultCodebooks;
  requireCodebooks(path, codebooks, available);
  const width = checkpoint.network("encoder").latentWidth;
  const encoder = await sideSpec(checkpoint, "encoder");
  const selection = new Selection(path, checkpoint.weights);
  takeCodebooks(selection, checkpoint, codebooks, width);
  const choice = `Using ${codebooks} of the ${available} codebooks of ${path}, as transformers does. Choose with --codebooks.`;
  const warnings = wanted === undefined && codebooks < available ? [choice] : [];
  return {
    encoder: { ...encoder, width, layer: "final" },
    quantizer: { family: "kmeans", settings: {}, tensors: await selection.locate(), path, width, warnings },
    codebooks,
    readDecoder: async () => ({ ...(await sideSpec(checkpoint, "decoder")), codebooks: available, codebookSize }),
  };
}

function takeCodebooks(
  selection: Selection,
  { naming, codebookSize }: EncodecCheckpoint,
  count: number,
  width: number,
): void {
  for (let index = 0; index < count; index++)
    selection.take(`codebook.${index}`, naming.codebook(index), [codebookSize, width]);
}

async function sideSpec(checkpoint: EncodecCheckpoint, side: Side): Promise<ModelSpec> {
  const { path, sampleRate } = checkpoint;
  const net = checkpoint.network(side);
  const dilations = Array.from({ length: net.units }, (_, unit) => net.dilationBase ** unit);
  if (net.padding !== "constant" && net.padding !== "reflect") {
    const cure = "Use one with constant or reflect padding";
    throw unsupported(path, `an EnCodec with ${quote(net.padding)} padding`, cure);
  }
  if (productOf(net.ratios) > LIMITS.size) throw overLimit(path, "samples for one frame", LIMITS.size);
  if (Math.max(...dilations) * net.unitKernel > MOST_REACH)
    throw overLimit(path, "rows in a dilated kernel", MOST_REACH);

  const selection = new Selection(path, checkpoint.weights);
  const layers = new Layers(selection, checkpoint.naming, side, net);
  const strides = side === "encoder" ? net.ratios.toReversed() : net.ratios;
  if (side === "encoder") takeEncoder(layers, net, strides);
  else {
    takeDecoder(layers, net, strides);
    takeCodebooks(selection, checkpoint, checkpoint.codebooks, net.latentWidth);
  }
  selection.refuseLeftovers(new RegExp(`^${side}\\.`));

  const { lstmLayers, causal, padding, trimRight } = net;
  const trimming = side === "decoder" && { trimRight };
  const settings = { sampleRate, strides, dilations, lstmLayers, causal, padding, ...trimming };
  return { family: "encodec", settings, tensors: await selection.locate(), path, warnings: [] };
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
    private readonly naming: EncodecCheckpoint["naming"],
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
