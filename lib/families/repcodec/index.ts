import { parse, resolve } from "node:path";
import { isJsonObject, type JsonObject, SpeechError } from "../../core/index.js";
import type { ModelSpec } from "../../engine/spec.js";
import { LIMITS } from "../../io/limits.js";
import { member, membersOf } from "../../io/pickle/python.js";
import { overLimit } from "../../io/problems.js";
import type { Weights } from "../../io/tensor.js";
import { stateDict } from "../../io/torch/tensors.js";
import { matrixElements } from "../common/cost.js";
import { pickledNotes } from "../common/notes.js";
import { Selection } from "../common/selection.js";
import type { Family } from "../family.js";
import { layoutFromWeights, layoutOf, readRepCodecYaml } from "./layout.js";
import { codebookSlots, encoderSlots, inOurLayout, PROJECTOR_KEY, projectorSlot } from "./tensors.js";

const RELEASES = new Set([
  "hubert_base_l9",
  "hubert_large_l18",
  "data2vec_base_l6",
  "data2vec_large_l18",
  "whisper_medium_l24",
  "whisper_large_l32",
]);
const TOKENIZING_KEYS = /^(encoder\.|projector\.|quantizer\.codebook\.layers\.\d+\.embed$)/;

export const repcodec: Family<"quantizer"> = {
  name: "repcodec",
  role: "quantizer",
  title: "RepCodec",
  recognises: ({ path, root }) => repcodecWeights(path, root) !== undefined,
  read: ({ path, root }, { config }) =>
    repcodecSpec(path, repcodecWeights(path, root) ?? new Map(), config && resolve(config), pickledNotes(path, root)),
  takesConfig: true,
  cost(spec, inputFrames) {
    let frames = inputFrames;
    let multiplyAdds = frames * matrixElements(spec, /^input\./);
    for (const [block, stride] of (spec.settings.strides as number[]).entries()) {
      multiplyAdds += frames * matrixElements(spec, new RegExp(`^blocks\\.${block}\\.units`));
      frames = Math.floor(frames / stride);
      multiplyAdds += frames * matrixElements(spec, new RegExp(`^blocks\\.${block}\\.conv`));
    }
    return { multiplyAdds: multiplyAdds + frames * matrixElements(spec, /^(projector|codebook)\./), frames };
  },
};

/** The weights of a RepCodec, as its trainer saves them or as a bare state dict, if this is one. */
export function repcodecWeights(path: string, root: unknown): Weights | undefined {
  const saved = member(member(root, "model"), "repcodec");
  if (membersOf(saved)) return stateDict(path, saved);
  return member(root, PROJECTOR_KEY) ? stateDict(path, root) : undefined;
}

export async function repcodecSpec(
  path: string,
  weights: Weights,
  configPath: string | undefined,
  notes?: JsonObject,
): Promise<ModelSpec> {
  const own = isJsonObject(notes?.model_params) ? layoutOf(path, notes.model_params) : undefined;
  const given = configPath ? layoutOf(configPath, (await readRepCodecYaml(configPath)).model) : undefined;
  const layout = given ?? own ?? layoutFromWeights(path, weights);
  const reach = layout.blocks.reduce((frames, { stride }) => frames * stride, Math.max(...layout.dilations));
  if (reach > LIMITS.size) throw overLimit(configPath ?? path, "frames for strides times dilation", LIMITS.size);
  const cure = "Give the config that it was trained with.";
  const mismatch = (cause: string) =>
    new SpeechError("MODEL_MISMATCH", `${path} does not fit ${configPath}: it ${cause}. ${cure}`);
  if (own && JSON.stringify(own) !== JSON.stringify(layout)) throw mismatch("records another layout");
  const selection = new Selection(path, weights, configPath ? mismatch : undefined);
  const slots = [...encoderSlots(layout), projectorSlot(layout), ...codebookSlots(layout).map(([codes]) => codes)];
  for (const { name, key, shape } of slots) selection.take(name, key, shape);
  selection.refuseLeftovers(TOKENIZING_KEYS);

  const tensors = inOurLayout(slots, await selection.locate());
  const assumption = `${path} does not record its dilations. Assuming [1, 1], as in the released models; if it was trained with others, give --quantizer-config.`;
  return {
    family: "repcodec",
    settings: { strides: layout.blocks.map(({ stride }) => stride), dilations: layout.dilations },
    tensors,
    path,
    width: tensors["input.weight"]?.shape[1],
    notes,
    warnings: configPath || own || RELEASES.has(parse(path).name) ? [] : [assumption],
  };
}
