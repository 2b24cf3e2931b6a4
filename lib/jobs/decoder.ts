import { type SequenceOptions, SpeechError, usageError } from "../core/index.js";
import type { Codes } from "../engine/binding.js";
import { Engine } from "../engine/engine.js";
import type { DecoderSpec } from "../engine/spec.js";
import { familyOfEncoder } from "../families/table.js";
import type { HubOptions } from "../net/hub/models.js";
import type { Model } from "../recipes/recipe.js";
import type { AudioIds } from "../sequences/audio-ids.js";
import { idsIn, templateOf } from "../sequences/template.js";
import { audioIdsOf, refuseCollisions } from "../sequences/vocabulary.js";
import { TextTokenizer } from "../text/text-tokenizer.js";
import { repeatEach } from "../tokens/layout.js";

/** The model that turns this one's tokens back into audio. */
export async function decoderOf({ encoder, codec, reduction }: Model): Promise<Model & { decoder: DecoderSpec }> {
  if (codec?.readDecoder && reduction) {
    const cure = "Give a token for each frame, as `speechtok export --restore` writes them.";
    throw usageError(`Tokens after --dedup or --bpe can't be decoded. ${cure}`);
  }
  if (codec?.readDecoder) return { encoder, decoder: await codec.readDecoder(), maxChunk: 0, precision: "fp32" };
  const cure = codec
    ? `speechtok only encodes with ${familyOfEncoder(encoder)?.title}, so decode with the model's own toolkit.`
    : "Only a codec's can, so tokenize the audio again with --codec.";
  throw new SpeechError("MODEL_UNSUPPORTED", `The tokens of ${encoder.path} can't be turned back into audio. ${cure}`);
}

/** Where a template puts this codec's codes among a language model's ids. */
export async function audioIdsFor(
  { template: given, offset, textTokenizer }: SequenceOptions,
  { encoder, codec }: Model,
  { path, codebookSize }: DecoderSpec,
  hub: HubOptions,
): Promise<AudioIds> {
  if (given === undefined)
    throw usageError("--offset and --text-tokenizer describe sequences, so give --template too.");
  const template = templateOf(given);
  const tokenizer = textTokenizer === undefined ? undefined : await TextTokenizer.load(textTokenizer, hub);
  const origin = { place: path, family: encoder.family, sampleRate: Number(encoder.settings.sampleRate) };
  const codes = { codebooks: codec?.codebooks ?? 1, codebookSize, strides: codec?.strides };
  const audio = audioIdsOf(template, { ...origin, ...codes }, offset, tokenizer);
  refuseCollisions(audio, idsIn(template.pieces), tokenizer);
  return audio;
}

/** Lays codes out as a decoder takes them: `[frames, codebooks]`, with -1 in the codebooks that are not used. */
export function toDecoderInput(codes: Codes, decoder: DecoderSpec): Float32Array {
  const {
    tokens,
    shape: [used, frames],
  } = atFinestRate(codes, decoder);
  const { codebooks, codebookSize: size, path } = decoder;
  const cure =
    "Use the codec that made them, and lay them out as [codebooks, frames]. A language model's ids need --template.";
  const refuse = (problem: string) => new SpeechError("TOKENS_INVALID", `${problem}. ${cure}`);
  if (used === 0 || frames === 0) throw new SpeechError("TOKENS_INVALID", "There are no codes to decode.");
  if (used > codebooks) throw refuse(`The codes have ${used} codebooks, but ${path} has ${codebooks}`);
  const input = new Float32Array(frames * codebooks).fill(-1);
  for (let index = 0; index < used * frames; index++) {
    const code = tokens[index] ?? Number.NaN;
    if (!Number.isInteger(code) || code < 0 || code >= size)
      throw refuse(`The codes hold ${code}, but those of ${path} run from 0 to ${size - 1}`);
    input[(index % frames) * codebooks + Math.floor(index / frames)] = code;
  }
  return input;
}

/** A file that holds only the coarser codebooks, each at its own rate, has fewer frames than the decoder needs. */
function atFinestRate(codes: Codes, { strides: own = [], path }: DecoderSpec): Codes {
  const { tokens, shape, strides } = codes;
  if (!strides) return codes;
  const [times = 1, ...others] = strides.map((stride, index) => (own[index] ?? 1) / stride);
  if (!Number.isInteger(times) || others.some((other) => other !== times)) {
    const problem = `The codes have codebooks of unequal lengths, which do not fit the rates of ${path}.`;
    throw new SpeechError("TOKENS_INVALID", `${problem} Use the codec that made them.`);
  }
  return { tokens: repeatEach(tokens, times), shape: [shape[0], shape[1] * times] };
}

/** A tokenizer's engine for decoding. It loads on first use, as most users never decode, and closes with its owner. */
export class Decoder {
  #opened?: Promise<{ engine: Engine; spec: DecoderSpec }>;
  readonly #calls = new Set<Promise<unknown>>();
  #closed: Promise<unknown> | undefined;

  constructor(
    private readonly owner: Engine,
    private readonly model: Model,
    private readonly threads: number,
  ) {
    owner.closing.addEventListener("abort", () => (this.#closed = this.#close()), { once: true });
  }

  decode(codes: Codes, signal?: AbortSignal): Promise<Float32Array> {
    return this.#run(async () => codes, signal);
  }

  /** Decodes a language model's sequence. The ids of an unfinished last frame are passed over. */
  decodeSequence(ids: number[], layout: SequenceOptions, signal?: AbortSignal): Promise<Float32Array> {
    return this.#run(async (spec) => (await audioIdsFor(layout, this.model, spec, { signal })).read(ids), signal);
  }

  async #run(codesFor: (spec: DecoderSpec) => Promise<Codes>, signal?: AbortSignal): Promise<Float32Array> {
    this.owner.require("decode");
    this.#opened ??= this.#open();
    const call = this.#opened.then(async ({ engine, spec }) =>
      engine.run("decode", toDecoderInput(await codesFor(spec), spec), signal),
    );
    this.#calls.add(call);
    return (await call.finally(() => this.#calls.delete(call))).data;
  }

  /** After the owner's `close`, resolves once this engine is freed too. */
  async closed(): Promise<void> {
    await this.#closed;
  }

  async #open(): Promise<{ engine: Engine; spec: DecoderSpec }> {
    const model = await decoderOf(this.model);
    const devices = this.owner.traits.device.split(",");
    return { engine: await Engine.open({ ...model, devices, threads: this.threads }), spec: model.decoder };
  }

  async #close(): Promise<void> {
    await Promise.allSettled(this.#calls);
    await (await this.#opened?.catch(() => undefined))?.engine.close();
  }
}
