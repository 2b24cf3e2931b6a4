// moshi's file has no config. The sizes come from its tensors, and whatever leaves no trace there is taken as published.

import { indicesBelow } from "../../core/index.js";
import type { Weights } from "../../io/tensor.js";
import { MODEL_LIMITS } from "../common/refusals.js";
import { AUDIOCRAFT_NAMING, type Seanet, type Side } from "../common/seanet.js";
import { Selection } from "../common/selection.js";
import type { Branch, MimiCheckpoint } from "./network.js";

const PUBLISHED = { sampleRate: 24_000, headWidth: 64, window: 250, epsilon: 1e-5, rotaryBase: 10_000 };
const PUBLISHED_WIDTH = 512;
const BRANCHES = { semantic: "quantizer.rvq_first", acoustic: "quantizer.rvq_rest" };

const blockPrefix = (side: Side, block: number) => `${side}_transformer.transformer.layers.${block}`;
const FIRST_BLOCK = blockPrefix("encoder", 0);

export const isMoshi = (weights: Weights): boolean => weights.has(`${FIRST_BLOCK}.layer_scale_1.scale`);

export function readMoshi(path: string, weights: Weights): MimiCheckpoint {
  const keys = keysOf(weights);
  const sizes = new Selection(path, weights);
  const seanet = readSizes(sizes);
  const width = seanet.latentWidth;
  if (width % PUBLISHED.headWidth !== 0)
    throw sizes.disagreement(`has a width of ${width}, which is no whole number of heads of ${PUBLISHED.headWidth}`);
  const countCodebooks = (branch: Branch) => sizes.count("codebooks", (index) => keys.codebook(branch, index).sums);
  const [codebookSize, codeWidth] = sizes.sizesOf(keys.codebook("semantic", 0).sums);
  const blocks = sizes.count("blocks", (block) => `${blockPrefix("encoder", block)}.${keys.block.outputScale}`);
  const assumed = `${path} has no config, and is not of the published size. Its sample rate, head width and attention window are taken to be those of the published Mimi.`;
  return {
    path,
    weights,
    warnings: width === PUBLISHED_WIDTH ? [] : [assumed],
    seanet,
    heads: width / PUBLISHED.headWidth,
    innerWidth: sizes.sizesOf(`${FIRST_BLOCK}.${keys.block.expand}`)[0],
    codebooks: { semantic: countCodebooks("semantic"), acoustic: countCodebooks("acoustic") },
    codebookSize,
    codeWidth,
    padsWaveform: true,
    settings: { ...PUBLISHED, blocks, pairsNeighbours: true },
    keys,
  };
}

/** Versions of moshi spell some keys in different ways, and its loader takes them all. */
function keysOf(weights: Weights): MimiCheckpoint["keys"] {
  const spelling = (prefix: string, usual: string, ...others: string[]) =>
    others.find((leaf) => weights.has(`${prefix}.${leaf}`)) ?? usual;
  return {
    seanet: AUDIOCRAFT_NAMING,
    resample: { encoder: "downsample.conv.conv.conv.weight", decoder: "upsample.convtr.convtr.convtr.weight" },
    blockPrefix,
    block: {
      projections: {
        query_key_value: spelling(
          FIRST_BLOCK,
          "self_attn.in_proj_weight",
          "self_attn.in_projs.0.weight",
          "self_attn.in_proj.weight",
        ),
      },
      norms: { attention_norm: "norm1", feed_forward_norm: "norm2" },
      output: spelling(FIRST_BLOCK, "self_attn.out_proj.weight", "self_attn.out_projs.0.weight"),
      outputScale: "layer_scale_1.scale",
      expand: "linear1.weight",
      contract: "linear2.weight",
      contractScale: "layer_scale_2.scale",
    },
    branch: BRANCHES,
    codebook(branch, index) {
      const key = `${BRANCHES[branch]}.vq.layers.${index}._codebook`;
      return {
        sums: `${key}.${spelling(key, "embedding_sum", "embed_sum", "embed_avg")}`,
        counts: `${key}.${spelling(key, "cluster_usage", "cluster_size")}`,
      };
    },
  };
}

function readSizes(sizes: Selection): Seanet {
  // A stage has three places in the list of layers: its residual unit, an ELU and its strided convolution.
  const conv = (place: number | string) => `encoder.model.${place}.conv.conv`;
  const stages = Math.max(
    1,
    sizes.count("stages", (stage) => `${conv(3 * stage + 3)}.bias`, MODEL_LIMITS.stages),
  );
  const strides = indicesBelow(stages).map((stage) =>
    Math.ceil((sizes.sizesOfNormed(conv(3 * stage + 3))[2] ?? 1) / 2),
  );
  const [filters, , kernel = 1] = sizes.sizesOfNormed(conv(0));
  const [narrow, , unitKernel = 1] = sizes.sizesOfNormed(conv("1.block.1"));
  const [latentWidth, , lastKernel = 1] = sizes.sizesOfNormed(conv(3 * stages + 2));
  return {
    ...{
      latentWidth,
      filters,
      kernel,
      lastKernel,
      unitKernel,
      ratios: strides.toReversed(),
      compress: filters / narrow,
    },
    ...{
      units: 1,
      dilationBase: 2,
      convShortcut: false,
      lstmLayers: 0,
      causal: true,
      padding: "constant",
      trimRight: 1,
    },
  };
}
