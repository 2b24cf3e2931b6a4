// The Descript Audio Codec (Kumar and others, 2023), from Descript's .pth, a transformers folder or Parler's folder.

import type { ModelSpec } from "../engine/spec.js";
import { Config } from "../io/config.js";
import { member } from "../io/pickle/python.js";
import { stateDict } from "../io/torch/tensors.js";
import { codebookKey, projectedSizes, requireCodebooks, takeProjectedStages } from "./common/codec.js";
import { stagedCost } from "./common/cost.js";
import { MODEL_LIMITS } from "./common/refusals.js";
import { Selection } from "./common/selection.js";
import { type NetworkKeys, numberedStages, type Side, SnakeNetwork, transformersKeys } from "./common/snake-network.js";
import { type Checkpoint, CODEC_PRECISIONS, type Codec, type Family, type Wanted } from "./family.js";

function descriptKeys(side: Side): NetworkKeys {
  const module = (index: number) => `${side}.${side === "encoder" ? "block" : "model"}.${index}`;
  return {
    input: module(0),
    ...numberedStages(side, (stage) => module(stage + 1)),
    output: (stages) => [module(stages + 1), module(stages + 2)],
  };
}

/** The fields in which the three configs may state each side's strides. */
const STRIDE_FIELDS = {
  encoder: ["encoder_rates", "downsampling_ratios"],
  decoder: ["decoder_rates", "upsampling_ratios"],
};

export const dac: Family<"codec"> = {
  name: "dac",
  role: "codec",
  title: "DAC",
  recognises: ({ root, model }) =>
    model
      ? ["dac", "dac_on_the_hub"].includes(model.type)
      : member(member(root, "state_dict"), codebookKey(0)) !== undefined && member(root, "metadata") !== undefined,
  read,
  precisions: CODEC_PRECISIONS,
  cost: stagedCost,
};

async function read({ path, root, model }: Checkpoint, wanted: Wanted): Promise<Codec> {
  const config =
    model?.config ?? new Config(path, (field) => member(member(member(root, "metadata"), "kwargs"), field));
  const stated = config.integer("n_codebooks", config.integer("num_codebooks", 0, { min: 0 }), {
    min: 0,
    max: MODEL_LIMITS.repeats,
  });
  if (stated > 0) requireCodebooks(path, wanted.codebooks, stated);
  const weights = model ? await model.weights(codebookKey(0)) : stateDict(path, member(root, "state_dict"));
  const isTransformers = weights.has("encoder.conv1.bias");
  const sampleRate = config.integer(model ? "sampling_rate" : "sample_rate", isTransformers ? 16_000 : 44_100);

  const quantizing = new Selection(path, weights);
  const { codebooks: available, codebookSize, width } = projectedSizes(quantizing);
  if (stated > 0 && stated !== available)
    throw quantizing.disagreement(`has ${available} codebooks where its config says ${stated}`);
  requireCodebooks(path, wanted.codebooks, available);
  const codebooks = wanted.codebooks ?? available;
  const part = async (selection: Selection, settings: ModelSpec["settings"]): Promise<ModelSpec> => ({
    ...{ family: "dac", settings, path, width, warnings: [] },
    tensors: await selection.locate(),
  });
  const readSide = (side: Side) => {
    const selection = new Selection(path, weights);
    const [inputWidth, outputWidth] = side === "encoder" ? [1, width] : [width, 1];
    const network = new SnakeNetwork(selection, side, { title: "DAC" }, inputWidth);
    network.takeAll(isTransformers ? transformersKeys(side) : descriptKeys(side), outputWidth);
    network.checkStrides(config, ...STRIDE_FIELDS[side]);
    if (side === "decoder") takeProjectedStages(selection, available);
    selection.refuseLeftovers(side === "decoder" ? /^(decoder|quantizer)\./ : /^encoder\./);
    return part(selection, { sampleRate, strides: network.strides });
  };
  takeProjectedStages(quantizing, codebooks);
  return {
    encoder: { ...(await readSide("encoder")), layer: "final" },
    quantizer: await part(quantizing, {}),
    codebooks,
    readDecoder: async () => ({ ...(await readSide("decoder")), codebooks: available, codebookSize }),
  };
}
