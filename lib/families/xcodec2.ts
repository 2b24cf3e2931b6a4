// The encoder of XCodec2 (Ye and others, 2025), in the layout of its authors or in that of transformers. Both configs
// have the same model_type, and the authors' says nothing of the w2v-BERT inside, so the keys and shapes decide.

import { dirname, join } from "node:path";
import { productOf } from "../core/index.js";
import { Config } from "../io/config.js";
import { member } from "../io/pickle/python.js";
import { unsupported } from "../io/problems.js";
import type { Weights } from "../io/tensor.js";
import { requireCodebooks } from "./common/codec.js";
import { type Conformer, readConformer, takeConformer } from "./common/conformer.js";
import { stagedCost } from "./common/cost.js";
import { readJsonIfPresent } from "./common/huggingface-folder.js";
import { Selection } from "./common/selection.js";
import { type NetworkKeys, numberedStages, SnakeNetwork, transformersKeys } from "./common/snake-network.js";
import { type Checkpoint, type Codec, type Family, UNMEASURED_PRECISIONS, type Wanted } from "./family.js";

const HOP = 320;
const SEMANTIC_BLOCKS = 16;
const LEVELS = [4, 4, 4, 4, 4, 4, 4, 4];
const TAPS = [1, 1, 12];

interface Layout {
  acoustic: NetworkKeys;
  semantic: string;
  adapter: string[];
  join: string;
  projection: string;
  /** Matches the keys that encoding does not use, besides those of w2v-BERT's later blocks. */
  unused: RegExp;
}

const ORIGINAL: Layout = {
  acoustic: {
    input: "CodecEnc.conv_blocks.0",
    ...numberedStages("encoder", (stage) => `CodecEnc.conv_blocks.${stage + 1}`),
    output: () => ["CodecEnc.conv_final_block.0", "CodecEnc.conv_final_block.1"],
  },
  semantic: "semantic_model.",
  adapter: ["initial_conv", "residual_blocks.1", "residual_blocks.3", "final_conv"].map(
    (conv) => `SemanticEncoder_module.${conv}`,
  ),
  join: "fc_prior",
  projection: "generator.quantizer.project_in",
  unused: /^(generator(?!\.quantizer\.project_in\.)|fc_post_[as]|SemanticDecoder_module)\.|masked_spec_embed$/,
};

const TRANSFORMERS: Layout = {
  acoustic: transformersKeys("encoder", "acoustic_encoder"),
  semantic: "semantic_encoder.",
  adapter: [1, 2, 3, 4].map((conv) => `semantic_adapter.conv${conv}`),
  join: "fc_encoder",
  projection: "quantizer.project_in",
  unused: /^(acoustic_decoder|quantizer\.project_out)\.|masked_spec_embed$/,
};

const layoutOf = (weights: Weights): Layout | undefined =>
  [ORIGINAL, TRANSFORMERS].find(({ adapter }) => adapter.some((conv) => weights.has(`${conv}.weight`)));

const isTrainingCheckpoint = (root: unknown) =>
  member(member(root, "state_dict"), `${ORIGINAL.adapter[0]}.weight`) !== undefined;

export const xcodec2: Family<"codec"> = {
  name: "xcodec2",
  role: "codec",
  title: "XCodec2",
  recognises: ({ root, weights, model }) =>
    model?.type === "xcodec2" || layoutOf(weights) !== undefined || isTrainingCheckpoint(root),
  read,
  precisions: UNMEASURED_PRECISIONS,
  cost(spec, samples) {
    const frames = Math.floor(samples / HOP) + 1;
    const attention = SEMANTIC_BLOCKS * 2 * frames * (spec.tensors["semantic.projection.weight"]?.shape[0] ?? 0);
    return { multiplyAdds: stagedCost(spec, frames * HOP).multiplyAdds + frames * attention, frames };
  },
};

async function read({ path, root, weights: bare, model }: Checkpoint, wanted: Wanted): Promise<Codec> {
  requireCodebooks(path, wanted.codebooks, 1);
  if (isTrainingCheckpoint(root)) {
    const cure = "Give the model.safetensors of HKUSTAudio/xcodec2, which holds its w2v-BERT too";
    throw unsupported(path, "XCodec2 as a checkpoint of its training", cure);
  }
  const config = model?.config ?? (await configBeside(path));
  refuseVariants(config);
  const weights = model ? await model.weights() : bare;
  // NeuCodec has the same keys but frames its audio otherwise. Only the size of its decoder's output tells it apart.
  if (weights.get("generator.head.out.weight")?.shape[0] === 1922) {
    throw unsupported(
      path,
      "NeuCodec",
      "It is laid out as XCodec2 is, but gives other tokens. Use the neucodec package",
    );
  }
  const layout = layoutOf(weights) ?? ORIGINAL;
  const selection = new Selection(path, weights);

  const acoustic = new SnakeNetwork(selection, "encoder", { title: "XCodec2", takeSnake });
  acoustic.takeAll(layout.acoustic);
  acoustic.checkStrides(config, "downsampling_ratios");
  const { strides } = acoustic;
  if (productOf(strides) !== HOP) {
    throw selection.disagreement(`has the strides [${strides.join(", ")}], which do not make frames of ${HOP} samples`);
  }
  const conformer = readSemanticModel(selection, config.section("semantic_model_config"), layout.semantic);
  takeConformer(selection, conformer, { name: "semantic.", key: layout.semantic });
  const { width } = conformer.sizes;
  for (const [index, key] of layout.adapter.entries()) {
    selection.takeLayer(`semantic.adapter.${index}`, key, [width, width, 3], { bias: index === 1 || index === 2 });
  }
  const joinedWidth = width + acoustic.width;
  selection.takeLayer("join", layout.join, [joinedWidth, joinedWidth]);
  selection.takeLayer("projection", layout.projection, [LEVELS.length, joinedWidth]);
  const isLaterBlock = (key: string) =>
    Number(/^semantic_\w+\.encoder\.layers\.(\d+)\./.exec(key)?.[1]) >= SEMANTIC_BLOCKS;
  selection.refuseLeftovers({ test: (key) => !layout.unused.test(key) && !isLaterBlock(key) });

  const shared = { family: "xcodec2", path, width: LEVELS.length, warnings: [] };
  return {
    encoder: {
      ...shared,
      settings: { ...conformer.settings, strides },
      tensors: await selection.locate(),
      layer: "final",
    },
    quantizer: { ...shared, settings: {}, tensors: {} },
    codebooks: 1,
  };
}

/** The weights need no config, but one that lies beside them still counts. */
async function configBeside(weightsPath: string): Promise<Config> {
  const path = join(dirname(weightsPath), "config.json");
  const fields = await readJsonIfPresent(path);
  return fields?.model_type === "xcodec2" ? Config.of(path, fields) : Config.of(weightsPath, {});
}

function refuseVariants(config: Config): void {
  const cure = "Only the published options are supported";
  if (config.integers("quantization_levels", LEVELS, 64).join() !== LEVELS.join()) {
    throw unsupported(config.path, "an XCodec2 whose quantization_levels are not eight times 4", cure);
  }
  if (config.section("semantic_model_config").integer("num_hidden_layers", SEMANTIC_BLOCKS) !== SEMANTIC_BLOCKS) {
    throw unsupported(config.path, `an XCodec2 whose w2v-BERT does not have ${SEMANTIC_BLOCKS} layers`, cure);
  }
}

function readSemanticModel(selection: Selection, config: Config, prefix: string): Conformer {
  const [feedForwardWidth, width] = selection.sizesOf(`${prefix}encoder.layers.0.ffn1.intermediate_dense.weight`);
  const [, headWidth] = selection.sizesOf(`${prefix}encoder.layers.0.self_attn.distance_embedding.weight`);
  return readConformer(config, SEMANTIC_BLOCKS, { width, feedForwardWidth, heads: Math.ceil(width / headWidth) });
}

function takeSnake(selection: Selection, name: string, key: string, width: number): void {
  const has = (leaf: string) => selection.weights.has(`${key}.${leaf}`);
  selection.take(`${name}.alpha`, `${key}.act.alpha`, [width]);
  // The package spells beta as bias when it saves a model again.
  selection.take(`${name}.beta`, `${key}.act.${has("act.bias") ? "bias" : "beta"}`, [width]);
  for (const [taps, leaf] of Object.entries({ up_taps: "upsample.filter", down_taps: "downsample.lowpass.filter" })) {
    if (has(leaf)) selection.take(`${name}.${taps}`, `${key}.${leaf}`, TAPS);
  }
}
