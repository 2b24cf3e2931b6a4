import { join } from "node:path";
import { SpeechError } from "../../dist/index.js";
import { readStore, StoreSink } from "../../dist/store/index.js";
import { fixtures, saved, scratch } from "./files.js";

/** A store that no model made. A row has an `id` and its `data`, or else is `dropped` or has `failed`. */
export async function madeUpStore(rows, layout = {}) {
  const { path: _, ...description } = await readStore(fixtures("store-v1"));
  const path = join(scratch(), "store");
  const sink = await StoreSink.open(path, {
    ...description,
    layout: { kind: "tokens", codebooks: 1, codebookSize: 40, ...layout },
    warn() {},
  });
  for (const [ordinal, { data, failed, ...labels }] of rows.entries()) {
    const utterance = { split: "train", ordinal, source: new Uint8Array([ordinal]), ...labels };
    const error = failed && new SpeechError("AUDIO_DAMAGED", "It is damaged.");
    const result = data && { data: Int32Array.from(data), duration: 1 };
    await (await sink.admit(utterance)).write({ ...utterance, ...result, error });
  }
  await sink.commit();
  return path;
}

export const WORDS = ["[UNK]", "hello", "world", "ann", ":", "<|", "|>", "end", "a0"];

/** A tokenizer.json of whole words, whose ids are their places in `WORDS`. The `added` tokens come after those. */
export function wordTokenizer(added = [{ content: "<|end|>", special: true }]) {
  const content = {
    added_tokens: added.map((token, index) => ({ id: WORDS.length + index, ...token })),
    pre_tokenizer: { type: "Whitespace" },
    model: { type: "WordLevel", unk_token: "[UNK]", vocab: Object.fromEntries(WORDS.map((word, id) => [word, id])) },
  };
  return saved("tokenizer.json", JSON.stringify(content));
}
