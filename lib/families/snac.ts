// SNAC (Siuzdak, Grötschla and Lanzendörfer, 2024), from a folder with the constructor's arguments and a state dict.

import type { ModelSpec } from "../engine/spec.js";
import type { Config } from "../io/config.js";
import { unsupported } from "../io/problems.js";
import { MOST_STRIDE } from "../tokens/layout.js";
import { codebookKey, projectedSizes, requireCodebooks, takeProjectedStages } from "./common/codec.js";
import { stagedCost } from "./common/cost.js";
import type { HuggingFaceModel } from "./common/huggingface.js";
import { MODEL_LIMITS } from "./common/refusals.js";
import { Selection } from "./common/selection.js";
import { KERNEL, numberedStages, SnakeNetwork } from "./common/snake-network.js";
import { CODEC_PRECISIONS, type Codec, type Family, type Wanted } from "./family.js";

const HEAD_WIDTH = 64;
/** The most frames in a block of attention. The published models have 32. */
const MOST_WINDOW = 1024;

interface Options {
  /** The frames in a block of attention, or 0 for no attention. */
  window: number;
  depthwise: boolean;
  noise: boolean;
}

export const snac: Family<"codec"> = {
  name: "snac",
  role: "codec",
  title: "SNAC",
  // Its config has no model_type.
  recognises: ({ model }) => model?.config.has("vq_strides") === true,
  read: ({ model }, wanted) => read(model as HuggingFaceModel, wanted),
  precisions: CODEC_PRECISIONS,
  cost(spec, samples) {
    const { multiplyAdds, frames } = stagedCost(spec, samples);
    return { multiplyAdds: multiplyAdds + frames * 2 * Number(spec.settings.window) * (spec.width ?? 0), frames };
  },
};

async function read(model: HuggingFaceModel, wanted: Wanted): Promise<Codec> {
  const { path, config } = model;
  const allStrides = readCodebookStrides(config);
  requireCodebooks(path, wanted.codebooks, allStrides.length);
  const strides = allStrides.slice(0, wanted.codebooks);
  const sampleRate = config.integer("sampling_rate", 44_100);
  const options: Options = {
    window: config.isNull("attn_window_size") ? 0 : config.integer("attn_window_size", 32, { max: MOST_WINDOW }),
    depthwise: config.boolean("depthwise", true),
    noise: config.boolean("noise", true),
  };
  const weights = await model.weights(codebookKey(0));
  const quantizing = new Selection(path, weights);
  const { codebooks: available, codebookSize, width } = projectedSizes(quantizing);
  if (available !== allStrides.length) {
    throw quantizing.disagreement(`has ${available} codebooks where vq_strides has ${allStrides.length}`);
  }
  takeProjectedStages(quantizing, strides.length);
  const part = async (selection: Selection, settings: ModelSpec["settings"]): Promise<ModelSpec> => ({
    ...{ family: "snac", settings, path, width, warnings: [] },
    tensors: await selection.locate(),
  });
  const shared = { sampleRate, window: options.window, depthwise: options.depthwise };

  const encoding = new Selection(path, weights);
  const encoder = takeEncoder(encoding, options, width);
  encoder.checkStrides(config, "encoder_rates");
  const coarsestStride = Math.max(...allStrides);
  return {
    encoder: { ...(await part(encoding, { ...shared, strides: encoder.strides, coarsestStride })), layer: "final" },
    quantizer: await part(quantizing, { strides }),
    codebooks: strides.length,
    strides,
    async readDecoder() {
      const decoding = new Selection(path, weights);
      const decoder = takeDecoder(decoding, options, width);
      decoder.checkStrides(config, "decoder_rates");
      takeProjectedStages(decoding, available);
      const spec = await part(decoding, { ...shared, strides: decoder.strides });
      return { ...spec, codebooks: available, codebookSize, strides: allStrides };
    },
  };
}

/** The original pads a clip for its first codebook alone, so the others' strides must divide that one's. */
function readCodebookStrides(config: Config): number[] {
  const strides = config.integers("vq_strides", [], MODEL_LIMITS.repeats);
  const [coarsest = 1] = strides;
  if (coarsest <= MOST_STRIDE && strides.every((stride) => coarsest % stride === 0)) return strides;
  const cure = `Each must divide the first, which may be up to ${MOST_STRIDE}`;
  throw unsupported(config.path, `a SNAC whose vq_strides are [${strides.join(", ")}]`, cure);
}

function takeEncoder(selection: Selection, { window, depthwise }: Options, latentWidth: number): SnakeNetwork {
  const module = (index: number) => `encoder.block.${index}`;
  const network = new SnakeNetwork(selection, "encoder", { title: "SNAC", depthwise });
  network.takeConv("input", module(0), KERNEL);
  network.takeStages(numberedStages("encoder", (stage) => module(stage + 1)));
  let next = network.strides.length + 1;
  if (window > 0) takeAttention(selection, module(next++), network.width);
  if (depthwise) network.takeDepthwiseConv("output", module(next));
  else network.takeConv("output", module(next), KERNEL, network.width);
  if (network.width !== latentWidth) {
    throw selection.disagreement(`has an encoder of width ${network.width} and a quantizer of width ${latentWidth}`);
  }
  selection.refuseLeftovers(/^(?!decoder\.|quantizer\.)/);
  return network;
}

function takeDecoder(selection: Selection, { window, depthwise, noise }: Options, latentWidth: number): SnakeNetwork {
  // Each optional module moves those after it up by one place.
  let next = 0;
  const module = (index = next++) => `decoder.model.${index}`;
  const network = new SnakeNetwork(selection, "decoder", { title: "SNAC", depthwise }, latentWidth);
  if (depthwise) network.takeDepthwiseConv("input.filters", module());
  network.takeConv("input", module(), depthwise ? 1 : KERNEL);
  if (window > 0) takeAttention(selection, module(), network.width);
  network.takeStages(numberedStages("decoder", (stage) => module(next + stage), { noise }));
  next += network.strides.length;
  network.takeSnake("output", module());
  network.takeConv("output", module(), KERNEL, 1);
  selection.refuseLeftovers(/^decoder\./);
  return network;
}

function takeAttention(selection: Selection, key: string, width: number): void {
  selection.takeLayer("attention.norm", `${key}.norm`, [width]);
  selection.take("attention.query_key_value.weight", `${key}.to_qkv.weight`, [3 * width, width]);
  selection.take("attention.output.weight", `${key}.to_out.weight`, [width, width]);
  selection.take("attention.frequencies", `${key}.rel_pos.inv_freq`, [HEAD_WIDTH / 2]);
  if (width % HEAD_WIDTH !== 0) {
    throw selection.disagreement(`has attention of width ${width}, which is not whole heads of ${HEAD_WIDTH}`);
  }
}
