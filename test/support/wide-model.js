import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { folderOf } from "./checkpoints.js";

export const WIDTH = 256;
export const BLOCKS = 6;

/** Uniform noise from -1 to 1, the same on every machine. */
export function noiseFrom(seed) {
  let state = seed;
  return () => {
    state = (Math.imul(state, 1_664_525) + 1_013_904_223) | 0;
    return state / 2 ** 31;
  };
}

/**
 * A wav2vec 2.0 with random weights, as a Hugging Face folder. The golden models are too narrow for 8 bits.
 * @param sharpness - Multiplies the queries. If it is large, attention magnifies every rounding.
 */
export function wideModel({ sharpness = 2, hidden = 4 * WIDTH, channels = 16 } = {}) {
  const [noise, tensors] = [noiseFrom(1), new Map()];
  const add = (name, shape, value) =>
    tensors.set(name, { shape, values: Float32Array.from({ length: shape.reduce((a, b) => a * b) }, value) });
  const layer = (name, [outputs, ...inputs], gain = 1) => {
    const scale = gain * Math.sqrt(3 / inputs.reduce((a, b) => a * b));
    add(`${name}.weight`, [outputs, ...inputs], () => scale * noise());
    add(`${name}.bias`, [outputs], () => 0.1 * noise());
  };
  const norm = (name, width) => {
    add(`${name}.weight`, [width], () => 1);
    add(`${name}.bias`, [width], () => 0);
  };
  const convs = { conv_dim: [channels, channels, channels], conv_kernel: [10, 8, 8], conv_stride: [5, 8, 8] };
  for (const [index, kernel] of convs.conv_kernel.entries()) {
    layer(`feature_extractor.conv_layers.${index}.conv`, [channels, index === 0 ? 1 : channels, kernel]);
    norm(`feature_extractor.conv_layers.${index}.layer_norm`, channels);
  }
  norm("feature_projection.layer_norm", channels);
  layer("feature_projection.projection", [WIDTH, channels]);
  layer("encoder.pos_conv_embed.conv", [WIDTH, WIDTH / 16, 4]);
  tensors.set("encoder.pos_conv_embed.conv.weight_v", tensors.get("encoder.pos_conv_embed.conv.weight"));
  tensors.delete("encoder.pos_conv_embed.conv.weight");
  add("encoder.pos_conv_embed.conv.weight_g", [1, 1, 4], () => 4);
  norm("encoder.layer_norm", WIDTH);
  for (let block = 0; block < BLOCKS; block++) {
    const at = `encoder.layers.${block}`;
    layer(`${at}.attention.q_proj`, [WIDTH, WIDTH], sharpness);
    for (const name of ["k", "v", "out"]) layer(`${at}.attention.${name}_proj`, [WIDTH, WIDTH]);
    layer(`${at}.feed_forward.intermediate_dense`, [hidden, WIDTH]);
    layer(`${at}.feed_forward.output_dense`, [WIDTH, hidden]);
    for (const name of ["layer_norm", "final_layer_norm"]) norm(`${at}.${name}`, WIDTH);
  }
  const folder = folderOf(tensors, {
    ...{ model_type: "wav2vec2", ...convs, conv_bias: true, feat_extract_norm: "layer", do_stable_layer_norm: false },
    ...{ hidden_size: WIDTH, intermediate_size: hidden, num_hidden_layers: BLOCKS, num_attention_heads: 4 },
    ...{ num_conv_pos_embeddings: 4, num_conv_pos_embedding_groups: 16 },
  });
  writeFileSync(
    join(folder, "preprocessor_config.json"),
    JSON.stringify({ do_normalize: true, sampling_rate: 16_000 }),
  );
  return folder;
}
