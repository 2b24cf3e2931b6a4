// Drives `@huggingface/tokenizers` a word at a time, so that each word of a corpus goes through its model only once.

import type { Tokenizer } from "@huggingface/tokenizers";
import { quote, SpeechError } from "../core/index.js";

/** The ids of this many words are remembered. Most of a corpus is its commonest words. */
const MOST_WORDS = 200_000;
const LONGEST_WORD = 64;

/** Appends the ids of a text, with no special token before or after it. */
export type Encode = (text: string, ids: number[]) => void;

interface Step {
  config?: { type?: string };
  pre_tokenize_text(text: string, options?: object): string[];
}

/**
 * @param tokenizer - It is taken apart. Its pre-tokenizer must be a Sequence of restated steps.
 * @param addedIds - The added tokens that it looks for.
 */
export function encoderOver(tokenizer: Tokenizer, addedIds: ReadonlyMap<string, number>, path: string): Encode {
  const { model } = tokenizer;
  const steps: Step[] = tokenizer.pre_tokenizer.tokenizers;
  const spelling = steps.at(-1)?.config?.type === "ByteLevel" ? steps.pop() : undefined;
  // The library still normalises the text and finds its added tokens. The text between those comes back as words.
  tokenizer.pre_tokenizer = (text: string, options: object) => wordsOf(text, steps, options);
  tokenizer.model = (words: string[]) => [{ words }];

  const refuse = (token: string): never => {
    const problem = `${path} has no id for ${quote(token)}, and no token for what is unknown.`;
    throw new SpeechError("TEXT_INVALID", `${problem} Correct the text, or use another tokenizer.`);
  };
  // The model's own cache would never be hit, and evicting from it is slow.
  model.max_length_to_cache = 0;
  const known = new Map<string, number[]>();
  const learn = (word: string): number[] => {
    const tokens: string[] = model(spelling ? spelling.pre_tokenize_text(word) : [word]);
    const ids = tokens.map((token): number => model.tokens_to_ids.get(token) ?? model.unk_token_id ?? refuse(token));
    if (known.size >= MOST_WORDS) known.clear();
    // The key is a copy, since a part of a string keeps all of that string alive.
    if (word.length <= LONGEST_WORD) known.set(Buffer.from(word, "utf16le").toString("utf16le"), ids);
    return ids;
  };
  // An added token is found in its normalised form.
  const addedIdOf = (token: string) =>
    addedIds.get(token) ?? [...addedIds].find(([name]) => tokenizer.normalizer?.(name) === token)?.[1] ?? refuse(token);
  return (text, ids) => {
    for (const section of tokenizer.tokenize(text) as (string | { words: string[] })[]) {
      if (typeof section === "string") ids.push(addedIdOf(section));
      else for (const word of section.words) for (const id of known.get(word) ?? learn(word)) ids.push(id);
    }
  };
}

/** Does what a Sequence does, without `flat`, which takes longer than the steps themselves. */
function wordsOf(text: string, steps: Step[], options: object): string[] {
  let words = [text];
  for (const step of steps) {
    const finer: string[] = [];
    for (const word of words) for (const piece of step.pre_tokenize_text(word, options)) finer.push(piece);
    words = finer;
  }
  return words;
}
