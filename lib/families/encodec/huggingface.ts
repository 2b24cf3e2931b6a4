import { productOf, quote } from "../../core/index.js";
import type { Config } from "../../io/config.js";
import type { HuggingFaceModel } from "../common/huggingface.js";
import { MODEL_LIMITS } from "../common/refusals.js";
import { type EncodecCheckpoint, type Seanet, unsupportedCodec } from "./network.js";

const NAMING: EncodecCheckpoint["naming"] = {
  layers: "layers",
  conv: "conv",
  transposedConv: "conv",
  codebook: (index) => `quantizer.layers.${index}.codebook.embed`,
};

export async function readEncodecFolder(model: HuggingFaceModel): Promise<EncodecCheckpoint> {
  const { config, path } = model;
  refuseVariants(config);
  const network = readNetwork(config);
  const sampleRate = config.integer("sampling_rate", 24000);
  const codebookSize = config.integer("codebook_size", 1024);
  const weights = await model.weights(NAMING.codebook(0));
  let codebooks = 1;
  while (codebooks < MODEL_LIMITS.repeats && weights.has(NAMING.codebook(codebooks))) codebooks++;

  const [kilobits = 0] = config.ratios("target_bandwidths", [1.5], MODEL_LIMITS.repeats);
  const frameRate = Math.ceil(sampleRate / productOf(network.ratios));
  const affordable = Math.floor((1000 * kilobits) / (Math.log2(codebookSize) * frameRate));
  const defaultCodebooks = Math.min(codebooks, Math.max(1, affordable));
  return {
    path,
    sampleRate,
    network: () => network,
    codebookSize,
    codebooks,
    defaultCodebooks,
    weights,
    naming: NAMING,
  };
}

function refuseVariants(config: Config): void {
  const channels = config.integer("audio_channels", 1);
  const norm = config.text("norm_type", "weight_norm");
  const variants = [
    channels !== 1 && `${channels} channels (audio_channels)`,
    norm !== "weight_norm" && `the norm ${quote(norm)}`,
    config.boolean("normalize", false) && "a rescaled input (normalize)",
    config.has("chunk_length_s") && "overlapping chunks (chunk_length_s)",
  ].filter(Boolean);
  if (variants.length > 0) throw unsupportedCodec(config, variants.join(" and "));
}

function readNetwork(config: Config): Seanet {
  return {
    latentWidth: config.integer("hidden_size", 128),
    filters: config.integer("num_filters", 32),
    ratios: config.integers("upsampling_ratios", [8, 5, 4, 2], MODEL_LIMITS.stages),
    units: config.integer("num_residual_layers", 1, { max: MODEL_LIMITS.stages }),
    dilationBase: config.integer("dilation_growth_rate", 2),
    compress: config.integer("compress", 2),
    kernel: config.integer("kernel_size", 7),
    lastKernel: config.integer("last_kernel_size", 7),
    unitKernel: config.integer("residual_kernel_size", 3),
    convShortcut: config.boolean("use_conv_shortcut", true),
    lstmLayers: config.integer("num_lstm_layers", 2, { max: MODEL_LIMITS.repeats }),
    causal: config.boolean("use_causal_conv", true),
    padding: config.text("pad_mode", "reflect"),
    trimRight: config.fraction("trim_right_ratio", 1),
  };
}
