import { hasAudioExtension } from "../corpus/audio-names.js";
import { headLines } from "../io/lines.js";
import type { ByteSource } from "../io/source.js";
import { codebookRows } from "../tokens/layout.js";
import { fromRows, numbersIn, readTokenLines, type TokenEntry } from "./entry.js";
import type { Reader, Writer } from "./format.js";
import { withExtension } from "./names.js";

/** RepCodec's `tokens`: a manifest with tokens in place of each sample count. Each further codebook adds a column. */
export function repcodecTokens(root: string): Writer {
  return {
    holds: ["tokens"],
    positional: false,
    async write(file, layout) {
      await file.append(`${root}\n`);
      return {
        write(row) {
          const columns = codebookRows(row, layout).map((tokens) => tokens.join(" "));
          return file.append(`${row.manifest?.path ?? row.id}\t${columns.join("\t")}\n`);
        },
      };
    },
  };
}

export const repcodecTokensReader: Reader = {
  async recognises(_head, path) {
    const lines = (await headLines(path)).map(({ text }) => text.slice(0, 4096));
    // Kaldi's text may have a tab after each id, but it has no root line and names no audio.
    const [, name] = /^(\S+)\t[^\t]*$/.exec(lines[0] ?? "") ?? [];
    return (name === undefined || hasAudioExtension(name)) && lines.some((text) => /[^\d\s][^\t]*\t\d/.test(text));
  },
  read: repcodecEntries,
};

async function* repcodecEntries({ path }: ByteSource): AsyncGenerator<TokenEntry> {
  for await (const { number, text } of readTokenLines(path)) {
    const [name = "", ...columns] = text.trimEnd().split("\t");
    if (name === "" || (number === 1 && columns.length === 0)) continue;
    const parseColumn = (column: string) => numbersIn(path, number, column);
    const read = async () => fromRows(path, columns.map(parseColumn));
    yield { id: withExtension(name, ""), read };
  }
}
