import { quote } from "../../core/index.js";
import type { Config } from "../../io/config.js";
import { unsupported } from "../../io/problems.js";
import { requireCodebooks } from "../common/codec.js";
import type { HuggingFaceModel } from "../common/huggingface.js";
import { MODEL_LIMITS } from "../common/refusals.js";
import { readSeanet, type Seanet, TRANSFORMERS_NAMING } from "../common/seanet.js";
import type { MimiCheckpoint } from "./network.js";

const KEYS: MimiCheckpoint["keys"] = {
  seanet: TRANSFORMERS_NAMING,
  resample: { encoder: "downsample.conv.weight", decoder: "upsample.conv.weight" },
  blockPrefix: (side, block) => `${side}_transformer.layers.${block}`,
  block: {
    projections: { query: "self_attn.q_proj.weight", key: "self_attn.k_proj.weight", value: "self_attn.v_proj.weight" },
    norms: { attention_norm: "input_layernorm", feed_forward_norm: "post_attention_layernorm" },
    output: "self_attn.o_proj.weight",
    outputScale: "self_attn_layer_scale.scale",
    expand: "mlp.fc1.weight",
    contract: "mlp.fc2.weight",
    contractScale: "mlp_layer_scale.scale",
  },
  branch: {
    semantic: "quantizer.semantic_residual_vector_quantizer",
    acoustic: "quantizer.acoustic_residual_vector_quantizer",
  },
  codebook(branch, index) {
    const key = `${KEYS.branch[branch]}.layers.${index}.codebook`;
    return { sums: `${key}.embed_sum`, counts: `${key}.cluster_usage` };
  },
};

const DEFAULTS = {
  latentWidth: 512,
  filters: 64,
  ratios: [8, 6, 5, 4],
  lastKernel: 3,
  convShortcut: false,
  padding: "constant",
};
const MOST_WINDOW = 65_536;

export async function readMimiFolder(model: HuggingFaceModel, wanted: number | undefined): Promise<MimiCheckpoint> {
  const { config, path } = model;
  const seanet = readSeanet(config, DEFAULTS);
  const heads = config.integer("num_attention_heads", 8);
  const headWidth = config.integer("head_dim", Math.floor(seanet.latentWidth / heads));
  // Version 5 of transformers moved the rotary settings into a section of their own.
  const rotary = config.section(config.has("rope_parameters") ? "rope_parameters" : "rope_scaling");
  refuseVariants(config, seanet, headWidth, rotary.text("rope_type", rotary.text("type", "default")));
  const all = config.integer("num_quantizers", 32, { max: MODEL_LIMITS.repeats });
  const semantic = config.integer("num_semantic_quantizers", 1, { max: all });
  requireCodebooks(path, wanted, all);
  const described = {
    path,
    warnings: [],
    seanet,
    heads,
    innerWidth: config.integer("intermediate_size", 2048),
    codebooks: { semantic, acoustic: all - semantic },
    codebookSize: config.integer("codebook_size", 2048),
    codeWidth: config.integer("codebook_dim", 256),
    padsWaveform: false,
    settings: {
      sampleRate: config.integer("sampling_rate", 24_000),
      blocks: config.integer("num_hidden_layers", 8, { max: MODEL_LIMITS.repeats }),
      headWidth,
      window: config.integer("sliding_window", 250, { max: MOST_WINDOW }),
      epsilon: config.epsilon("norm_eps", 1e-5),
      rotaryBase: rotary.number("rope_theta", config.number("rope_theta", 10_000, 1), 1),
      pairsNeighbours: false,
    },
    keys: KEYS,
  };
  return { ...described, weights: await model.weights(KEYS.resample.encoder) };
}

function refuseVariants(config: Config, seanet: Seanet, headWidth: number, rotaryKind: string): void {
  const channels = config.integer("audio_channels", 1);
  const activation = config.text("hidden_act", "gelu");
  const variants = [
    channels !== 1 && `${channels} channels (audio_channels)`,
    !seanet.causal && "convolutions that are not causal (use_causal_conv)",
    seanet.padding !== "constant" && `${quote(seanet.padding)} padding (pad_mode)`,
    seanet.trimRight !== 1 && "a trim_right_ratio that is not 1",
    activation !== "gelu" && `the activation ${quote(activation)} (hidden_act)`,
    headWidth % 2 !== 0 && "heads of odd width (head_dim)",
    rotaryKind !== "default" && `${quote(rotaryKind)} rotary positions (rope_type)`,
    config.isNull("sliding_window") && "no attention window (sliding_window)",
  ].filter(Boolean);
  if (variants.length === 0) return;
  throw unsupported(config.path, `a Mimi with ${variants.join(" and ")}`, "Use one with the options of kyutai/mimi");
}
