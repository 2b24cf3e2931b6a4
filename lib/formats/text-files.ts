import { z } from "zod";
import { parseJson } from "../core/json.js";
import type { Codes } from "../engine/binding.js";
import { readLines } from "../io/lines.js";
import { fromRows, invalid, type TokenEntry } from "./entry.js";
import { withExtension } from "./names.js";

/** Ten hours of 32 codebooks, as text. */
const MOST_LINE_LENGTH = 500_000_000;

export const tokenRow = z.object({
  id: z.union([z.string(), z.number()]).optional(),
  tokens: z.union([z.array(z.number()).transform((row) => [row]), z.array(z.array(z.number()))]),
  runLengths: z.array(z.number()).optional(),
});

export async function* jsonEntries(path: string): AsyncGenerator<TokenEntry> {
  for await (const { number, text, tooLong } of readLines(path, MOST_LINE_LENGTH)) {
    if (text.trim() === "" && !tooLong) continue;
    const place = `${path}, line ${number},`;
    const row = tokenRow.safeParse(parseJson(text)).data;
    const read = async () => {
      if (!row) throw invalid(`${place} is not JSON with a list of tokens`);
      return { ...fromRows(place, row.tokens), runLengths: row.runLengths };
    };
    yield { id: String(row?.id ?? number - 1), unnamed: row?.id === undefined, read };
  }
}

export async function* kmEntries(path: string): AsyncGenerator<TokenEntry> {
  for await (const { number, text } of readLines(path, MOST_LINE_LENGTH)) {
    yield { id: String(number - 1), unnamed: true, read: async () => fromRows(path, [numbersIn(path, number, text)]) };
  }
}

/** RepCodec's `tokens`: a root, then a path and a column of tokens for each codebook. */
export async function* repcodecEntries(path: string): AsyncGenerator<TokenEntry> {
  for await (const { number, text } of readLines(path, MOST_LINE_LENGTH)) {
    const [name = "", ...columns] = text.trimEnd().split("\t");
    if (name === "" || (number === 1 && columns.length === 0)) continue;
    const read = async () =>
      fromRows(
        path,
        columns.map((column) => numbersIn(path, number, column)),
      );
    yield { id: withExtension(name, ""), read };
  }
}

/** VoiceCraft's codes: one utterance, with a line for each codebook. */
export async function readCodebookLines(path: string): Promise<Codes> {
  const rows: number[][] = [];
  for await (const { number, text } of readLines(path, MOST_LINE_LENGTH)) {
    if (text.trim() !== "") rows.push(numbersIn(path, number, text));
  }
  return fromRows(path, rows);
}

function numbersIn(path: string, line: number, text: string): number[] {
  if (/[^\d\s]/.test(text)) throw invalid(`${path}, line ${line}, holds more than whole numbers`);
  return (text.match(/\d+/g) ?? []).map(Number);
}
