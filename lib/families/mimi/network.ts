// Takes Mimi's tensors, whichever layout they lie in.

import { indicesBelow } from "../../core/index.js";
import type { ModelSpec } from "../../engine/spec.js";
import type { Weights } from "../../io/tensor.js";
import { requireCodebooks } from "../common/codec.js";
import { type Seanet, type SeanetNaming, type Side, takeSeanet } from "../common/seanet.js";
import { Selection } from "../common/selection.js";
import type { Codec } from "../family.js";

export type Branch = "semantic" | "acoustic";

/** The keys of one transformer block, from its prefix on. */
interface BlockKeys {
  /** Either one matrix for the queries, keys and values, or one for each. */
  projections: { query_key_value: string } | { query: string; key: string; value: string };
  norms: { attention_norm: string; feed_forward_norm: string };
  output: string;
  outputScale: string;
  expand: string;
  contract: string;
  contractScale: string;
}

export interface MimiCheckpoint {
  path: string;
  weights: Weights;
  warnings: string[];
  seanet: Seanet;
  heads: number;
  innerWidth: number;
  codebooks: Record<Branch, number>;
  codebookSize: number;
  codeWidth: number;
  /** Whether the last frame is filled with zeros before the network, and not by each convolution on its own. */
  padsWaveform: boolean;
  settings: {
    sampleRate: number;
    blocks: number;
    headWidth: number;
    /** How many steps attention sees, with the step itself. */
    window: number;
    epsilon: number;
    rotaryBase: number;
    /** Whether rotary positions pair channels 2i and 2i + 1, and not the two halves of a head. */
    pairsNeighbours: boolean;
  };
  keys: {
    seanet: SeanetNaming;
    resample: Record<Side, string>;
    blockPrefix(side: Side, block: number): string;
    block: BlockKeys;
    branch: Record<Branch, string>;
    codebook(branch: Branch, index: number): { sums: string; counts: string };
  };
}

export async function mimiSpec(checkpoint: MimiCheckpoint, wanted: number | undefined): Promise<Codec> {
  const { path, weights, codebookSize, warnings } = checkpoint;
  const available = checkpoint.codebooks.semantic + checkpoint.codebooks.acoustic;
  requireCodebooks(path, wanted, available);
  const codebooks = wanted ?? available;
  const width = checkpoint.seanet.latentWidth;
  const selection = new Selection(path, weights);
  takeQuantizer(selection, checkpoint, codebooks);
  return {
    encoder: { ...(await sideSpec(checkpoint, "encoder", 0)), width, warnings, layer: "final" },
    quantizer: { family: "mimi", settings: {}, tensors: await selection.locate(), path, width, warnings: [] },
    codebooks,
    readDecoder: async () => ({
      ...(await sideSpec(checkpoint, "decoder", available)),
      codebooks: available,
      codebookSize,
    }),
  };
}

async function sideSpec(checkpoint: MimiCheckpoint, side: Side, codebooks: number): Promise<ModelSpec> {
  const { path, weights, seanet, keys, padsWaveform } = checkpoint;
  const selection = new Selection(path, weights);
  const { strides, dilations } = takeSeanet(selection, keys.seanet, side, seanet);
  for (const block of indicesBelow(checkpoint.settings.blocks)) takeBlock(selection, checkpoint, side, block);
  const width = seanet.latentWidth;
  const resample = side === "encoder" ? "downsample" : "upsample";
  selection.take(`${resample}.weight`, keys.resample[side], [width, side === "encoder" ? width : 1, 4]);
  selection.refuseLeftovers(new RegExp(`^(${side}_transformer|${resample})\\.`));
  takeQuantizer(selection, checkpoint, codebooks);

  const ownSettings: ModelSpec["settings"] = side === "encoder" ? { padsWaveform } : { trimRight: 1 };
  const settings = { ...checkpoint.settings, strides, dilations, causal: true, padding: "constant", ...ownSettings };
  return { family: "mimi", settings, tensors: await selection.locate(), path, warnings: [] };
}

function takeBlock(selection: Selection, checkpoint: MimiCheckpoint, side: Side, index: number): void {
  const { keys, innerWidth } = checkpoint;
  const [width, attentionWidth] = [checkpoint.seanet.latentWidth, checkpoint.heads * checkpoint.settings.headWidth];
  const [name, prefix] = [`blocks.${index}`, keys.blockPrefix(side, index)];
  const take = (leaf: string, key: string, shape: number[]) =>
    selection.take(`${name}.${leaf}`, `${prefix}.${key}`, shape);
  const projections = Object.entries(keys.block.projections);
  for (const [leaf, key] of projections)
    take(`${leaf}.weight`, key, [(3 * attentionWidth) / projections.length, width]);
  for (const [leaf, key] of Object.entries(keys.block.norms))
    selection.takeLayer(`${name}.${leaf}`, `${prefix}.${key}`, [width]);
  take("output.weight", keys.block.output, [width, attentionWidth]);
  take("output.scale", keys.block.outputScale, [width]);
  take("expand.weight", keys.block.expand, [innerWidth, width]);
  take("contract.weight", keys.block.contract, [width, innerWidth]);
  take("contract.scale", keys.block.contractScale, [width]);
}

/** Takes the first `count` codebooks, of which the semantic ones come first. */
function takeQuantizer(selection: Selection, checkpoint: MimiCheckpoint, count: number): void {
  const { keys, codebookSize, codeWidth } = checkpoint;
  const width = checkpoint.seanet.latentWidth;
  const semantic = Math.min(count, checkpoint.codebooks.semantic);
  for (const [branch, own] of [
    ["semantic", semantic],
    ["acoustic", count - semantic],
  ] as const) {
    const [narrow, widen] = [`${keys.branch[branch]}.input_proj.weight`, `${keys.branch[branch]}.output_proj.weight`];
    if (own > 0 && (codeWidth !== width || selection.weights.has(narrow))) {
      selection.take(`${branch}.narrow.weight`, narrow, [codeWidth, width, 1]);
      selection.take(`${branch}.widen.weight`, widen, [width, codeWidth, 1]);
    }
    for (const index of indicesBelow(own)) {
      const { sums, counts } = keys.codebook(branch, index);
      selection.take(`${branch}.codebooks.${index}.sums`, sums, [codebookSize, codeWidth]);
      selection.take(`${branch}.codebooks.${index}.counts`, counts, [codebookSize]);
    }
  }
  selection.refuseLeftovers(/^quantizer\..*\.bias$/);
}
