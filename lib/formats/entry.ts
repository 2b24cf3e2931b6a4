import { z } from "zod";
import { type JsonObject, SpeechError } from "../core/index.js";
import type { Codes } from "../engine/binding.js";
import { type Line, readLines } from "../io/lines.js";
import { MOST_STRIDE, repeatEach } from "../tokens/layout.js";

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
  /** Whatever else the file says of it, such as its speaker, its duration and its kept fields. */
  labels?: JsonObject;
  read(): Promise<StoredTokens>;
}

export function fromRows(place: string, rows: number[][]): Codes {
  const frames = rows[0]?.length ?? 0;
  if (rows.some((row) => row.length !== frames)) throw invalidTokens(`${place} has codebooks of unequal lengths`);
  return { tokens: rows.flat(), shape: [rows.length, frames] };
}

/** For the formats that hold each codebook at its own rate. The shorter rows are brought to the rate of the longest. */
export function fromOwnRates(place: string, rows: number[][]): Codes {
  const frames = rows.reduce((most, row) => Math.max(most, row.length), 0);
  const strides = rows.map((row) => frames / row.length);
  const areAtOneRate = rows.length > 1 && strides.every((stride) => stride === 1);
  if (areAtOneRate || !strides.every((stride) => Number.isInteger(stride) && stride <= MOST_STRIDE))
    return fromRows(place, rows);
  const repeated = rows.map((row) => Array.from(repeatEach(row, frames / row.length)));
  return { ...fromRows(place, repeated), strides };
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
