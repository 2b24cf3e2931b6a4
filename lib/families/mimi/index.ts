// Mimi (Défossez and others, 2024), from a Hugging Face folder or moshi's own file.

import { matrixElements, stagedCost } from "../common/cost.js";
import { CODEC_PRECISIONS, type Family } from "../family.js";
import { readMimiFolder } from "./huggingface.js";
import { isMoshi, readMoshi } from "./moshi.js";
import { mimiSpec } from "./network.js";

export const mimi: Family<"codec"> = {
  name: "mimi",
  role: "codec",
  title: "Mimi",
  recognises: ({ weights, model }) => model?.type === "mimi" || isMoshi(weights),
  read: async ({ path, weights, model }, { codebooks }) =>
    mimiSpec(model ? await readMimiFolder(model, codebooks) : readMoshi(path, weights), codebooks),
  precisions: CODEC_PRECISIONS,
  cost(spec, samples) {
    const { multiplyAdds, frames: steps } = stagedCost(spec, samples);
    const frames = Math.ceil(steps / 2);
    const window = Math.min(steps, Number(spec.settings.window));
    const attention = Number(spec.settings.blocks) * 2 * (spec.width ?? 0) * window * (steps - window / 2);
    // `stagedCost` ran the last convolution at every step, but it runs once for each frame.
    const overcount = (steps - frames) * matrixElements(spec, /^downsample\./);
    return { multiplyAdds: multiplyAdds + attention - overcount, frames };
  },
};
