import { existsSync } from "node:fs";
import { basename } from "node:path";
import { headLines } from "../io/lines.js";
import type { ByteSource } from "../io/source.js";
import { fromRows, numbersIn, readTokenLines, type TokenEntry } from "./entry.js";
import { type Format, requireOneCodebook } from "./format.js";
import { escapedId, recipePathBeside, unescapedId } from "./names.js";

/** What would end an id for one of Kaldi's or ESPnet's readers. */
const SEPARATORS = /[\s\p{Cc}]/gu;

/** Kaldi's text archive of integer vectors, which ESPnet uses for tokens: `ID tok tok …` on each line. */
export const kaldi: Format = {
  extension: ".txt",
  holds: ["tokens"],
  positional: false,
  recipeBeside: true,
  runsBeside: true,
  checkLayout: (layout, out) => requireOneCodebook(".txt", layout, out),
  recognises: (_head, path) => isKaldiText(path),
  read: kaldiEntries,
  write: async (file) => ({
    async write({ id, data }) {
      if (data) await file.append(`${escapedId(id, SEPARATORS)} ${data.join(" ")}\n`);
    },
  }),
};

/** VoiceCraft's codes are in a .txt too, where every line starts with a number. */
async function isKaldiText(path: string): Promise<boolean> {
  if (isOurs(path) || basename(path) === "text") return true;
  const startsWithId = /^ *(?!(0|[1-9]\d{0,5})\s)\S+[ \t]+(\[ *)?\d+(\s|$)/;
  return (await headLines(path)).some(({ text }) => startsWithId.test(text.slice(0, 4096)));
}

function isOurs(path: string): boolean {
  return /\.txt$/i.test(path) && existsSync(recipePathBeside(path.replace(/\.runs(?=\.txt$)/i, "")));
}

async function* kaldiEntries({ path }: ByteSource): AsyncGenerator<TokenEntry> {
  const isEscaped = isOurs(path);
  for await (const { number, text } of readTokenLines(path)) {
    const [start, id] = /^\s*(\S+)/.exec(text) ?? [];
    if (start === undefined || id === undefined) continue;
    // Kaldi's own programs may put a vector in brackets.
    const tokens = text
      .slice(start.length)
      .trim()
      .replace(/^\[(.*)\]$/s, "$1");
    yield { id: isEscaped ? unescapedId(id) : id, read: async () => fromRows(path, [numbersIn(path, number, tokens)]) };
  }
}
