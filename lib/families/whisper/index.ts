import { quote } from "../../core/index.js";
import type { Activation, EncoderSpec, Layer } from "../../engine/spec.js";
import { Config } from "../../io/config.js";
import { member } from "../../io/pickle/python.js";
import { invalid } from "../../io/problems.js";
import { under, type Weights } from "../../io/tensor.js";
import { stateDict } from "../../io/torch/tensors.js";
import { matrixElements, withBlocks } from "../common/cost.js";
import { type HuggingFaceModel, readActivation } from "../common/huggingface.js";
import { chooseLayer } from "../common/layer.js";
import { MODEL_LIMITS, unsupportedEncoder } from "../common/refusals.js";
import { Selection } from "../common/selection.js";
import type { Family } from "../family.js";

interface Architecture {
  bands: number;
  positions: number;
  width: number;
  feedForwardWidth: number;
  heads: number;
  blocks: number;
  activation: Activation;
}

const OPENAI = {
  positions: "positional_embedding",
  outputNorm: "ln_post",
  blocks: "blocks",
  query: "attn.query",
  key: "attn.key",
  value: "attn.value",
  output: "attn.out",
  attentionNorm: "attn_ln",
  expand: "mlp.0",
  contract: "mlp.2",
  feedForwardNorm: "mlp_ln",
};

const HUGGING_FACE: typeof OPENAI = {
  positions: "embed_positions.weight",
  outputNorm: "layer_norm",
  blocks: "layers",
  query: "self_attn.q_proj",
  key: "self_attn.k_proj",
  value: "self_attn.v_proj",
  output: "self_attn.out_proj",
  attentionNorm: "self_attn_layer_norm",
  expand: "fc1",
  contract: "fc2",
  feedForwardNorm: "final_layer_norm",
};

const BANDS = { max: 128 };
const BLOCKS = { max: MODEL_LIMITS.repeats };

/** Whisper's decoder has no convolution, so this key marks the encoder. */
const FIRST_KEY = "conv1.weight";

export const whisper: Family<"encoder"> = {
  name: "whisper",
  role: "encoder",
  title: "Whisper",
  recognises: ({ root, model }) =>
    model?.type === "whisper" || member(member(root, "dims"), "n_audio_layer") !== undefined,
  read: ({ path, root, model }, { layer }) => (model ? readFolder(model, layer) : readOpenAi(path, root, layer)),
  cost(spec, samples) {
    const frames = Math.floor(samples / 320);
    const perFrame = 2 * matrixElements(spec, /^conv1/) + matrixElements(spec, /^conv2/);
    return withBlocks(spec, { multiplyAdds: frames * perFrame, frames });
  },
};

function readOpenAi(path: string, root: unknown, layer: Layer | undefined): Promise<EncoderSpec> {
  const dims = new Config(path, (field) => member(member(root, "dims"), field));
  const width = dims.integer("n_audio_state");
  const architecture: Architecture = {
    bands: dims.integer("n_mels", undefined, BANDS),
    positions: dims.integer("n_audio_ctx"),
    width,
    feedForwardWidth: 4 * width,
    heads: dims.integer("n_audio_head"),
    blocks: dims.integer("n_audio_layer", undefined, BLOCKS),
    activation: "gelu",
  };
  const weights = async () => under("encoder.", stateDict(path, member(root, "model_state_dict")));
  return whisperSpec(path, architecture, weights, OPENAI, layer);
}

async function readFolder(model: HuggingFaceModel, layer: Layer | undefined): Promise<EncoderSpec> {
  const { config } = model;
  const extractor = await model.featureExtractor();
  for (const [field, value] of Object.entries({ sampling_rate: 16000, hop_length: 160, n_fft: 400 })) {
    if (extractor && extractor.integer(field, value) !== value) {
      throw unsupportedEncoder(extractor.path, `a Whisper front end whose ${field} is not ${value}`);
    }
  }
  const architecture: Architecture = {
    bands: config.integer("num_mel_bins", 80, BANDS),
    positions: config.integer("max_source_positions", 1500),
    width: config.integer("d_model", 384),
    feedForwardWidth: config.integer("encoder_ffn_dim", 1536),
    heads: config.integer("encoder_attention_heads", 6),
    blocks: config.integer("encoder_layers", 4, BLOCKS),
    activation: readActivation(config, "activation_function"),
  };
  return whisperSpec(model.path, architecture, () => model.weights(FIRST_KEY), HUGGING_FACE, layer);
}

async function whisperSpec(
  path: string,
  net: Architecture,
  weights: () => Promise<Weights>,
  naming: typeof OPENAI,
  wanted: Layer | undefined,
): Promise<EncoderSpec> {
  const { width, heads, feedForwardWidth } = net;
  // The positions are sines and then cosines, of at least two rates.
  if (width % heads !== 0 || width % 2 !== 0 || width < 4) {
    throw invalid(path, `has ${heads} heads and a width of ${width}`, "Check its config against the original");
  }
  const { layer, blocks } = chooseLayer(path, wanted, net.blocks);
  const selection = new Selection(path, await weights());
  selection.takeLayer("conv1", "conv1", [width, net.bands, 3]);
  selection.takeLayer("conv2", "conv2", [width, width, 3]);
  selection.take("positions", naming.positions, [net.positions, width]);
  for (let block = 0; block < blocks; block++) {
    const [name, key] = [`blocks.${block}`, `${naming.blocks}.${block}`];
    for (const part of ["query", "key", "value", "output"] as const) {
      // A bias on the keys moves all of a query's scores alike, so one that a converter added changes nothing.
      selection.takeLayer(`${name}.${part}`, `${key}.${naming[part]}`, [width, width], { bias: part !== "key" });
    }
    selection.takeLayer(`${name}.attention_norm`, `${key}.${naming.attentionNorm}`, [width]);
    selection.takeLayer(`${name}.expand`, `${key}.${naming.expand}`, [feedForwardWidth, width]);
    selection.takeLayer(`${name}.contract`, `${key}.${naming.contract}`, [width, feedForwardWidth]);
    selection.takeLayer(`${name}.feed_forward_norm`, `${key}.${naming.feedForwardNorm}`, [width]);
  }
  if (layer === "final") selection.takeLayer("output_norm", naming.outputNorm, [width]);

  const isInRunningBlock = (key: string) => Number(/^(?:blocks|layers)\.(\d+)\./.exec(key)?.[1]) < blocks;
  const extra = selection.leftovers().find((key) => isInRunningBlock(key) && !key.endsWith(`${naming.key}.bias`));
  if (extra) throw unsupportedEncoder(path, `blocks with an adapter or another extra part (${quote(extra)})`);

  const settings = { heads, blocks, preNorm: true, activation: net.activation, normEps: 1e-5 };
  return { family: "whisper", settings, tensors: await selection.locate(), path, width, warnings: [], layer };
}
