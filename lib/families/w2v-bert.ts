import type { EncoderSpec, Layer } from "../engine/spec.js";
import type { Config } from "../io/config.js";
import { readConformer, takeConformer } from "./common/conformer.js";
import { withBlocks } from "./common/cost.js";
import type { HuggingFaceModel } from "./common/huggingface.js";
import { chooseLayer } from "./common/layer.js";
import { MODEL_LIMITS, unsupportedEncoder } from "./common/refusals.js";
import { Selection } from "./common/selection.js";
import type { Family } from "./family.js";

const FIRST_KEY = "encoder.layers.0.ffn1_layer_norm.weight";

const FRONT_END = { sampling_rate: 16000, num_mel_bins: 80, stride: 2 };

export const w2vBert: Family<"encoder"> = {
  name: "w2v-bert",
  role: "encoder",
  title: "w2v-BERT 2.0",
  recognises: ({ model }) => model?.type === "wav2vec2-bert",
  read: ({ model }, { layer }) => readFolder(model as HuggingFaceModel, layer),
  // 2,048 frames, as in MoonCast.
  maxChunk: 655_360,
  cost: (spec, samples) => withBlocks(spec, { multiplyAdds: 0, frames: Math.max(0, Math.floor((samples - 80) / 320)) }),
};

async function readFolder(model: HuggingFaceModel, wanted: Layer | undefined): Promise<EncoderSpec> {
  const { config, path } = model;
  const total = config.integer("num_hidden_layers", 24, { max: MODEL_LIMITS.repeats });
  const { layer, blocks } = chooseLayer(path, wanted, total);
  refuseVariants(config, await model.featureExtractor(), layer);
  const conformer = readConformer(config, blocks);
  const selection = new Selection(path, await model.weights(FIRST_KEY));
  takeConformer(selection, conformer);
  selection.refuseLeftoversInBlocks(blocks);
  const { settings, sizes } = conformer;
  const tensors = await selection.locate();
  return { family: "w2v-bert", settings, tensors, path, width: sizes.width, warnings: [], layer };
}

function refuseVariants(config: Config, extractor: Config | undefined, layer: Layer): void {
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
