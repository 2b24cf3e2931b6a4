// The network of w2v-BERT 2.0, which XCodec2 has inside it too.

import { indicesBelow, quote } from "../../core/index.js";
import type { ModelSpec } from "../../engine/spec.js";
import type { Config } from "../../io/config.js";
import { invalid } from "../../io/problems.js";
import { readActivation } from "./huggingface.js";
import { unsupportedEncoder } from "./refusals.js";
import type { Selection } from "./selection.js";

/** Two frames of 80 bands. */
const INPUT_WIDTH = 160;

interface Sizes {
  width: number;
  feedForwardWidth: number;
  heads: number;
  distances: number;
  kernel: number;
}

export interface Conformer {
  blocks: number;
  sizes: Sizes;
  settings: ModelSpec["settings"];
}

/**
 * Reads what a config says of the first `blocks` blocks.
 * @param fallback - The sizes that it leaves out. By default they are those of the published model.
 */
export function readConformer(
  config: Config,
  blocks: number,
  fallback = { width: 1024, feedForwardWidth: 4096, heads: 16 },
): Conformer {
  const positions = config.text("position_embeddings_type", "relative_key");
  if (positions !== "relative_key") throw unsupportedEncoder(config.path, `${quote(positions)} position embeddings`);
  const leftDistance = config.integer("left_max_position_embeddings", 64, { min: 0 });
  const sizes: Sizes = {
    width: config.integer("hidden_size", fallback.width),
    feedForwardWidth: config.integer("intermediate_size", fallback.feedForwardWidth),
    heads: config.integer("num_attention_heads", fallback.heads),
    distances: leftDistance + 1 + config.integer("right_max_position_embeddings", 8, { min: 0 }),
    kernel: config.integer("conv_depthwise_kernel_size", 31),
  };
  if (sizes.width % sizes.heads !== 0) {
    const cause = `has ${sizes.heads} heads, which do not divide its width of ${sizes.width}`;
    throw invalid(config.path, cause, "Check its config against the original");
  }
  const settings = {
    blocks,
    heads: sizes.heads,
    leftDistance,
    activation: readActivation(config, "hidden_act", "swish"),
    normEps: config.epsilon("layer_norm_eps", 1e-5),
  };
  return { blocks, sizes, settings };
}

/** Inside a larger model, `name` goes before our names and `key` before the checkpoint's keys. */
export function takeConformer(selection: Selection, { blocks, sizes }: Conformer, { name = "", key = "" } = {}): void {
  selection.takeLayer(`${name}feature_norm`, `${key}feature_projection.layer_norm`, [INPUT_WIDTH]);
  selection.takeLayer(`${name}projection`, `${key}feature_projection.projection`, [sizes.width, INPUT_WIDTH]);
  for (const block of indicesBelow(blocks)) {
    takeBlock(selection, `${name}blocks.${block}`, `${key}encoder.layers.${block}`, sizes);
  }
}

function takeBlock(selection: Selection, name: string, key: string, sizes: Sizes): void {
  const { width, feedForwardWidth } = sizes;
  for (const half of [1, 2]) {
    const part = `${name}.feed_forward${half}`;
    selection.takeLayer(`${part}.norm`, `${key}.ffn${half}_layer_norm`, [width]);
    selection.takeLayer(`${part}.expand`, `${key}.ffn${half}.intermediate_dense`, [feedForwardWidth, width]);
    selection.takeLayer(`${part}.contract`, `${key}.ffn${half}.output_dense`, [width, feedForwardWidth]);
  }
  selection.takeLayer(`${name}.attention_norm`, `${key}.self_attn_layer_norm`, [width]);
  for (const [part, suffix] of Object.entries({ query: "q", key: "k", value: "v", output: "out" })) {
    selection.takeLayer(`${name}.${part}`, `${key}.self_attn.linear_${suffix}`, [width, width]);
  }
  const headWidth = width / sizes.heads;
  selection.take(`${name}.distances`, `${key}.self_attn.distance_embedding.weight`, [sizes.distances, headWidth]);
  const conv = `${key}.conv_module`;
  selection.takeLayer(`${name}.conv.norm`, `${conv}.layer_norm`, [width]);
  selection.take(`${name}.conv.expand.weight`, `${conv}.pointwise_conv1.weight`, [2 * width, width, 1]);
  selection.take(`${name}.conv.depthwise.weight`, `${conv}.depthwise_conv.weight`, [width, 1, sizes.kernel]);
  selection.takeLayer(`${name}.conv.depthwise_norm`, `${conv}.depthwise_layer_norm`, [width]);
  selection.take(`${name}.conv.output.weight`, `${conv}.pointwise_conv2.weight`, [width, width, 1]);
  selection.takeLayer(`${name}.norm`, `${key}.final_layer_norm`, [width]);
}
