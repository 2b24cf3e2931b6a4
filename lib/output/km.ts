import { SpeechError } from "../errors.js";
import { type Format, frameSize } from "./format.js";

/** fairseq's labels: a line of tokens per utterance. */
export const km: Format = {
  holds: ["tokens"],
  positional: true,
  checkLayout(layout, out) {
    if (frameSize(layout) === 1) return;
    const cause = `A .km file holds one codebook, but this model has ${frameSize(layout)}`;
    throw new SpeechError("INVALID_ARGUMENT", `${out}: ${cause}. Have \`tokenize\` write .npz or .jsonl instead.`);
  },
  open: async (file) => ({ write: ({ data }) => file.append(`${data?.join(" ") ?? ""}\n`) }),
};
