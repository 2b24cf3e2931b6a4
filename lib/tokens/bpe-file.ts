// A BPE as Hugging Face's tokenizer.json, where each code is one character.

import { z } from "zod";
import { messageOf, newerFormatError, SpeechError } from "../core/index.js";
import { ByteSource } from "../io/source.js";
import { readJson } from "../io/text.js";
import { Bpe, type Merge, MOST_BPE_IDS } from "./bpe.js";

const VERSION = 1;
/** Where the CJK ideographs begin, as in earlier work on BPE of speech. */
const FIRST_CHARACTER = 0x4e00;
const SURROGATES = 0xd800;
const PAST_THE_FIRST_PLANE = 0x10000 - SURROGATES;

const notesSchema = z.object({
  version: z.int().positive(),
  /** Whether it was trained on tokens without repeats. */
  dedup: z.boolean(),
  /** The hash of the weights of the quantizer that made them. */
  quantizer: z.string().optional(),
});

export type BpeNotes = Omit<z.output<typeof notesSchema>, "version">;

export interface BpeFile {
  path: string;
  bpe: Bpe;
  notes?: BpeNotes;
}

const unset = z.union([z.null(), z.literal(""), z.literal(false)]).optional();
const fileSchema = z.object({
  normalizer: unset,
  pre_tokenizer: unset,
  post_processor: unset,
  truncation: unset,
  padding: unset,
  model: z.object({
    type: z.literal("BPE").optional(),
    dropout: unset,
    continuing_subword_prefix: unset,
    end_of_word_suffix: unset,
    ignore_merges: unset,
    vocab: z.record(z.string(), z.int().min(0).lt(MOST_BPE_IDS)),
    merges: z.array(z.union([z.array(z.string()), z.string().transform((pair) => pair.split(" "))])).max(MOST_BPE_IDS),
    speechtok: notesSchema.optional(),
  }),
});

export function characterOf(code: number): string {
  const point = FIRST_CHARACTER + code;
  return String.fromCodePoint(point < SURROGATES ? point : point + PAST_THE_FIRST_PLANE);
}

export function bpeText({ bpe, notes }: Omit<BpeFile, "path">): string {
  const texts = new Map(bpe.codeIds.map((id, code) => [id, characterOf(code)]));
  const merges = bpe.merges.map(([left, right, merged]) => {
    const pair = [texts.get(left), texts.get(right)];
    texts.set(merged, pair.join(""));
    return pair.join(" ");
  });
  const vocab = Object.fromEntries(Array.from(texts, ([id, text]) => [text, id]));
  // tokenizers refuses unknown fields, except within the model.
  const model = { type: "BPE", speechtok: notes && { version: VERSION, ...notes }, vocab, merges };
  return `${JSON.stringify({ version: "1.0", added_tokens: [], decoder: { type: "Fuse" }, model }, null, 1)}\n`;
}

/** @throws {@link SpeechError} `BPE_INVALID` */
export async function readBpe(path: string): Promise<BpeFile> {
  const refuse = (cause: string) =>
    new SpeechError("BPE_INVALID", `${path} ${cause}. Give a file that \`speechtok train bpe\` wrote.`);
  const content = await ByteSource.ofFile(path)
    .then((file) => readJson(file))
    .catch((cause) => Promise.reject(new SpeechError("BPE_INVALID", messageOf(cause), { cause })));
  const { data, error } = fileSchema.safeParse(content);
  if (!data) throw refuse(`is not a plain BPE: its ${error.issues[0]?.path.slice(0, 2).join(".")} is not as expected`);
  const { speechtok: notes } = data.model;
  if (notes && notes.version > VERSION) throw newerFormatError("BPE_INVALID", path);
  const vocab = new Map(Object.entries(data.model.vocab));
  if (new Set(vocab.values()).size < vocab.size) throw refuse("gives two tokens one id");
  const codeIds: number[] = [];
  const nextId = () => vocab.get(characterOf(codeIds.length));
  for (let id = nextId(); id !== undefined; id = nextId()) codeIds.push(id);
  if (codeIds.length === 0) throw refuse("has no token for code 0, so it is not a BPE of speech tokens");
  const known = new Set<number | undefined>(codeIds);
  const merges = data.model.merges.map((pair, rank): Merge => {
    const [left, right, merged] = [...pair, pair.join("")].map((text) => vocab.get(text));
    if (pair.length !== 2 || !known.has(left) || !known.has(right) || merged === undefined) {
      throw refuse(`has a merge, number ${rank + 1}, of tokens that it lacks`);
    }
    known.add(merged);
    return [left as number, right as number, merged];
  });
  return { path, bpe: new Bpe(codeIds, merges), notes };
}
