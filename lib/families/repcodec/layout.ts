import { isJsonObject, type JsonObject, quote, usageError } from "../../core/index.js";
import { Config } from "../../io/config.js";
import { refuseFailedDownload } from "../../io/container.js";
import { invalid, unsupported } from "../../io/problems.js";
import { ByteSource } from "../../io/source.js";
import type { Weights } from "../../io/tensor.js";
import { readYaml } from "../../io/text.js";
import { MODEL_LIMITS } from "../common/refusals.js";

/** The half of RepCodec that makes tokens. */
export interface RepCodecLayout {
  inputWidth: number;
  encodeWidth: number;
  inputKernel: number;
  blocks: { width: number; stride: number }[];
  blockBias: boolean;
  dilations: number[];
  unitKernel: number;
  codeWidth: number;
  codes: number;
  codebooks: number;
}

/** The arguments of RepCodec's constructor, which refuses any other. */
const PARAMETERS = new Set([
  ...["input_channels", "output_channels", "encode_channels", "decode_channels"],
  ...["code_dim", "codebook_num", "codebook_size", "bias"],
  ...["ratios", "strides", "kernel_size", "block_dilations", "block_kernel_size"].flatMap((name) => [
    `enc_${name}`,
    `dec_${name}`,
  ]),
]);

/** The other half, which only training needs. */
export interface DecoderLayout {
  outputWidth: number;
  kernel: number;
  blocks: { inputs: number; outputs: number; stride: number }[];
  dilations: number[];
  unitKernel: number;
}

/** Reads a model config, which is flat, or a training config, which has the model's under `model_params`. */
export async function readRepCodecYaml(path: string): Promise<{ model: JsonObject; training: JsonObject }> {
  const file = await ByteSource.ofFile(path);
  await refuseFailedDownload(file);
  const document = await readYaml(file);
  const { model_params: model, ...training } = document;
  return isJsonObject(model) ? { model, training } : { model: document, training: {} };
}

/** @param fields - The arguments of RepCodec's constructor. */
export function layoutOf(path: string, fields: JsonObject): RepCodecLayout {
  // A misspelt field would otherwise take its default, and wrong dilations give plausible tokens.
  const unknown = Object.keys(fields).find((field) => !PARAMETERS.has(field));
  if (unknown !== undefined) {
    const cure = "Check the spelling, and that this is a RepCodec config";
    throw invalid(path, `sets ${quote(unknown)}, which RepCodec does not have`, cure);
  }

  const config = Config.of(path, fields);
  const encodeWidth = config.integer("encode_channels", 768);
  const { ratios, strides } = blocksOf(config, "enc");
  return {
    inputWidth: config.integer("input_channels", 768),
    encodeWidth,
    inputKernel: oddKernel(config, "enc_kernel_size"),
    blocks: strides.map((stride, block) => ({ width: Math.trunc(encodeWidth * (ratios[block] ?? 1)), stride })),
    blockBias: config.boolean("bias", true),
    dilations: config.integers("enc_block_dilations", [1, 1], MODEL_LIMITS.repeats),
    unitKernel: oddKernel(config, "enc_block_kernel_size"),
    codeWidth: config.integer("code_dim", 768),
    codes: config.integer("codebook_size", 1024),
    codebooks: config.integer("codebook_num", 1, { max: MODEL_LIMITS.repeats }),
  };
}

export function decoderLayoutOf(path: string, fields: JsonObject): DecoderLayout {
  const config = Config.of(path, fields);
  const width = config.integer("decode_channels", 768);
  const { ratios, strides } = blocksOf(config, "dec");
  const widthAt = (block: number) => Math.trunc(width * (ratios[block] ?? 1));
  return {
    outputWidth: config.integer("output_channels", 768),
    kernel: oddKernel(config, "dec_kernel_size"),
    blocks: strides.map((stride, block) => ({ inputs: widthAt(block), outputs: widthAt(block + 1), stride })),
    dilations: config.integers("dec_block_dilations", [1, 1], MODEL_LIMITS.repeats),
    unitKernel: oddKernel(config, "dec_block_kernel_size"),
  };
}

function blocksOf(config: Config, half: "enc" | "dec"): { ratios: number[]; strides: number[] } {
  const ratios = config.ratios(`${half}_ratios`, [1, 1], MODEL_LIMITS.repeats);
  const strides = config.integers(`${half}_strides`, [1, 1], MODEL_LIMITS.repeats);
  if (ratios.length === strides.length) return { ratios, strides };
  const cure = "Each needs one value a block";
  throw invalid(config.path, `has ${half}_ratios and ${half}_strides of unequal lengths`, cure);
}

function oddKernel(config: Config, field: string): number {
  const kernel = config.integer(field, 3);
  if (kernel % 2 === 1) return kernel;
  throw unsupported(config.path, `an even ${field}`, "Use an odd kernel, which keeps the number of frames");
}

/** Takes the sizes from the tensors. Dilations leave no trace there, so only the released layout is assumed. */
export function layoutFromWeights(path: string, weights: Weights): RepCodecLayout {
  const shapeOf = (key: string) => {
    const [first, second, kernel] = weights.get(key)?.shape ?? [];
    if (first && second) return { first, second, kernel };
    throw invalid(path, `lacks the tensor ${key}`, "Use a checkpoint that RepCodec's trainer wrote");
  };
  const count = (keyOf: (index: number) => string) => {
    let found = 0;
    while (found < MODEL_LIMITS.repeats && weights.has(keyOf(found))) found++;
    return found;
  };
  const blockKey = (block: number) => `encoder.conv_blocks.${block}.conv.conv.weight`;
  const unitKey = (unit: number) => `encoder.conv_blocks.0.res_units.${unit}.conv1.conv.weight`;
  const codebookKey = (stage: number) => `quantizer.codebook.layers.${stage}.embed`;

  const input = shapeOf("encoder.conv.conv.weight");
  const codebook = shapeOf(codebookKey(0));
  const convs = () => [input, ...[unitKey(0), blockKey(0), blockKey(1)].map(shapeOf)];
  if (count(blockKey) !== 2 || count(unitKey) !== 2 || convs().some(({ kernel }) => kernel !== 3)) {
    throw usageError(
      `${path} is not laid out as the released RepCodec models are (2 blocks of 2 units, kernel 3), and it does not ` +
        "record its dilations. Give the YAML that it was trained with as --quantizer-config.",
    );
  }
  return {
    inputWidth: input.second,
    encodeWidth: input.first,
    inputKernel: 3,
    blocks: [0, 1].map((block) => ({ width: shapeOf(blockKey(block)).first, stride: 1 })),
    blockBias: weights.has("encoder.conv_blocks.0.conv.conv.bias"),
    dilations: [1, 1],
    unitKernel: 3,
    codeWidth: codebook.first,
    codes: codebook.second,
    codebooks: count(codebookKey),
  };
}
