// EnCodec, from an audiocraft checkpoint or a Hugging Face folder.

import { unsupported } from "../../io/problems.js";
import { stagedCost } from "../common/cost.js";
import { CODEC_PRECISIONS, type Family } from "../family.js";
import { isAudiocraft, readAudiocraft } from "./audiocraft.js";
import { readEncodecFolder } from "./huggingface.js";
import { encodecSpec } from "./network.js";

/** The first tensor in the files of the `encodec` package, which keeps its configs in its code. */
const KEY_WITHOUT_CONFIG = "encoder.model.0.conv.conv.bias";

export const encodec: Family<"codec"> = {
  name: "encodec",
  role: "codec",
  title: "EnCodec",
  recognises: ({ root, weights, model }) =>
    model?.type === "encodec" || isAudiocraft(root) || weights.has(KEY_WITHOUT_CONFIG),
  async read({ path, root, model }, { codebooks }) {
    if (model) return encodecSpec(await readEncodecFolder(model), codebooks);
    if (isAudiocraft(root)) return encodecSpec(await readAudiocraft(path, root), codebooks);
    const cure = "Use the same model from the Hub, such as facebook/encodec_24khz";
    throw unsupported(path, "EnCodec weights with no config", cure);
  },
  precisions: CODEC_PRECISIONS,
  cost: stagedCost,
};
