import type { ByteSource } from "../io/source.js";
import { fromRows, numbersIn, readTokenLines, type TokenEntry } from "./entry.js";
import { type Format, requireOneCodebook } from "./format.js";

/** fairseq's labels: a line of tokens per utterance. */
export const km: Format = {
  extension: ".km",
  holds: ["tokens"],
  positional: true,
  checkLayout: (layout, out) => requireOneCodebook(".km", layout, out),
  recognises: (_head, path) => /\.km$/i.test(path),
  read: kmEntries,
  write: async (file) => ({ write: ({ data }) => file.append(`${data?.join(" ") ?? ""}\n`) }),
};

async function* kmEntries({ path }: ByteSource): AsyncGenerator<TokenEntry> {
  for await (const { number, text } of readTokenLines(path)) {
    yield { id: String(number - 1), unnamed: true, read: async () => fromRows(path, [numbersIn(path, number, text)]) };
  }
}
