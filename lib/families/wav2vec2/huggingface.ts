import { quote } from "../../core/index.js";
import type { Config } from "../../io/config.js";
import { invalid } from "../../io/problems.js";
import { type HuggingFaceModel, readActivation } from "../common/huggingface.js";
import { MODEL_LIMITS, unsupportedEncoder } from "../common/refusals.js";
import type { ConvLayer } from "./conv-layers.js";
import type { Architecture, Naming, Wav2vec2Checkpoint } from "./network.js";

const NAMING: Naming = {
  conv: (index) => `feature_extractor.conv_layers.${index}.conv`,
  convNorm: (index) => `feature_extractor.conv_layers.${index}.layer_norm`,
  featureNorm: "feature_projection.layer_norm",
  projection: "feature_projection.projection",
  positionConv: (stage, style) => `encoder.pos_conv_embed.${style === "stacked" ? `layers.${stage}.` : ""}conv`,
  positionBatchNorm: "encoder.pos_conv_embed.batch_norm",
  attention: "attention",
  attentionNorm: "layer_norm",
  expand: "feed_forward.intermediate_dense",
  contract: "feed_forward.output_dense",
  gate: "gru_rel_pos_linear",
  gateScale: "gru_rel_pos_const",
  relativeBias: "rel_attn_embed",
};

type Input = Pick<Architecture, "sampleRate" | "normalize" | "normalizeEps">;
type Network = Omit<Architecture, keyof Input>;

export async function readWav2vec2Folder(model: HuggingFaceModel): Promise<Wav2vec2Checkpoint> {
  const network = readNetwork(model.config);
  const warnings: string[] = [];
  const input = await readInput(model, network, warnings);
  const weights = () => model.weights(`${NAMING.conv(0)}.weight`);
  return { path: model.path, architecture: { ...input, ...network }, naming: NAMING, weights, warnings };
}

async function readInput(model: HuggingFaceModel, { convNorm }: Network, warnings: string[]): Promise<Input> {
  const normalizeEps = 1e-7;
  const settings = await model.featureExtractor();
  if (settings) {
    const sampleRate = settings.integer("sampling_rate", 16000);
    return { sampleRate, normalize: settings.boolean("do_normalize", true), normalizeEps };
  }
  // In fairseq's recipes, the models with layer norms in the front end are those trained on normalised audio.
  const normalize = convNorm === "layer";
  warnings.push(
    `${model.folder} has no preprocessor_config.json. Assuming 16000 Hz and ${normalize ? "" : "no "}waveform normalisation, ` +
      `as fairseq trains ${convNorm}-norm models. To be sure, add that file with do_normalize and sampling_rate.`,
  );
  return { sampleRate: 16000, normalize, normalizeEps };
}

/** Each field counts only for the model types whose class reads it: converted configs carry others along. */
function readNetwork(config: Config): Network {
  const type = config.text("model_type");
  if (config.has("adapter_attn_dim")) throw unsupportedEncoder(config.path, "blocks with adapters (adapter_attn_dim)");
  if (config.boolean("add_adapter", false)) throw unsupportedEncoder(config.path, "an adapter (add_adapter)");
  if (readActivation(config, "feat_extract_activation") !== "gelu") {
    throw unsupportedEncoder(config.path, "a feat_extract_activation other than gelu");
  }
  const isData2vec = type === "data2vec-audio";
  const convNorm = isData2vec ? "layer" : config.text("feat_extract_norm", "group");
  if (convNorm !== "group" && convNorm !== "layer") {
    throw invalid(config.path, `sets feat_extract_norm to ${quote(convNorm)}`, 'It must be "group" or "layer"');
  }
  return {
    lineage: isData2vec ? "data2vec" : type,
    convLayers: readConvLayers(config),
    convBias: config.boolean("conv_bias", false),
    convNorm,
    cropMultiple: 1,
    featureNorm: type !== "hubert" || config.boolean("feat_proj_layer_norm", true),
    projection: true,
    position: readPosition(config, type),
    blocks: config.integer("num_hidden_layers", 12, { max: MODEL_LIMITS.repeats }),
    width: config.integer("hidden_size", 768),
    feedForwardWidth: config.integer("intermediate_size", 3072),
    heads: config.integer("num_attention_heads", 12),
    preNorm: !isData2vec && config.boolean("do_stable_layer_norm", false),
    activation: readActivation(config, "hidden_act"),
    normEps: config.epsilon("layer_norm_eps", 1e-5),
    relativeBias:
      type === "wavlm"
        ? { buckets: config.integer("num_buckets", 320), maxDistance: config.integer("max_bucket_distance", 800) }
        : undefined,
  };
}

function readConvLayers(config: Config): ConvLayer[] {
  const widths = config.integers("conv_dim", [512, 512, 512, 512, 512, 512, 512], MODEL_LIMITS.convLayers);
  const kernels = config.integers("conv_kernel", [10, 3, 3, 3, 3, 2, 2], MODEL_LIMITS.convLayers);
  const strides = config.integers("conv_stride", [5, 2, 2, 2, 2, 2, 2], MODEL_LIMITS.convLayers);
  return Array.from({ length: Math.max(widths.length, kernels.length, strides.length) }, (_, index) => {
    const [channels, kernel, stride] = [widths[index], kernels[index], strides[index]];
    if (channels && kernel && stride) return { channels, kernel, stride };
    const cure = "Each needs one value a layer";
    throw invalid(config.path, "has conv_dim, conv_kernel and conv_stride of unequal lengths", cure);
  });
}

function readPosition(config: Config, type: string): Architecture["position"] {
  const groups = config.integer("num_conv_pos_embedding_groups", 16);
  if (type === "data2vec-audio") {
    // Here this field counts the stages; for the other types it is the kernel.
    const stages = config.integer("num_conv_pos_embeddings", 5, { max: MODEL_LIMITS.repeats });
    return { style: "stacked", stages, kernel: config.integer("conv_pos_kernel_size", 19), groups };
  }
  const style = type === "hubert" && config.boolean("conv_pos_batch_norm", false) ? "batchNorm" : "weightNorm";
  return { style, stages: 1, kernel: config.integer("num_conv_pos_embeddings", 128), groups };
}
