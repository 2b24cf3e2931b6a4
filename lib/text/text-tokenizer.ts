// A language model's text tokenizer, from a Hugging Face tokenizer.json.

import { join } from "node:path";
import { z } from "zod";
import { messageOf, SpeechError } from "../core/index.js";
import { asModelError } from "../families/common/refusals.js";
import { hashFile } from "../io/checksum.js";
import { LIMITS } from "../io/limits.js";
import { ByteSource, statIfPresent } from "../io/source.js";
import { readJson } from "../io/text.js";
import { fetchHubFile, type HubOptions, isHubName } from "../net/hub/models.js";
import { isApproximate, restated, stepsOf } from "./tokenizer-steps.js";
import { type Encode, encoderOver } from "./word-encoder.js";

const FILE = "tokenizer.json";

const idSchema = z.int32().min(0);
const fileSchema = z.looseObject({
  model: z.looseObject({
    vocab: z.union([z.array(z.tuple([z.string(), z.number()])), z.record(z.string(), idSchema)]),
    unk_token: z.string().nullish(),
    unk_id: idSchema.nullish(),
  }),
  added_tokens: z
    .array(z.looseObject({ id: idSchema, content: z.string(), special: z.boolean().optional() }))
    .default([]),
});
type TokenizerFile = z.output<typeof fileSchema>;
export type AddedToken = TokenizerFile["added_tokens"][number];

export class TextTokenizer {
  /** The id of every token, the added ones included. */
  readonly ids: ReadonlyMap<string, number>;
  readonly added: ReadonlySet<string>;
  /** One past the highest id. */
  readonly size: number = 0;

  private constructor(
    readonly path: string,
    readonly sha256: string,
    private readonly file: TokenizerFile,
  ) {
    const { vocab } = file.model;
    const own = Array.isArray(vocab) ? vocab.map(([token], id) => [token, id] as const) : Object.entries(vocab);
    this.ids = new Map([...own, ...file.added_tokens.map(({ content, id }) => [content, id] as const)]);
    this.added = new Set(file.added_tokens.map(({ content }) => content));
    for (const id of this.ids.values()) this.size = Math.max(this.size, id + 1);
  }

  get addedTokens(): readonly AddedToken[] {
    return this.file.added_tokens;
  }

  /** @param given - The file, its folder, or a Hub name. */
  static async load(given: string, hub: HubOptions): Promise<TextTokenizer> {
    const path = await locate(given, hub);
    const content = await ByteSource.ofFile(path)
      .then((file) => readJson(file, "JSON", LIMITS.textTokenizerBytes))
      .catch(asModelError);
    const { error } = fileSchema.safeParse(content);
    if (error) throw notATokenizer(path, `${error.issues[0]?.path.join(".")} is missing or wrong`);
    // The checked copy is not used, since it would lack a token named __proto__.
    return new TextTokenizer(path, await hashFile(path, "sha256"), { added_tokens: [], ...content } as never);
  }

  /** @param isReserved - Says which added tokens stay plain text if a transcript spells them. */
  async encoder(isReserved: (token: AddedToken) => boolean, warn: (message: string) => void): Promise<Encode> {
    const { model, added_tokens: added, normalizer = null, pre_tokenizer: preTokenizer } = this.file;
    const steps = stepsOf(preTokenizer).flatMap(restated);
    const doubtful = [...stepsOf(normalizer), ...steps].find(isApproximate);
    if (doubtful) {
      const effect = "unusual characters may get other ids than in Python. Compare a few of your transcripts.";
      warn(`${this.path} has a ${doubtful.type} step that is only approximated here, so ${effect}`);
    }
    const active = added.filter((token) => !isReserved(token));
    const activeIds = new Map(active.map(({ content, id }) => [content, id]));
    // A Unigram model would find a reserved token among its own pieces, so there it gets a name that no text has.
    const isInactive = (token: string) => this.added.has(token) && !activeIds.has(token);
    const vocab = Array.isArray(model.vocab)
      ? model.vocab.map(([token, score]) => [isInactive(token) ? `\uDFFF${token}` : token, score])
      : model.vocab;

    const { Tokenizer } = await import("@huggingface/tokenizers");
    const normalizers = stepsOf(normalizer).flatMap(restated);
    const parts = {
      normalizer: normalizer && { type: "Sequence", normalizers },
      pre_tokenizer: { type: "Sequence", pretokenizers: steps },
      added_tokens: active,
    };
    let tokenizer: InstanceType<typeof Tokenizer>;
    try {
      const content = { ...parts, model: { ...model, vocab }, post_processor: null, decoder: null };
      tokenizer = new Tokenizer(content, { unk_token: model.unk_token });
    } catch (error) {
      throw notATokenizer(this.path, messageOf(error));
    }
    return encoderOver(tokenizer, activeIds, this.path);
  }
}

async function locate(given: string, hub: HubOptions): Promise<string> {
  const found = await statIfPresent(given);
  const name = given.replace(/^hf:\/\//, "");
  if (!found && isHubName(name)) return fetchHubFile(name, FILE, hub);
  const path = found?.isDirectory() ? join(given, FILE) : given;
  if (await statIfPresent(path)) return path;
  const cure = `Give --text-tokenizer a ${FILE}, its folder, or a Hub name such as openai-community/gpt2.`;
  throw new SpeechError("MODEL_NOT_FOUND", `${path} does not exist. ${cure}`);
}

function notATokenizer(path: string, reason: string): SpeechError {
  const cure = `Give the ${FILE} that \`save_pretrained\` of transformers writes.`;
  return new SpeechError("MODEL_INVALID", `${path} can't be used as a text tokenizer (${reason}). ${cure}`);
}
