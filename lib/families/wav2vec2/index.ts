// wav2vec 2.0, and the models that share its network: HuBERT, data2vec-audio and WavLM.

import { productOf } from "../../core/index.js";
import { withBlocks } from "../common/cost.js";
import type { Family } from "../family.js";
import { fairseqConfigOf, readFairseq } from "./fairseq.js";
import { readWav2vec2Folder } from "./huggingface.js";
import { wav2vec2Spec } from "./network.js";

const MODEL_TYPES = ["wav2vec2", "hubert", "data2vec-audio", "wavlm"];

export const wav2vec2: Family<"encoder"> = {
  name: "wav2vec2",
  role: "encoder",
  title: "wav2vec 2.0, HuBERT, data2vec or WavLM",
  recognises: ({ root, model }) => (model ? MODEL_TYPES.includes(model.type) : fairseqConfigOf(root) !== undefined),
  read: async ({ path, root, model }, { layer }) =>
    wav2vec2Spec(model ? await readWav2vec2Folder(model) : readFairseq(path, root), layer),
  cost(spec, samples) {
    let [frames, multiplyAdds] = [samples, 0];
    for (const [index, stride] of (spec.settings.convStrides as number[]).entries()) {
      const shape = spec.tensors[`conv.${index}.weight`]?.shape ?? [];
      frames = Math.max(0, Math.floor((frames - (shape[2] ?? 1)) / stride) + 1);
      multiplyAdds += frames * productOf(shape);
    }
    return withBlocks(spec, { multiplyAdds, frames });
  },
};
