import { z } from "zod";
import { type JsonObject, SpeechError, sumOf } from "../core/index.js";
import type { Codes } from "../engine/binding.js";
import { type Line, readLines } from "../io/lines.js";
import { MOST_STRIDE, repeatEach } from "../tokens/layout.js";

// What the readers of token files give, and what they share.

export interface StoredTokens extends Codes {
  runLengths?: ArrayLike<number>;
  /** For a language model's sequence: the number of ids at its end that did not fill a frame. */
  unused?: number;
}

/** One utterance in a token file. `read` throws if just this utterance is unusable. */
export interface TokenEntry {
  id: string;
  /** Set where the id is only the entry's position. */
  unnamed?: boolean;
  /** Set for a store's utterance that was set aside or dropped. It keeps its place, and has no tokens. */
  absent?: boolean;
  /** Set where the file says that its numbers are a language model's ids, and no codes. */
  isSequence?: boolean;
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

/** Other programs save integers in 64 bits. */
const integers = z.array(z.union([z.int(), z.bigint().transform(Number)]));
const sequenceRow = z.object({
  // A model's `generate` gives a batch.
  input_ids: z.union([integers.transform((only) => [only]), z.array(integers).max(65_536)]),
  lengths: integers.optional(),
  ids: z.array(z.string()).optional(),
});

/** The sequences in a row that has `input_ids`: one, or several if it is packed or a batch. */
export function* sequencesIn(given: JsonObject, place: string, position: number): Generator<TokenEntry> {
  const { id = position, split, input_ids: _, ids, lengths, ...labels } = given;
  const entry = { id: String(id), unnamed: given.id === undefined, isSequence: true };
  const common = { ...entry, split: typeof split === "string" ? split : undefined, labels };
  const row = sequenceRow.safeParse(given).data;
  const all = ([] as number[]).concat(...(row?.input_ids ?? []));
  const sizes = row?.lengths ?? row?.input_ids.map(({ length }) => length) ?? [];
  if (!row || sizes.some((size) => size < 0) || sumOf(sizes) > all.length) {
    const problem = `${place} has input_ids that are no list of whole numbers, or that do not fit its lengths`;
    yield { ...common, read: () => Promise.reject(invalidTokens(problem)) };
    return;
  }
  let next = 0;
  for (const [index, size] of sizes.entries()) {
    const tokens = all.slice(next, next + size);
    next += size;
    const own = row.ids?.[index];
    const named = own === undefined ? sizes.length > 1 && { id: `${id}-${index}` } : { id: own, unnamed: false };
    yield { ...common, ...named, read: async () => ({ tokens, shape: [1, size] }) };
  }
}

/** Reads lines with a high length limit, since one may hold ten hours of 32 codebooks. */
export function readTokenLines(path: string): AsyncGenerator<Line, void> {
  return readLines(path, 500_000_000);
}

export function numbersIn(path: string, line: number, text: string): number[] {
  if (/[^\d\s]/.test(text)) throw invalidTokens(`${path}, line ${line}, holds more than whole numbers`);
  return (text.match(/\d+/g) ?? []).map(Number);
}
