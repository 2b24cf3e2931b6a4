import { SpeechError } from "../core/errors.js";
import type { Codes } from "../engine/binding.js";

export type StoredTokens = Codes & { runLengths?: ArrayLike<number> };

/** `read` throws if this utterance alone is unusable. */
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
  if (rows.some((row) => row.length !== frames)) throw invalid(`${place} has codebooks of unequal lengths`);
  return { tokens: rows.flat(), shape: [rows.length, frames] };
}

export function invalid(problem: string): SpeechError {
  return new SpeechError("TOKENS_INVALID", `${problem}. Give tokens as \`speechtok tokenize\` writes them.`);
}
