import { existsSync } from "node:fs";
import { readdir } from "node:fs/promises";
import { basename, dirname, join, parse, resolve } from "node:path";
import { SpeechError } from "../core/index.js";
import type { Codes } from "../engine/binding.js";
import { fromRows, invalidTokens, numbersIn, readTokenLines, type TokenEntry } from "./entry.js";
import type { Reader } from "./format.js";

/** The folder of a VoiceCraft tree that holds the codes. The trainer expects this name, whatever the model. */
export const CODES = "encodec_16khz_4codebooks";
/** The file of a VoiceCraft tree that records which codec and phonemizer made it. */
export const MADE_WITH = "made-with.json";

/** The file that holds the recipe of a file of codes, if that lies in a VoiceCraft tree. */
export function madeWithOf(codeFile: string): string | undefined {
  const folder = dirname(resolve(codeFile));
  const record = join(dirname(folder), MADE_WITH);
  return basename(folder) === CODES && existsSync(record) ? record : undefined;
}

/** Reads one utterance with a line for each codebook. As the last reader it accepts any file, and checks its lines. */
export const voicecraftCodes: Reader = {
  recognises: () => true,
  async *read({ path }) {
    yield { id: parse(path).name, read: () => readCodebookLines(path) };
  },
};

/** Reads a folder of VoiceCraft's code files. */
export async function* folderEntries(path: string): AsyncGenerator<TokenEntry> {
  const names = (await readdir(path)).filter((name) => /^[^.].*\.txt$/s.test(name)).sort();
  if (names.length === 0) throw invalidTokens(`${path} is a folder, but neither a store nor one of VoiceCraft's codes`);
  for (const name of names) yield { id: parse(name).name, read: () => readCodebookLines(join(path, name)) };
}

async function readCodebookLines(path: string): Promise<Codes> {
  const rows: number[][] = [];
  for await (const { number, text } of readTokenLines(path)) {
    if (text.trim() !== "") rows.push(numbersIn(path, number, text));
  }
  if (rows.some((row) => row.length !== rows[0]?.length)) {
    const cure = "If each line is an utterance, name the file `text` if it starts with an id, and NAME.km if not.";
    throw new SpeechError("TOKENS_INVALID", `${path} has codebooks of unequal lengths. ${cure}`);
  }
  return fromRows(path, rows);
}
