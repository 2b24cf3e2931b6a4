import { messageOf, SpeechError, type TokenizerOptions, usageError } from "../core/index.js";
import { hasAudioExtension } from "../corpus/audio-names.js";
import { DEFAULT_SPLIT } from "../corpus/listing.js";
import type { DecoderSpec } from "../engine/spec.js";
import { madeWithOf } from "../formats/voicecraft-codes.js";
import { isWavName, wavSink } from "../formats/wav.js";
import { resolveModel } from "../recipes/resolve.js";
import { isStore } from "../store/index.js";
import { openTokens, recipePlaceOf, type TokenEntry } from "../store/token-source.js";
import { decoderOf, toDecoderInput } from "./decoder.js";
import { type JobObserver, type JobOutcome, runJob } from "./job.js";
import type { Item } from "./pipeline.js";

export interface DecodeJob {
  input: string;
  out: string;
  tokenizer: TokenizerOptions;
  id?: string;
  index?: number;
  limit?: number;
}

export async function runDecodeJob(request: DecodeJob, observer: JobObserver): Promise<JobOutcome> {
  const { input, out, tokenizer } = request;
  if (hasAudioExtension(out) && !isWavName(out)) {
    throw usageError(`${out} can't be written: decode writes WAV. Give a .wav file or a folder.`);
  }
  let total = 0;
  for await (const _ of select(request)) total++;
  if (total === 0) {
    const cure = "Ids have no extension, and --index counts from 0.";
    throw new SpeechError("NO_INPUT", `${input} holds no such utterance. ${cure}`);
  }
  if (total > 1 && isWavName(out)) {
    const cure = "Choose one with --id or --index, or give --out a folder.";
    throw usageError(`${input} holds ${total} utterances, and ${out} is one file. ${cure}`);
  }
  const options = await withRecipe(input, tokenizer);
  const model = await decoderOf(await resolveModel(options, { onProgress: observer.download, onlyChecks: true }));
  return runJob(
    {
      task: "decode",
      list: () => items(request, model.decoder),
      total,
      run: tokenizer,
      model: async () => ({ ...model, modelPaths: {}, warnings: [] }),
      sink: async (_layout, _model, { sampleRate }) => wavSink(out, sampleRate),
    },
    observer,
  );
}

/** Uses the input's own recipe as the model, if it has one. A --codec given as well is later checked against it. */
async function withRecipe(input: string, options: TokenizerOptions): Promise<TokenizerOptions> {
  const model = options.model ?? (isStore(input) ? input : ((await recipePlaceOf(input)) ?? madeWithOf(input)));
  if (model ?? options.codec) return { ...options, model };
  throw usageError(`${input} has no recipe of its own beside it. Name its codec with --codec or --model.`);
}

async function* select({ input, id, index, limit }: DecodeJob): AsyncGenerator<TokenEntry> {
  let [position, left] = [-1, limit ?? Number.POSITIVE_INFINITY];
  for await (const entry of (await openTokens(input)).entries()) {
    if (entry.absent) continue;
    position++;
    if ((index ?? position) !== position || (id ?? entry.id) !== entry.id) continue;
    if (left-- <= 0) return;
    yield entry;
  }
}

async function* items(request: DecodeJob, decoder: DecoderSpec): AsyncGenerator<Item<"decode">> {
  const seen = new Set<string>();
  let ordinal = 0;
  for await (const { id, read } of select(request)) {
    const item: Item<"decode"> = { id, split: DEFAULT_SPLIT, ordinal: ordinal++, source: new Float32Array() };
    try {
      if (seen.has(id)) throw new Error("An earlier utterance has this id. Decode this one with --index.");
      seen.add(id);
      const codes = await read();
      if (codes.runLengths) throw new Error("Its repeats are merged. Give a token for each frame.");
      item.source = toDecoderInput(codes, decoder);
    } catch (cause) {
      yield { ...item, error: new SpeechError("TOKENS_INVALID", messageOf(cause), { cause }) };
      continue;
    }
    yield item;
  }
}
