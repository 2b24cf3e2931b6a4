import { productOf, quote } from "../../core/index.js";
import type { Config } from "../../io/config.js";
import type { HuggingFaceModel } from "../common/huggingface.js";
import { MODEL_LIMITS } from "../common/refusals.js";
import { readSeanet, TRANSFORMERS_NAMING } from "../common/seanet.js";
import { type EncodecCheckpoint, unsupportedCodec } from "./network.js";

const NAMING: EncodecCheckpoint["naming"] = {
  ...TRANSFORMERS_NAMING,
  codebook: (index) => `quantizer.layers.${index}.codebook.embed`,
};

const DEFAULTS = {
  latentWidth: 128,
  filters: 32,
  ratios: [8, 5, 4, 2],
  lastKernel: 7,
  convShortcut: true,
  padding: "reflect",
};

export async function readEncodecFolder(model: HuggingFaceModel): Promise<EncodecCheckpoint> {
  const { config, path } = model;
  refuseVariants(config);
  const lstmLayers = config.integer("num_lstm_layers", 2, { max: MODEL_LIMITS.repeats });
  const network = { ...readSeanet(config, DEFAULTS), lstmLayers };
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
