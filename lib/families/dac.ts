// The Descript Audio Codec (Kumar and others, 2023), from Descript's .pth, a transformers folder or Parler's folder.
// Parler's config states few sizes, so all are read from the tensors, and held against whatever a config does state.

import { indicesBelow, productOf } from "../core/index.js";
import type { ModelSpec } from "../engine/spec.js";
import { Config } from "../io/config.js";
import { LIMITS } from "../io/limits.js";
import { member } from "../io/pickle/python.js";
import { overLimit, unsupported } from "../io/problems.js";
import { stateDict } from "../io/torch/tensors.js";
import { requireCodebooks, takeProjectedStage } from "./common/codec.js";
import { stagedCost } from "./common/cost.js";
import { MODEL_LIMITS } from "./common/refusals.js";
import { Selection } from "./common/selection.js";
import { type Checkpoint, CODEC_PRECISIONS, type Codec, type Family, type Wanted } from "./family.js";

type Side = "encoder" | "decoder";

/** The keys of one side of the network. */
interface Keys {
  input: string;
  /** The snake before a stage's strided or transposed convolution, and that convolution. */
  resampling(stage: number): [snake: string, conv: string];
  unit(stage: number, unit: number): [snake: string, conv: string, snake: string, conv: string];
  output(stages: number): [snake: string, conv: string];
}

const DESCRIPT: Record<Side, Keys> = {
  encoder: {
    input: "encoder.block.0",
    resampling: (stage) => [`encoder.block.${stage + 1}.block.3`, `encoder.block.${stage + 1}.block.4`],
    unit: (stage, unit) => numberedUnit(`encoder.block.${stage + 1}.block.${unit}.block`),
    output: (stages) => [`encoder.block.${stages + 1}`, `encoder.block.${stages + 2}`],
  },
  decoder: {
    input: "decoder.model.0",
    resampling: (stage) => [`decoder.model.${stage + 1}.block.0`, `decoder.model.${stage + 1}.block.1`],
    unit: (stage, unit) => numberedUnit(`decoder.model.${stage + 1}.block.${unit + 2}.block`),
    output: (stages) => [`decoder.model.${stages + 1}`, `decoder.model.${stages + 2}`],
  },
};

function numberedUnit(key: string): ReturnType<Keys["unit"]> {
  return [`${key}.0`, `${key}.1`, `${key}.2`, `${key}.3`];
}

function transformersKeys(side: Side): Keys {
  const block = (stage: number) => `${side}.block.${stage}`;
  return {
    input: `${side}.conv1`,
    resampling: (stage) => [`${block(stage)}.snake1`, `${block(stage)}.${side === "encoder" ? "conv1" : "conv_t1"}`],
    unit(stage, unit) {
      const key = `${block(stage)}.res_unit${unit + 1}`;
      return [`${key}.snake1`, `${key}.conv1`, `${key}.snake2`, `${key}.conv2`];
    },
    output: () => [`${side}.snake1`, `${side}.conv2`],
  };
}

/** The fields in which the three configs may state each side's strides. */
const STRIDE_FIELDS = {
  encoder: ["encoder_rates", "downsampling_ratios"],
  decoder: ["decoder_rates", "upsampling_ratios"],
};
const UNITS = 3;
const KERNEL = 7;
const stageKey = (index: number) => `quantizer.quantizers.${index}`;
const codebookKey = (index: number) => `${stageKey(index)}.codebook.weight`;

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
  const available = quantizing.count("codebooks", codebookKey);
  if (stated > 0 && stated !== available)
    throw quantizing.disagreement(`has ${available} codebooks where its config says ${stated}`);
  requireCodebooks(path, wanted.codebooks, available);
  const codebooks = wanted.codebooks ?? available;
  const [codebookSize] = quantizing.sizesOf(codebookKey(0));
  const [width] = quantizing.sizesOfNormed(`${stageKey(0)}.out_proj`);
  const takeStages = (selection: Selection, count: number) => {
    for (const index of indicesBelow(count)) {
      const stage = stageKey(index);
      const keys = { codebook: codebookKey(index), narrow: `${stage}.in_proj`, widen: `${stage}.out_proj` };
      const [, codeWidth] = selection.sizesOf(keys.codebook);
      takeProjectedStage(selection, index, keys, { codes: codebookSize, codeWidth, width });
    }
  };
  const part = async (selection: Selection, settings: ModelSpec["settings"]): Promise<ModelSpec> => ({
    ...{ family: "dac", settings, path, width, warnings: [] },
    tensors: await selection.locate(),
  });
  const readSide = (side: Side) => {
    const selection = new Selection(path, weights);
    const strides = takeNetwork(selection, side, isTransformers ? transformersKeys(side) : DESCRIPT[side], width);
    checkStrides(selection, config, side, strides);
    if (side === "decoder") takeStages(selection, available);
    selection.refuseLeftovers(side === "decoder" ? /^(decoder|quantizer)\./ : /^encoder\./);
    return part(selection, { sampleRate, strides });
  };
  takeStages(quantizing, codebooks);
  return {
    encoder: { ...(await readSide("encoder")), layer: "final" },
    quantizer: await part(quantizing, {}),
    codebooks,
    readDecoder: async () => ({ ...(await readSide("decoder")), codebooks: available, codebookSize }),
  };
}

/** Takes one side's tensors and returns its strides. A stage doubles the encoder's width or halves the decoder's. */
function takeNetwork(selection: Selection, side: Side, keys: Keys, latentWidth: number): number[] {
  const encodes = side === "encoder";
  let [width] = selection.sizesOfNormed(keys.input);
  const takeSnake = (name: string, key: string) => selection.take(`${name}.alpha`, `${key}.alpha`, [1, width, 1]);
  const takeUnits = (stage: number) => {
    for (const unit of indicesBelow(UNITS)) {
      const name = `stages.${stage}.units.${unit}`;
      const [firstSnake, dilated, secondSnake, pointwise] = keys.unit(stage, unit);
      takeSnake(`${name}.dilated`, firstSnake);
      selection.takeNormedLayer(`${name}.dilated`, dilated, [width, width, KERNEL]);
      takeSnake(`${name}.pointwise`, secondSnake);
      selection.takeNormedLayer(`${name}.pointwise`, pointwise, [width, width, 1]);
    }
  };

  selection.takeNormedLayer("input", keys.input, [width, encodes ? 1 : latentWidth, KERNEL]);
  const stages = selection.count("stages", (stage) => `${keys.resampling(stage)[1]}.bias`, MODEL_LIMITS.stages);
  const strides = indicesBelow(stages).map((stage) => {
    const [name, [snake, conv]] = [`stages.${stage}.resample`, keys.resampling(stage)];
    const stride = Math.floor((selection.sizesOfNormed(conv)[2] ?? 0) / 2);
    if (encodes) takeUnits(stage);
    takeSnake(name, snake);
    const next = encodes ? 2 * width : Math.floor(width / 2);
    // The weights of a transposed convolution are [in, out, kernel].
    const shape = encodes ? [next, width, 2 * stride] : [width, next, 2 * stride];
    selection.takeNormedLayer(name, conv, shape, { outputs: [next] });
    width = next;
    if (!encodes) takeUnits(stage);
    return stride;
  });
  const [snake, conv] = keys.output(stages);
  takeSnake("output", snake);
  selection.takeNormedLayer("output", conv, encodes ? [latentWidth, width, 3] : [1, width, KERNEL]);
  return strides;
}

function checkStrides(selection: Selection, config: Config, side: Side, strides: number[]): void {
  if (strides.length === 0 || strides.includes(1)) {
    const cure = "Each must be 2 or more";
    throw unsupported(selection.path, `a DAC whose ${side} has the strides [${strides.join(", ")}]`, cure);
  }
  if (productOf(strides) > LIMITS.size) throw overLimit(selection.path, "samples for one frame", LIMITS.size);
  for (const field of STRIDE_FIELDS[side]) {
    const stated = config.integers(field, strides, MODEL_LIMITS.stages).join(", ");
    if (stated !== strides.join(", "))
      throw selection.disagreement(`has the strides [${strides.join(", ")}] where ${field} is [${stated}]`);
  }
}
