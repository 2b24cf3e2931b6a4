import { type Format, requireOneCodebook } from "./format.js";

/** fairseq's labels: a line of tokens per utterance. */
export const km: Format = {
  holds: ["tokens"],
  positional: true,
  checkLayout: (layout, out) => requireOneCodebook(".km", layout, out),
  open: async (file) => ({ write: ({ data }) => file.append(`${data?.join(" ") ?? ""}\n`) }),
};
