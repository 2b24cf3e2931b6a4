import type { ModelSpec } from "../engine/spec.js";
import { member } from "../io/pickle/python.js";
import { invalid, unsupported } from "../io/problems.js";
import type { Weights } from "../io/tensor.js";
import { stateDict } from "../io/torch/tensors.js";
import { takeProjectedStage } from "./common/codec.js";
import { matrixElements } from "./common/cost.js";
import { Selection } from "./common/selection.js";
import type { Checkpoint, Family } from "./family.js";

const INPUT_KEY = "encoder.0.embed.weight";
const KERNEL = 7;
const blockKey = (index: number) => `encoder.0.convnext.${index}`;
const stageKey = (index: number) => `quantizer.quantizers.${index}`;

/** The semantic RepCodec of MaskGCT and MoonCast. It shares only its name with the other RepCodec. */
export const semanticCodec: Family<"quantizer"> = {
  name: "semantic-codec",
  role: "quantizer",
  title: "semantic RepCodec",
  recognises: (checkpoint) => weightsOf(checkpoint).has(INPUT_KEY),
  read: (checkpoint) => readWeights(checkpoint.path, weightsOf(checkpoint)),
  expectsStats: true,
  cost: (spec, frames) => ({ multiplyAdds: frames * matrixElements(spec, /^(?!.*widen)/), frames }),
};

/** The state dict is bare, or lies under `model`. */
function weightsOf({ path, root, weights }: Checkpoint): Weights {
  return weights.has(INPUT_KEY) ? weights : stateDict(path, member(root, "model"));
}

/** The file has no config, so every size comes from its tensors. */
async function readWeights(path: string, weights: Weights): Promise<ModelSpec> {
  if (weights.has("down.weight")) {
    // Whether those layers run depends on the version of the code that trained them, and the file does not tell.
    const cure = "Use a codec that keeps the frame rate, as MaskGCT's and MoonCast's do";
    throw unsupported(path, "a semantic RepCodec with downsampling layers (downsample_scale)", cure);
  }
  const selection = new Selection(path, weights, (cause) => invalid(path, cause, "Check that the file is complete"));
  const [width, frameWidth] = selection.sizesOf(INPUT_KEY);
  selection.takeLayer("input", "encoder.0.embed", [width, frameWidth, KERNEL]);
  selection.takeLayer("input_norm", "encoder.0.norm", [width]);
  const blocks = selection.count("blocks", (index) => `${blockKey(index)}.dwconv.weight`);
  for (let index = 0; index < blocks; index++) {
    const [name, key] = [`blocks.${index}`, blockKey(index)];
    const [hidden] = selection.sizesOf(`${key}.pwconv1.weight`);
    selection.takeLayer(`${name}.depthwise`, `${key}.dwconv`, [width, 1, KERNEL]);
    selection.takeLayer(`${name}.norm`, `${key}.norm`, [width]);
    selection.takeLayer(`${name}.expand`, `${key}.pwconv1`, [hidden, width]);
    selection.takeLayer(`${name}.contract`, `${key}.pwconv2`, [width, hidden]);
    selection.take(`${name}.scale`, `${key}.gamma`, [width]);
  }
  selection.takeLayer("output_norm", "encoder.0.final_layer_norm", [width]);
  selection.takeLayer("output", "encoder.1", [frameWidth, width]);

  const [codes, codeWidth] = selection.sizesOf(`${stageKey(0)}.codebook.weight`);
  const stages = selection.count("codebooks", (index) => `${stageKey(index)}.codebook.weight`);
  for (let index = 0; index < stages; index++) {
    const key = stageKey(index);
    const projections = codeWidth === frameWidth ? {} : { narrow: `${key}.in_project`, widen: `${key}.out_project` };
    const keys = { codebook: `${key}.codebook.weight`, ...projections };
    takeProjectedStage(selection, index, keys, { codes, codeWidth, width: frameWidth });
  }
  selection.refuseLeftovers(/^(encoder|quantizer)\./);

  const timbreNorm = [...weights.keys()].some((key) => key.startsWith("timbre_"));
  const settings = { blocks, stages, timbreNorm };
  const tensors = await selection.locate();
  return { family: "semantic-codec", settings, tensors, path, width: frameWidth, warnings: [] };
}
