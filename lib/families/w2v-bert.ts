import { quote } from "../core/index.js";
import type { EncoderSpec, Layer } from "../engine/spec.js";
import type { Config } from "../io/config.js";
import { invalid } from "../io/problems.js";
import { withBlocks } from "./common/cost.js";
import { type HuggingFaceModel, readActivation } from "./common/huggingface.js";
import { chooseLayer } from "./common/layer.js";
import { MODEL_LIMITS, unsupportedEncoder } from "./common/refusals.js";
import { Selection } from "./common/selection.js";
import { type Family, NO_INT8 } from "./family.js";

const FIRST_KEY = "encoder.layers.0.ffn1_layer_norm.weight";

/** Two frames of 80 bands. */
const INPUT_WIDTH = 160;
const FRONT_END = { sampling_rate: 16000, num_mel_bins: 80, stride: 2 };

interface Sizes {
  width: number;
  feedForwardWidth: number;
  heads: number;
  distances: number;
  kernel: number;
}

export const w2vBert: Family<"encoder"> = {
  name: "w2v-bert",
  role: "encoder",
  title: "w2v-BERT 2.0",
  recognises: ({ model }) => model?.type === "wav2vec2-bert",
  read: ({ model }, { layer }) => readFolder(model as HuggingFaceModel, layer),
  precisions: NO_INT8,
  // 2,048 frames, as in MoonCast.
  maxChunk: 655_360,
  cost: (spec, samples) => withBlocks(spec, { multiplyAdds: 0, frames: Math.max(0, Math.floor((samples - 80) / 320)) }),
};

async function readFolder(model: HuggingFaceModel, wanted: Layer | undefined): Promise<EncoderSpec> {
  const { config, path } = model;
  const total = config.integer("num_hidden_layers", 24, { max: MODEL_LIMITS.repeats });
  const { layer, blocks } = chooseLayer(path, wanted, total);
  refuseVariants(config, await model.featureExtractor(), layer);
  const leftDistance = config.integer("left_max_position_embeddings", 64, { min: 0 });
  const sizes: Sizes = {
    width: config.integer("hidden_size", 1024),
    feedForwardWidth: config.integer("intermediate_size", 4096),
    heads: config.integer("num_attention_heads", 16),
    distances: leftDistance + 1 + config.integer("right_max_position_embeddings", 8, { min: 0 }),
    kernel: config.integer("conv_depthwise_kernel_size", 31),
  };
  if (sizes.width % sizes.heads !== 0) {
    const cause = `has ${sizes.heads} heads, which do not divide its width of ${sizes.width}`;
    throw invalid(path, cause, "Check its config against the original");
  }

  const selection = new Selection(path, await model.weights(FIRST_KEY));
  selection.takeLayer("feature_norm", "feature_projection.layer_norm", [INPUT_WIDTH]);
  selection.takeLayer("projection", "feature_projection.projection", [sizes.width, INPUT_WIDTH]);
  for (let block = 0; block < blocks; block++)
    takeBlock(selection, `blocks.${block}`, `encoder.layers.${block}`, sizes);
  selection.refuseLeftoversInBlocks(blocks);

  const settings = {
    blocks,
    heads: sizes.heads,
    leftDistance,
    activation: readActivation(config, "hidden_act", "swish"),
    normEps: config.epsilon("layer_norm_eps", 1e-5),
  };
  const tensors = await selection.locate();
  return { family: "w2v-bert", settings, tensors, path, width: sizes.width, warnings: [], layer };
}

function refuseVariants(config: Config, extractor: Config | undefined, layer: Layer): void {
  const positions = config.text("position_embeddings_type", "relative_key");
  if (positions !== "relative_key") throw unsupportedEncoder(config.path, `${quote(positions)} position embeddings`);
  // These parts follow the last block, so the numbered layers of a fine-tuned model are unaffected.
  for (const field of layer === "final" ? ["add_adapter", "use_intermediate_ffn_before_adapter"] : []) {
    if (config.boolean(field, false))
      throw unsupportedEncoder(config.path, `a final output with an adapter (${field})`);
  }
  for (const [field, value] of Object.entries(FRONT_END)) {
    if (extractor && extractor.integer(field, value) !== value) {
      throw unsupportedEncoder(extractor.path, `a w2v-BERT front end whose ${field} is not ${value}`);
    }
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
