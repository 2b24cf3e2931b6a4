import { existsSync } from "node:fs";
import {
  counted,
  messageOf,
  type SequenceOptions,
  SpeechError,
  type TokenizerOptions,
  usageError,
} from "../core/index.js";
import { hasAudioExtension } from "../corpus/audio-names.js";
import { DEFAULT_SPLIT } from "../corpus/listing.js";
import type { DecoderSpec } from "../engine/spec.js";
import { madeWithOf } from "../formats/voicecraft-codes.js";
import { isWavName, wavSink } from "../formats/wav.js";
import { resolveModel } from "../recipes/resolve.js";
import { isStore } from "../store/index.js";
import { openTokens, recipePlaceOf, recordedAudioIds, type TokenEntry } from "../store/token-source.js";
import { audioIdsFor, decoderOf, toDecoderInput } from "./decoder.js";
import { type JobObserver, type JobOutcome, runJob } from "./job.js";
import type { Item } from "./pipeline.js";

export interface DecodeJob {
  input: string;
  out: string;
  tokenizer: TokenizerOptions;
  /** Describes a language model's sequences, in place of any record of their own. */
  layout?: SequenceOptions;
  id?: string;
  index?: number;
  limit?: number;
}

export async function runDecodeJob(request: DecodeJob, observer: JobObserver): Promise<JobOutcome> {
  const { input, out, tokenizer, layout } = request;
  if (hasAudioExtension(out) && !isWavName(out)) {
    throw usageError(`${out} can't be written: decode writes WAV. Give a .wav file or a folder.`);
  }
  if (!existsSync(input)) throw new SpeechError("NO_INPUT", `${input} does not exist. Check the path.`);
  if (layout && isStore(input))
    throw usageError(`${input} is a store, which holds no sequences. Leave out --template.`);
  const own = isStore(input) ? input : ((await recipePlaceOf(input)) ?? madeWithOf(input));
  const named = await recipeNamedBy(tokenizer.model);
  // A --codec that is given beside a recipe is checked against it.
  const options = { ...tokenizer, model: named ?? tokenizer.model ?? own };
  if ((options.model ?? options.codec) === undefined) {
    throw usageError(`${input} has no recipe of its own beside it. Name its codec with --codec or --model.`);
  }
  const hub = { onProgress: observer.download, signal: observer.signal };
  const codec = await resolveModel(options, { ...hub, onlyChecks: true });
  const model = await decoderOf(codec);
  // What a model has generated has no recipe, and takes the layout of the export that --model names.
  const audio = layout
    ? await audioIdsFor(layout, codec, model.decoder, hub)
    : await recordedAudioIds(own ? undefined : named);
  const { entries } = await openTokens(input, { audio });

  let total = 0;
  for await (const _ of select(entries(), request)) total++;
  if (total === 0) {
    const cure = "Ids have no extension, and --index counts from 0.";
    throw new SpeechError("NO_INPUT", `${input} holds no such utterance. ${cure}`);
  }
  if (total > 1 && isWavName(out)) {
    const cure = "Choose one with --id or --index, or give --out a folder.";
    throw usageError(`${input} holds ${total} utterances, and ${out} is one file. ${cure}`);
  }
  return runJob(
    {
      task: "decode",
      list: (listener) => items(select(entries(), request), model.decoder, listener?.onWarning),
      total,
      run: tokenizer,
      model: async () => ({ ...model, modelPaths: {}, warnings: [] }),
      sink: async (_layout, _model, { sampleRate }) => wavSink(out, sampleRate),
    },
    observer,
  );
}

/** The file with the recipe, if --model names a recipe or a file of tokens. */
async function recipeNamedBy(model: string | undefined): Promise<string | undefined> {
  if (model === undefined || !existsSync(model)) return undefined;
  return model.endsWith(".recipe.json") ? model : recipePlaceOf(model);
}

async function* select(
  entries: AsyncIterable<TokenEntry>,
  { id, index, limit }: DecodeJob,
): AsyncGenerator<TokenEntry> {
  // Later rows of a large file need not be read once the wanted one is found.
  let [position, left] = [-1, index === undefined ? (limit ?? Number.POSITIVE_INFINITY) : 1];
  for await (const entry of entries) {
    if (entry.absent) continue;
    position++;
    if ((index ?? position) !== position || (id ?? entry.id) !== entry.id) continue;
    yield entry;
    if (--left <= 0) return;
  }
}

async function* items(
  entries: AsyncIterable<TokenEntry>,
  decoder: DecoderSpec,
  warn?: (message: string) => void,
): AsyncGenerator<Item<"decode">> {
  const seen = new Set<string>();
  let ordinal = 0;
  for await (const { id, read } of entries) {
    const item: Item<"decode"> = { id, split: DEFAULT_SPLIT, ordinal: ordinal++, source: new Float32Array() };
    try {
      if (seen.has(id)) throw new Error("An earlier utterance has this id. Decode this one with --index.");
      seen.add(id);
      const codes = await read();
      if (codes.runLengths) throw new Error("Its repeats are merged. Give a token for each frame.");
      if (codes.unused) warn?.(`${id} ends within a frame, which is left out with its ${counted(codes.unused, "id")}.`);
      item.source = toDecoderInput(codes, decoder);
    } catch (cause) {
      yield { ...item, error: new SpeechError("TOKENS_INVALID", messageOf(cause), { cause }) };
      continue;
    }
    yield item;
  }
}
