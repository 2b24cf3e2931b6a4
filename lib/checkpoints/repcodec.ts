import { parse } from "node:path";
import { SpeechError } from "../errors.js";
import { LIMITS } from "./limits.js";
import { overLimit, quote } from "./problems.js";
import { member, membersOf } from "./python.js";
import { layoutFromWeights, layoutFromYaml, type RepCodecLayout } from "./repcodec-layout.js";
import { Selection } from "./selection.js";
import type { ModelSpec } from "./spec.js";
import type { Weights } from "./tensor.js";
import { stateDict } from "./torch-tensors.js";

const RELEASES = new Set([
  "hubert_base_l9",
  "hubert_large_l18",
  "data2vec_base_l6",
  "data2vec_large_l18",
  "whisper_medium_l24",
  "whisper_large_l32",
]);
const TOKENIZING_KEYS = /^(encoder\.|projector\.|quantizer\.codebook\.layers\.\d+\.embed$)/;
const PROJECTOR_KEY = "projector.project.conv.weight";

/** The weights of a RepCodec, as its trainer saves them or as a bare state dict, if this is one. */
export function repcodecWeights(path: string, root: unknown): Weights | undefined {
  const saved = member(member(root, "model"), "repcodec");
  if (membersOf(saved)) return stateDict(path, saved);
  return member(root, PROJECTOR_KEY) ? stateDict(path, root) : undefined;
}

export async function repcodecSpec(path: string, weights: Weights, configPath: string | undefined): Promise<ModelSpec> {
  const layout = configPath ? await layoutFromYaml(configPath) : layoutFromWeights(path, weights);
  const reach = layout.blocks.reduce((frames, { stride }) => frames * stride, Math.max(...layout.dilations));
  if (reach > LIMITS.size) throw overLimit(configPath ?? path, "frames for strides times dilation", LIMITS.size);
  const mismatch = (cause: string) =>
    new SpeechError(
      "MODEL_MISMATCH",
      `${path} does not fit ${configPath}: it ${cause}. Give the config that it was trained with.`,
    );
  const selection = new Selection(path, weights, configPath ? mismatch : undefined);
  takeNetwork(selection, layout);
  const leftover = selection.leftovers().find((key) => TOKENIZING_KEYS.test(key));
  if (leftover) throw selection.disagreement(`has the tensor ${quote(leftover)}, which is not expected`);

  const tensors = await selection.locate();
  for (const [name, ref] of Object.entries(tensors)) {
    // RepCodec keeps each code in a column.
    if (name.startsWith("codebook."))
      tensors[name] = { ...ref, shape: ref.shape.toReversed(), strides: ref.strides.toReversed() };
  }
  const assumption = `${path} does not record its dilations. Assuming [1, 1], as in the released models; if it was trained with others, give --quantizer-config.`;
  return {
    family: "repcodec",
    settings: { strides: layout.blocks.map(({ stride }) => stride), dilations: layout.dilations },
    tensors,
    path,
    warnings: configPath || RELEASES.has(parse(path).name) ? [] : [assumption],
  };
}

function takeNetwork(selection: Selection, layout: RepCodecLayout): void {
  let width = layout.encodeWidth;
  selection.take("input.weight", "encoder.conv.conv.weight", [width, layout.inputWidth, layout.inputKernel]);
  for (const [block, { width: outputs, stride }] of layout.blocks.entries()) {
    const [name, key] = [`blocks.${block}`, `encoder.conv_blocks.${block}`];
    for (const unit of layout.dilations.keys()) {
      const [unitName, unitKey] = [`${name}.units.${unit}`, `${key}.res_units.${unit}`];
      selection.take(`${unitName}.conv1.weight`, `${unitKey}.conv1.conv.weight`, [width, width, layout.unitKernel]);
      selection.take(`${unitName}.conv2.weight`, `${unitKey}.conv2.weight`, [width, width, 1]);
    }
    const kernel = stride === 1 ? 3 : 2 * stride;
    selection.takeLayer(`${name}.conv`, `${key}.conv.conv`, [outputs, width, kernel], { bias: layout.blockBias });
    width = outputs;
  }
  selection.take("projector.weight", PROJECTOR_KEY, [layout.codeWidth, width, 3]);
  for (let stage = 0; stage < layout.codebooks; stage++) {
    selection.take(`codebook.${stage}`, `quantizer.codebook.layers.${stage}.embed`, [layout.codeWidth, layout.codes]);
  }
}
