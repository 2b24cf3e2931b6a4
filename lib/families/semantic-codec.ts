import { quote } from "../core/wording.js";
import type { ModelSpec } from "../engine/spec.js";
import type { Container } from "../io/container.js";
import { LIMITS } from "../io/limits.js";
import { member } from "../io/pickle/python.js";
import { invalid, overLimit, unsupported } from "../io/problems.js";
import type { Weights } from "../io/tensor.js";
import { stateDict } from "../io/torch/tensors.js";
import { bareWeights } from "./common/huggingface-folder.js";
import { Selection } from "./common/selection.js";

const INPUT_KEY = "encoder.0.embed.weight";
const KERNEL = 7;
const blockKey = (index: number) => `encoder.0.convnext.${index}`;
const stageKey = (index: number) => `quantizer.quantizers.${index}`;

/** The weights of the semantic RepCodec of MaskGCT and MoonCast, bare or under `model`, if this is one. */
export function semanticCodecWeights(path: string, container: Container): Weights | undefined {
  const nested = container.kind === "torch" ? [stateDict(path, member(container.root, "model"))] : [];
  return [bareWeights(path, container), ...nested].find((weights) => weights.has(INPUT_KEY));
}

/** The file has no config: every size comes from its tensors. */
export async function semanticCodecSpec(path: string, weights: Weights): Promise<ModelSpec> {
  if (weights.has("down.weight")) {
    // Whether those layers run depends on the version of the code that trained them, and the file does not tell.
    const cure = "Use a codec that keeps the frame rate, as MaskGCT's and MoonCast's do";
    throw unsupported(path, "a semantic RepCodec with downsampling layers (downsample_scale)", cure);
  }
  const selection = new Selection(path, weights, (cause) => invalid(path, cause, "Check that the file is complete"));
  const sizesOf = (key: string): [number, number] => {
    const [first, second] = weights.get(key)?.shape ?? [];
    if (first === undefined || second === undefined) throw selection.disagreement(`lacks the matrix ${key}`);
    return [first, second];
  };
  const countOf = (what: string, keyOf: (index: number) => string) => {
    let count = 0;
    while (weights.has(keyOf(count))) if (++count > LIMITS.repeats) throw overLimit(path, what, LIMITS.repeats);
    return count;
  };

  const [width, frameWidth] = sizesOf(INPUT_KEY);
  selection.takeLayer("input", "encoder.0.embed", [width, frameWidth, KERNEL]);
  selection.takeLayer("input_norm", "encoder.0.norm", [width]);
  const blocks = countOf("blocks", (index) => `${blockKey(index)}.dwconv.weight`);
  for (let index = 0; index < blocks; index++) {
    const [name, key] = [`blocks.${index}`, blockKey(index)];
    const [hidden] = sizesOf(`${key}.pwconv1.weight`);
    selection.takeLayer(`${name}.depthwise`, `${key}.dwconv`, [width, 1, KERNEL]);
    selection.takeLayer(`${name}.norm`, `${key}.norm`, [width]);
    selection.takeLayer(`${name}.expand`, `${key}.pwconv1`, [hidden, width]);
    selection.takeLayer(`${name}.contract`, `${key}.pwconv2`, [width, hidden]);
    selection.take(`${name}.scale`, `${key}.gamma`, [width]);
  }
  selection.takeLayer("output_norm", "encoder.0.final_layer_norm", [width]);
  selection.takeLayer("output", "encoder.1", [frameWidth, width]);

  const [codes, codeWidth] = sizesOf(`${stageKey(0)}.codebook.weight`);
  const stages = countOf("codebooks", (index) => `${stageKey(index)}.codebook.weight`);
  for (let index = 0; index < stages; index++) {
    const [name, key] = [`stages.${index}`, stageKey(index)];
    selection.take(`${name}.codebook`, `${key}.codebook.weight`, [codes, codeWidth]);
    if (codeWidth === frameWidth) continue;
    selection.takeNormedLayer(`${name}.narrow`, `${key}.in_project`, [codeWidth, frameWidth, 1]);
    selection.takeNormedLayer(`${name}.widen`, `${key}.out_project`, [frameWidth, codeWidth, 1]);
  }
  const leftover = selection.leftovers().find((key) => /^(encoder|quantizer)\./.test(key));
  if (leftover) throw selection.disagreement(`has the tensor ${quote(leftover)}, which is not expected`);

  const timbreNorm = [...weights.keys()].some((key) => key.startsWith("timbre_"));
  return {
    family: "semantic-codec",
    settings: { blocks, stages, timbreNorm },
    tensors: await selection.locate(),
    path,
    warnings: [],
  };
}
