// S3Tokenizer 1, 2 and 3, from CosyVoice's ONNX files, the s3tokenizer package's state dicts, or Chatterbox's s3gen.

import { indicesBelow } from "../../core/index.js";
import type { ModelSpec } from "../../engine/spec.js";
import { invalid } from "../../io/problems.js";
import { under, type Weights } from "../../io/tensor.js";
import { requireCodebooks } from "../common/codec.js";
import { matrixElements } from "../common/cost.js";
import { Selection } from "../common/selection.js";
import { type Checkpoint, type Codec, type Family, UNMEASURED_PRECISIONS, type Wanted } from "../family.js";
import { isS3Graph, readS3Graph } from "./onnx.js";

const BANDS = 128;
const HEAD_WIDTH = 64;
const FILTER_TAPS = 31;
const DIGITS = 8;
/** A long clip is run in windows of 3,000 mel frames, which start 2,600 apart. */
const WINDOW = { melFrames: 3000, step: 2600 };

const CODEBOOK = "quantizer._codebook.embed";
const POSITIONS = "encoder.positional_embedding";
/** Chatterbox keeps the tokenizer under this prefix, among its other models. */
const CHATTERBOX = "tokenizer.";
const TELLING_KEYS =
  /^(tokenizer\.)?(quantizer\._codebook\.(embed$|project_down\.)|encoder\.blocks\.0\.attn\.fsmn_block\.)/;

export const s3: Family<"codec"> = {
  name: "s3",
  role: "codec",
  title: "S3Tokenizer",
  recognises: ({ container, weights }) =>
    container?.kind === "onnx" ? isS3Graph(container.graph) : isS3StateDict(weights),
  read,
  precisions: UNMEASURED_PRECISIONS,
  cost(spec, samples) {
    const melFrames = Math.floor(samples / 160);
    const framesOf = (mel: number) => Math.ceil(mel / (2 * Number(spec.settings.firstStride)));
    const perFrame = 2 * matrixElements(spec, /^conv1/) + matrixElements(spec, /^(conv2|blocks|projection)/);
    const perPair = 2 * Number(spec.settings.blocks) * Number(spec.settings.heads) * HEAD_WIDTH;
    let multiplyAdds = 0;
    for (let start = 0; start === 0 || start - WINDOW.step + WINDOW.melFrames < melFrames; start += WINDOW.step) {
      const frames = framesOf(Math.min(WINDOW.melFrames, melFrames - start));
      multiplyAdds += frames * (perFrame + frames * perPair);
    }
    return { multiplyAdds, frames: framesOf(melFrames) };
  },
};

async function read(checkpoint: Checkpoint, wanted: Wanted): Promise<Codec> {
  const { path, container } = checkpoint;
  requireCodebooks(path, wanted.codebooks, 1);
  const graph = container?.kind === "onnx" ? readS3Graph(path, container.graph) : undefined;
  const weights = graph?.weights ?? ownWeights(checkpoint.weights);
  const isFirstVersion = weights.has(CODEBOOK) || weights.has(POSITIONS);
  const firstStride = graph?.firstStride ?? (isFirstVersion ? 1 : 2);

  const selection = new Selection(path, weights, (cause) =>
    invalid(path, cause, "Check that the file is complete, and that it is a released S3Tokenizer"),
  );
  const [width] = selection.sizesOf("encoder.conv1.weight");
  if (width % HEAD_WIDTH !== 0)
    throw selection.disagreement(`is ${width} wide, which is not whole heads of ${HEAD_WIDTH}`);
  selection.takeLayer("conv1", "encoder.conv1", [width, BANDS, 3]);
  selection.takeLayer("conv2", "encoder.conv2", [width, width, 3]);
  const blocks = Math.max(
    1,
    selection.countModules("blocks", (block) => `encoder.blocks.${block}`),
  );
  for (const block of indicesBelow(blocks)) takeBlock(selection, block, width, { filtersValues: !isFirstVersion });
  const quantizing = new Selection(path, weights, selection.disagreement);
  if (isFirstVersion) {
    const rows = Math.max(selection.sizesOf(POSITIONS)[0], WINDOW.melFrames / (2 * firstStride));
    selection.take("positions", POSITIONS, [rows, width]);
    quantizing.take("codebook.0", CODEBOOK, [quantizing.sizesOf(CODEBOOK)[0], width]);
  } else {
    selection.takeLayer("projection", "quantizer._codebook.project_down", [DIGITS, width]);
  }
  // Chatterbox stores the usual mel filters and window beside the weights.
  selection.refuseLeftovers(/^(?!(_mel_filters|window|quantizer\._codebook\.embed)$)/);

  const rate = `${path} is a state dict, which does not tell its rate. It is run at 50 Hz. For the 25 Hz model, give its .onnx file.`;
  const warnings = isFirstVersion && !graph ? [rate] : [];
  const shared = { family: "s3", path, width: isFirstVersion ? width : DIGITS };
  const settings: ModelSpec["settings"] = {
    ...{ firstStride, blocks, heads: width / HEAD_WIDTH, preNorm: true, activation: "gelu", normEps: 1e-5 },
    ...(!isFirstVersion && { rotaryBase: 10_000, headWidth: HEAD_WIDTH }),
  };
  return {
    encoder: { ...shared, settings, tensors: await selection.locate(), warnings, layer: "final" },
    quantizer: { ...shared, settings: {}, tensors: await quantizing.locate(), warnings: [] },
    codebooks: 1,
  };
}

function isS3StateDict(weights: Weights): boolean {
  // Without its codebook, version 1 differs from Whisper only in that it has no final norm.
  const isLikeFirstVersion = weights.has(POSITIONS) && !weights.has("encoder.ln_post.weight");
  return isLikeFirstVersion || [...weights.keys()].some((key) => TELLING_KEYS.test(key));
}

function ownWeights(weights: Weights): Weights {
  const nested = under(CHATTERBOX, weights);
  return nested.size > 0 ? nested : weights;
}

function takeBlock(
  selection: Selection,
  block: number,
  width: number,
  { filtersValues }: { filtersValues: boolean },
): void {
  const [name, key] = [`blocks.${block}`, `encoder.blocks.${block}`];
  const [innerWidth] = selection.sizesOf(`${key}.mlp.0.weight`);
  selection.takeLayer(`${name}.attention_norm`, `${key}.attn_ln`, [width]);
  for (const [part, suffix] of Object.entries({ query: "query", key: "key", value: "value", output: "out" })) {
    selection.takeLayer(`${name}.${part}`, `${key}.attn.${suffix}`, [width, width], { bias: part !== "key" });
  }
  if (filtersValues) selection.take(`${name}.value_filter`, `${key}.attn.fsmn_block.weight`, [width, 1, FILTER_TAPS]);
  selection.takeLayer(`${name}.feed_forward_norm`, `${key}.mlp_ln`, [width]);
  selection.takeLayer(`${name}.expand`, `${key}.mlp.0`, [innerWidth, width]);
  selection.takeLayer(`${name}.contract`, `${key}.mlp.2`, [width, innerWidth]);
}
