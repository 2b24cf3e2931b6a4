import type { Activation, EncoderSpec, Layer } from "../../engine/spec.js";
import { LIMITS } from "../../io/limits.js";
import { invalid, overLimit } from "../../io/problems.js";
import type { Weights } from "../../io/tensor.js";
import { chooseLayer } from "../common/layer.js";
import { Selection } from "../common/selection.js";
import type { ConvLayer } from "./conv-layers.js";

/** The network that wav2vec 2.0, HuBERT, data2vec and WavLM share, as a checkpoint's config describes it. */
export interface Architecture {
  lineage: string;
  sampleRate: number;
  normalize: boolean;
  normalizeEps: number;
  convLayers: ConvLayer[];
  convBias: boolean;
  convNorm: "group" | "layer";
  cropMultiple: number;
  featureNorm: boolean;
  projection: boolean;
  /** `stacked` is data2vec's: plain convs, each followed by a norm without weights. */
  position: { style: "weightNorm" | "batchNorm" | "stacked"; stages: number; kernel: number; groups: number };
  blocks: number;
  width: number;
  feedForwardWidth: number;
  heads: number;
  preNorm: boolean;
  activation: Activation;
  normEps: number;
  /** WavLM's gated relative position bias. */
  relativeBias: { buckets: number; maxDistance: number } | undefined;
}

/** What one toolkit calls each part. The parts of a block are relative to `encoder.layers.{l}`. */
export interface Naming {
  conv(index: number): string;
  convNorm(index: number, kind: Architecture["convNorm"]): string;
  featureNorm: string;
  projection: string;
  positionConv(stage: number, style: Architecture["position"]["style"]): string;
  positionBatchNorm: string;
  attention: string;
  attentionNorm: string;
  expand: string;
  contract: string;
  gate: string;
  gateScale: string;
  relativeBias: string;
}

export interface Wav2vec2Checkpoint {
  path: string;
  architecture: Architecture;
  naming: Naming;
  /** The encoder's own weights, without any prefix that they have in a larger model. */
  weights(): Weights | Promise<Weights>;
  warnings: string[];
}

/** Every toolkit's keys for what comes before the blocks. */
const FRONT_END_KEYS =
  /^(feature_extractor\.|feature_projection\.|post_extract_proj\.|encoder\.pos_conv)(?!.*\.num_batches_tracked$)/;
const GATE_OUTPUTS = 8;

/** Checks the weights up to `layer` against the architecture, and gives them their neutral names. */
export async function wav2vec2Spec(checkpoint: Wav2vec2Checkpoint, wanted: Layer | undefined): Promise<EncoderSpec> {
  const { path, architecture: net, naming, warnings } = checkpoint;
  checkArchitecture(path, net);
  const { layer, blocks } = chooseLayer(path, wanted, net.blocks);

  const selection = new Selection(path, await checkpoint.weights());
  takeFrontEnd(selection, net, naming);
  takePosition(selection, net, naming);
  // A pre-norm model applies this norm after its last block, and never to a layer that is asked for by number.
  if (!net.preNorm) selection.takeLayer("input_norm", "encoder.layer_norm", [net.width]);
  else if (layer === "final") selection.takeLayer("output_norm", "encoder.layer_norm", [net.width]);
  for (let block = 0; block < blocks; block++) takeBlock(selection, net, naming, block);
  // A weight that went unused inside the part that runs would give plausible features and no error.
  selection.refuseLeftovers(FRONT_END_KEYS);
  selection.refuseLeftoversInBlocks(blocks);

  const settings = {
    sampleRate: net.sampleRate,
    normalize: net.normalize,
    normalizeEps: net.normalizeEps,
    convStrides: net.convLayers.map(({ stride }) => stride),
    convNorm: net.convNorm,
    cropMultiple: net.cropMultiple,
    positionStages: net.position.stages,
    positionNorm: net.position.style === "stacked",
    heads: net.heads,
    preNorm: net.preNorm,
    activation: net.activation,
    normEps: net.normEps,
    blocks,
    maxDistance: net.relativeBias?.maxDistance ?? 0,
  };
  const tensors = await selection.locate();
  return { family: "wav2vec2", settings, tensors, path, width: net.width, warnings, layer, lineage: net.lineage };
}

function checkArchitecture(path: string, { width, heads, position, relativeBias, convLayers }: Architecture): void {
  const impossible = (cause: string) => invalid(path, cause, "Check its config against the original");
  if (width % heads !== 0) throw impossible(`has ${heads} heads, which do not divide its width of ${width}`);
  if (width % position.groups !== 0) {
    throw impossible(`has ${position.groups} positional groups, which do not divide its width of ${width}`);
  }
  // A quarter of the buckets are exact distances; the logarithmic ones run from there to the maximum.
  if (relativeBias && (relativeBias.buckets < 4 || relativeBias.maxDistance <= relativeBias.buckets / 4)) {
    throw impossible(`has ${relativeBias.buckets} buckets for a maximum distance of ${relativeBias.maxDistance}`);
  }
  const hop = convLayers.reduce((product, { stride }) => product * stride, 1);
  const span = convLayers.reduceRight((frames, { kernel, stride }) => (frames - 1) * stride + kernel, 1);
  if (Math.max(hop, span) > LIMITS.size) throw overLimit(path, "samples for one frame", LIMITS.size);
}

function takeFrontEnd(selection: Selection, net: Architecture, naming: Naming): void {
  let inputs = 1;
  for (const [index, { channels, kernel }] of net.convLayers.entries()) {
    selection.takeLayer(`conv.${index}`, naming.conv(index), [channels, inputs, kernel], { bias: net.convBias });
    if (net.convNorm === "layer" || index === 0) {
      selection.takeLayer(`conv.${index}.norm`, naming.convNorm(index, net.convNorm), [channels]);
    }
    inputs = channels;
  }
  if (net.featureNorm) selection.takeLayer("feature_norm", naming.featureNorm, [inputs]);
  if (net.projection) selection.takeLayer("projection", naming.projection, [net.width, inputs]);
}

function takePosition(selection: Selection, { position, width }: Architecture, naming: Naming): void {
  const shape = [width, width / position.groups, position.kernel];
  if (position.style === "batchNorm") {
    for (const part of ["weight", "bias", "running_mean", "running_var"]) {
      selection.take(`position_norm.${part}`, `${naming.positionBatchNorm}.${part}`, [width]);
    }
  }
  for (let stage = 0; stage < position.stages; stage++) {
    const [name, key] = [`position.${stage}`, naming.positionConv(stage, position.style)];
    if (position.style === "weightNorm")
      selection.takeNormedLayer(name, key, shape, { magnitudes: [1, 1, position.kernel] });
    else selection.takeLayer(name, key, shape);
  }
}

function takeBlock(selection: Selection, net: Architecture, naming: Naming, block: number): void {
  const { width, feedForwardWidth, heads } = net;
  const [name, key] = [`blocks.${block}`, `encoder.layers.${block}`];
  const attention = `${key}.${naming.attention}`;
  selection.takeLayer(`${name}.query`, `${attention}.q_proj`, [width, width]);
  selection.takeLayer(`${name}.key`, `${attention}.k_proj`, [width, width]);
  selection.takeLayer(`${name}.value`, `${attention}.v_proj`, [width, width]);
  selection.takeLayer(`${name}.output`, `${attention}.out_proj`, [width, width]);
  selection.takeLayer(`${name}.attention_norm`, `${key}.${naming.attentionNorm}`, [width]);
  selection.takeLayer(`${name}.expand`, `${key}.${naming.expand}`, [feedForwardWidth, width]);
  selection.takeLayer(`${name}.contract`, `${key}.${naming.contract}`, [width, feedForwardWidth]);
  selection.takeLayer(`${name}.feed_forward_norm`, `${key}.final_layer_norm`, [width]);
  if (!net.relativeBias) return;
  selection.takeLayer(`${name}.gate`, `${attention}.${naming.gate}`, [GATE_OUTPUTS, width / heads]);
  selection.take(`${name}.gate_scale`, `${attention}.${naming.gateScale}`, [1, heads, 1, 1]);
  if (block === 0) {
    selection.take("relative_bias", `${attention}.${naming.relativeBias}.weight`, [net.relativeBias.buckets, heads]);
  }
}
