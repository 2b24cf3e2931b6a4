import { z } from "zod";
import { SpeechError } from "../core/index.js";
import type { Codes } from "../engine/binding.js";
import { type Line, readLines } from "../io/lines.js";

// What the readers of token files give, and what they share.

export type StoredTokens = Codes & { runLengths?: ArrayLike<number> };

/** One utterance in a token file. `read` throws if just this utterance is unusable. */
export interface TokenEntry {
  id: string;
  /** Set where the id is only the entry's position. */
  unnamed?: boolean;
  /** Set for a store's utterance that was set aside or dropped. It keeps its place, and has no tokens. */
  absent?: boolean;
  split?: string;
  read(): Promise<StoredTokens>;
}

export function fromRows(place: string, rows: number[][]): Codes {
  const frames = rows[0]?.length ?? 0;
  if (rows.some((row) => row.length !== frames)) throw invalidTokens(`${place} has codebooks of unequal lengths`);
  return { tokens: rows.flat(), shape: [rows.length, frames] };
}

export function invalidTokens(problem: string): SpeechError {
  return new SpeechError("TOKENS_INVALID", `${problem}. Give tokens as \`speechtok tokenize\` writes them.`);
}

/** A row of JSON Lines or Parquet. */
export const tokenRow = z.object({
  id: z.union([z.string(), z.number()]).optional(),
  tokens: z.union([z.array(z.number()).transform((row) => [row]), z.array(z.array(z.number()))]),
  runLengths: z.array(z.number()).optional(),
});

/** Reads lines with a high length limit, since one may hold ten hours of 32 codebooks. */
export function readTokenLines(path: string): AsyncGenerator<Line, void> {
  return readLines(path, 500_000_000);
}

export function numbersIn(path: string, line: number, text: string): number[] {
  if (/[^\d\s]/.test(text)) throw invalidTokens(`${path}, line ${line}, holds more than whole numbers`);
  return (text.match(/\d+/g) ?? []).map(Number);
}
