import { quote } from "../../core/index.js";
import type { Activation } from "../../engine/spec.js";
import type { Config } from "../../io/config.js";
import { member, membersOf } from "../../io/pickle/python.js";
import { invalid } from "../../io/problems.js";
import { under } from "../../io/tensor.js";
import { stateDict } from "../../io/torch/tensors.js";
import { ConfigTree } from "../common/omegaconf.js";
import { MODEL_LIMITS, unsupportedEncoder } from "../common/refusals.js";
import { parseConvLayers } from "./conv-layers.js";
import type { Architecture, Naming, Wav2vec2Checkpoint } from "./network.js";

const NAMING: Naming = {
  conv: (index) => `feature_extractor.conv_layers.${index}.0`,
  convNorm: (index, kind) => `feature_extractor.conv_layers.${index}.${kind === "layer" ? "2.1" : "2"}`,
  featureNorm: "layer_norm",
  projection: "post_extract_proj",
  positionConv: (stage, style) =>
    `encoder.pos_conv.${{ weightNorm: "0", batchNorm: "1", stacked: `${stage}.0` }[style]}`,
  positionBatchNorm: "encoder.pos_conv.0",
  attention: "self_attn",
  attentionNorm: "self_attn_layer_norm",
  expand: "fc1",
  contract: "fc2",
  gate: "grep_linear",
  gateScale: "grep_a",
  relativeBias: "relative_attention_bias",
};

const PRETRAINED_TYPES = new Set(["wav2vec2", "hubert", "data2vec_audio"]);
/** Where each kind of fine-tuned model keeps its encoder. */
const FINE_TUNED_PREFIXES = new Map([
  ["wav2vec_ctc", "w2v_encoder.w2v_model."],
  ["hubert_ctc", "w2v_encoder.w2v_model."],
  ["wav2vec_seq2seq", "encoder.w2v_model."],
  ["hubert_seq2seq", "encoder.w2v_model."],
]);
const OTHER_NETWORKS = new Map([
  ["wav2vec", "wav2vec version 1"],
  ["data2vec_multi", "data2vec 2.0 (data2vec_multi)"],
]);
const ACTIVATIONS = new Map<string, Activation>([
  ["gelu", "gelu"],
  ["gelu_accurate", "gelu_tanh"],
  ["gelu_fast", "gelu_tanh"],
  ["relu", "relu"],
]);
const DEFAULT_CONV_LAYERS = "[(512,10,5)] + [(512,3,2)] * 4 + [(512,2,2)] * 2";

/** One training run's settings. A flat config is its own model and task section. */
interface Run {
  tree: ConfigTree;
  modelKeys: string[];
  type: string;
  model: Config;
  task: Config;
}

/** The config of a fairseq checkpoint, or of one of Microsoft's WavLM files, which descend from it. */
export function fairseqConfigOf(root: unknown): unknown {
  // As in fairseq, `args` wins where both are set.
  return [member(root, "args"), member(root, "cfg")].find(membersOf);
}

export function readFairseq(path: string, root: unknown): Wav2vec2Checkpoint {
  const outer = readRun(path, fairseqConfigOf(root));
  const prefix = FINE_TUNED_PREFIXES.get(outer.type);
  const pretraining = prefix ? readPretraining(outer) : outer;
  const isWavLM = pretraining.type === "" && pretraining.model.has("relative_position_embedding");
  if (!isWavLM && !PRETRAINED_TYPES.has(pretraining.type)) {
    const { type } = pretraining;
    const other = type ? `a fairseq ${quote(type)} model` : "a model of no stated type";
    throw unsupportedEncoder(path, OTHER_NETWORKS.get(type) ?? other);
  }
  refuseVariants(pretraining.model);

  const architecture: Architecture = {
    // The fine-tuning run's values win over the pretraining run's, since the weights were last trained with them.
    sampleRate: outer.task.integer("sample_rate", pretraining.task.integer("sample_rate", 16000)),
    normalize: outer.task.boolean("normalize", pretraining.task.boolean("normalize", false)),
    normalizeEps: 1e-5,
    ...readNetwork(pretraining),
  };
  const weights = () => under(prefix ?? "", stateDict(path, member(root, "model")));
  return { path, architecture, naming: NAMING, weights, warnings: [] };
}

function readRun(path: string, config: unknown): Run {
  const tree = new ConfigTree(path, config);
  const isNested = tree.isSection("model");
  const modelKeys = isNested ? ["model"] : [];
  const model = tree.section(...modelKeys);
  const type = model.text(model.has("_name") ? "_name" : "arch", "");
  return { tree, modelKeys, type, model, task: isNested ? tree.section("task") : model };
}

function readPretraining({ tree, modelKeys, model }: Run): Run {
  if (tree.isSection(...modelKeys, "w2v_args")) return readRun(tree.path, tree.get(...modelKeys, "w2v_args"));
  const named = quote(model.text("w2v_path", ""));
  const problem = `is fine-tuned and leaves its architecture to another file (w2v_path ${named}), and a path in a checkpoint is never opened`;
  const cure = "Copy that file's config into w2v_args and save it again, or use the model's Hugging Face version";
  throw invalid(tree.path, problem, cure);
}

function refuseVariants(model: Config): void {
  const refuse = (what: string) => unsupportedEncoder(model.path, what);
  const layerType = model.text("layer_type", "transformer");
  if (layerType === "trf_adp") throw refuse("blocks with adapters (layer_type trf_adp)");
  if (layerType !== "transformer") throw refuse(`blocks of layer_type ${quote(layerType)}`);
  if (model.boolean("quantize_input", false)) throw refuse("a model that quantizes its input (quantize_input)");
  if (model.has("input_patch_size")) throw refuse("a BEATs model");
  if (model.boolean("relative_position_embedding", false) && !model.boolean("gru_rel_pos", false)) {
    throw refuse("a relative position bias without WavLM's gate (gru_rel_pos)");
  }
}

function readNetwork({ model, type }: Run): Omit<Architecture, "sampleRate" | "normalize" | "normalizeEps"> {
  const convLayers = parseConvLayers(model.path, model.text("conv_feature_layers", DEFAULT_CONV_LAYERS));
  const width = model.integer("encoder_embed_dim", 768);
  const mode = model.text("extractor_mode", "default");
  if (mode !== "default" && mode !== "layer_norm")
    throw unsupportedEncoder(model.path, `extractor_mode ${quote(mode)}`);
  const activationName = model.text("activation_fn", "gelu");
  const activation = ACTIVATIONS.get(activationName);
  if (!activation) throw unsupportedEncoder(model.path, `the activation ${quote(activationName)}`);

  return {
    // Microsoft's WavLM files state no type.
    lineage: type.replace("_audio", "") || "wavlm",
    convLayers,
    convBias: model.boolean("conv_bias", false),
    convNorm: mode === "layer_norm" ? "layer" : "group",
    // data2vec inherits this field and ignores it.
    cropMultiple: type === "wav2vec2" ? model.integer("crop_seq_to_multiple", 1) : 1,
    featureNorm: true,
    projection: type === "data2vec_audio" || convLayers.at(-1)?.channels !== width,
    position: readPosition(model),
    blocks: model.integer("encoder_layers", 12, { max: MODEL_LIMITS.repeats }),
    width,
    feedForwardWidth: model.integer("encoder_ffn_embed_dim", 3072),
    heads: model.integer("encoder_attention_heads", 12),
    preNorm: model.boolean("layer_norm_first", false),
    activation,
    normEps: 1e-5,
    relativeBias: model.boolean("relative_position_embedding", false)
      ? { buckets: model.integer("num_buckets", 320), maxDistance: model.integer("max_distance", 1280) }
      : undefined,
  };
}

function readPosition(model: Config): Architecture["position"] {
  const stages = model.integer("pos_conv_depth", 1, { max: MODEL_LIMITS.repeats });
  const kernel = model.integer("conv_pos", 128);
  const groups = model.integer("conv_pos_groups", 16);
  if (stages > 1) return { style: "stacked", stages, kernel: Math.max(3, Math.floor(kernel / stages)), groups };
  return { style: model.boolean("conv_pos_batch_norm", false) ? "batchNorm" : "weightNorm", stages, kernel, groups };
}
