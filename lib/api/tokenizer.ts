import { parse } from "node:path";
import { types } from "node:util";
import {
  type CallOptions,
  fieldsOfResult,
  type GivenAudio,
  type Pieces,
  type Samples,
  type SequenceOptions,
  SpeechError,
  type TokenizerOptions,
  type TokenOptions,
  type Utterance,
} from "../core/index.js";
import {
  callOptions,
  checkOptions,
  decodeOptions,
  invalidArgument,
  streamOptions,
  tokenizerOptions,
  tokenOptions,
} from "../core/option-checks.js";
import { DEFAULT_SPLIT } from "../corpus/listing.js";
import { checkAudio } from "../engine/audio.js";
import type { Codes, Result } from "../engine/binding.js";
import type { Engine } from "../engine/engine.js";
import { Decoder } from "../jobs/decoder.js";
import { tokenizeLive } from "../jobs/live.js";
import { openEngine } from "../jobs/open-engine.js";
import { processAll } from "../jobs/pipeline.js";
import { resolveModel } from "../recipes/resolve.js";
import { inApiTerms, rethrowForApi, warnInApiTerms } from "./option-names.js";

export interface Tokens {
  /** Row-major. */
  tokens: Int32Array;
  shape: [codebooks: number, frames: number];
  /** Frames a second. */
  frameRate: number;
  /** For codebooks of different rates, as in SNAC: row k repeats each of its codes `strides[k]` times. */
  strides?: number[];
  /** With `dedup`: how many frames each token lasted, before any `bpe`. */
  runLengths?: Int32Array;
  /** With the `vectors` option: what each frame's tokens stand for, summed over the codebooks. */
  vectors?: Features;
}

export interface Features {
  /** Row-major. */
  data: Float32Array;
  shape: [frames: number, width: number];
}

type WithVectors = Tokens & { vectors: Features };
type AsksVectors = TokenOptions & { vectors: true };
type Inputs = Iterable<Input> | AsyncIterable<Input>;
type StreamOptions = TokenOptions & { sampleRate?: number };

/** What `tokenizeAll` takes: audio, or audio with the labels that its result should carry. */
export type Input = GivenAudio | ({ source: GivenAudio } & Partial<Omit<Utterance, "source">>);

/** What `tokenizeAll` yields: an utterance's labels, and its tokens or the reason that it was set aside. */
export type Tokenized<Made extends Tokens = Tokens> = Pick<
  Utterance,
  "id" | "split" | "ordinal" | "start" | "end" | "text" | "speaker" | "fields"
> &
  ((Made & { /** In seconds. */ duration: number; error?: undefined }) | { error: SpeechError });

/** A loaded model. Its calls may overlap, are batched together, and never block the event loop. */
export interface Tokenizer {
  /** `cpu` or `cuda:N`, with commas between several. */
  readonly device: string;
  /** Audio at another rate is resampled to this one. */
  readonly sampleRate: number;
  /** The number of codes in each codebook, or with `bpe` of its ids; 0 without a quantizer. */
  readonly codebookSize: number;
  /** As in its {@link Tokens}. It is absent unless the codebooks have different rates. */
  readonly strides?: readonly number[];
  /** With `vectors: true`, each result has its `vectors`. */
  tokenize(audio: GivenAudio, options: AsksVectors): Promise<WithVectors>;
  /**
   * Turns one recording into tokens. Arrays are copied, so they may be reused as soon as the call returns.
   * @throws {@link SpeechError} with an `AUDIO_` code if the audio can't be used.
   */
  tokenize(audio: GivenAudio, options?: TokenOptions): Promise<Tokens>;
  /** Gives the output of the encoder's chosen layer. */
  features(audio: GivenAudio, options?: CallOptions): Promise<Features>;
  /** With `vectors: true`, each result has its `vectors`. */
  quantize(features: Features, options: AsksVectors): Promise<WithVectors>;
  /** Turns features into the tokens that `tokenize` gives for their audio. */
  quantize(features: Features, options?: TokenOptions): Promise<Tokens>;
  /**
   * Turns a language model's sequence back into audio. It must be laid out for as many codebooks as this tokenizer has.
   * @example `await tokenizer.decode(generatedIds, { template: "orpheus" });`
   */
  decode(
    ids: ArrayLike<number>,
    options: CallOptions & Omit<SequenceOptions, "pack"> & { template: string },
  ): Promise<Samples>;
  /**
   * Turns a codec's tokens, of any number of its first codebooks, back into audio, of the original's length.
   * @throws {@link SpeechError} `MODEL_UNSUPPORTED` if the model is no codec, or `TOKENS_INVALID`.
   */
  decode(tokens: Pick<Tokens, "tokens" | "shape">, options?: CallOptions): Promise<Samples>;
  /** With `vectors: true`, each result has its `vectors`. */
  tokenizeAll(inputs: Inputs, options: AsksVectors): AsyncGenerator<Tokenized<WithVectors>, void>;
  /** Tokenizes many recordings at full speed, in order. A bad one yields an `error` and the rest go on. */
  tokenizeAll(inputs: Inputs, options?: TokenOptions): AsyncGenerator<Tokenized, void>;
  /** With `vectors: true`, each result has its `vectors`. */
  tokenizeStream(pieces: Pieces, options: StreamOptions & AsksVectors): AsyncGenerator<WithVectors, void>;
  /**
   * Tokenizes audio as it comes in, and yields the new frames whenever there are any. Joined, they are what `tokenize`
   * gives for the whole. The source is read only a little ahead of the caller.
   * @param pieces - Of one channel and any length, at the model's rate unless `sampleRate` is given.
   * @throws {@link SpeechError} from the iteration: `MODEL_UNSUPPORTED` if the model looks ahead without bound.
   * @example `for await (const { tokens, shape } of tokenizer.tokenizeStream(microphone, { sampleRate: 48000 })) {}`
   */
  tokenizeStream(pieces: Pieces, options?: StreamOptions): AsyncGenerator<Tokens, void>;
  /** Lets single calls finish, ends any `tokenizeAll` or stream, and frees the model. Later calls fail with `CLOSED`. */
  close(): Promise<void>;
}

type TokenResult = Result<"tokenize" | "quantize">;

/** Frees the model of a tokenizer that was dropped without `close`. */
const dropped = new FinalizationRegistry<Engine>((engine) => void engine.close());

/**
 * Loads a model, fetching it first if it is a preset or a Hub name. With no options, it is the default preset.
 * @throws {@link SpeechError} with a `MODEL_` code, `LAYER_OUT_OF_RANGE`, `DEVICE_UNAVAILABLE` or `SETUP_REQUIRED`.
 * @example `await loadTokenizer({ encoder: "vox_pretrained.pt", layer: 18, quantizer: "data2vec_large_l18.pkl" });`
 */
export async function loadTokenizer(options?: TokenizerOptions): Promise<Tokenizer> {
  const checked = checkOptions(tokenizerOptions, options);
  const tell = (message: string) => {
    if (!checked.quiet) warnInApiTerms(message);
  };
  const describe = () => resolveModel(checked, { signal: checked.signal, inform: tell });
  const { engine, model, threads } = await openEngine(checked, describe).catch(rethrowForApi);
  for (const warning of [...model.warnings, ...engine.warnings]) tell(warning);
  return tokenizerOver({ engine, decoder: new Decoder(engine, model, threads) });
}

/** @param lease - Every method refers to it, so the engine is not freed while even a detached method is in use. */
function tokenizerOver(lease: { engine: Engine; decoder: Decoder }): Tokenizer {
  dropped.register(lease, lease.engine);
  const { device, sampleRate, codebookSize, hop, stride, strides, width } = lease.engine.traits;
  const frameRate = sampleRate / (hop * stride);
  const run: Engine["run"] = (task, source, signal, how) =>
    lease.engine.run(task, source, signal, { ...how, isSingle: true }).catch(rethrowForApi);
  const toTokens = ({ data, rows, columns, frames = columns, runLengths, vectors }: TokenResult): Tokens => ({
    tokens: data,
    shape: [rows, columns],
    frameRate,
    ...(strides && { strides: [...strides] }),
    ...(runLengths && { runLengths }),
    ...(vectors && { vectors: { data: vectors, shape: [frames, vectors.length / frames] } }),
  });
  // Each method gives `vectors` exactly when its options ask for them, which the compiler can't follow.
  return {
    device,
    sampleRate,
    codebookSize,
    ...(strides && { strides: [...strides] }),
    async tokenize(audio: GivenAudio, options?: TokenOptions) {
      return toTokens(await run("tokenize", checkAudio(audio), ...tokenCall(options)));
    },
    async features(audio, options) {
      const { data, rows, columns } = await run("features", checkAudio(audio), signalOf(options));
      return { data, shape: [rows, columns] };
    },
    async quantize(features: Features, options?: TokenOptions) {
      lease.engine.require("quantize");
      return toTokens(await run("quantize", checkFeatures(features, width), ...tokenCall(options)));
    },
    async decode(given: Pick<Tokens, "tokens" | "shape"> | ArrayLike<number>, options?: CallOptions) {
      const { signal, ...layout } =
        options instanceof AbortSignal ? { signal: options } : checkOptions(decodeOptions, options);
      const decoding = Object.values(layout).some((value) => value !== undefined)
        ? lease.decoder.decodeSequence(checkSequence(given), layout, signal)
        : lease.decoder.decode(checkTokens(given as Tokens), signal);
      const samples = await decoding.catch(rethrowForApi);
      return { samples, sampleRate };
    },
    async *tokenizeAll(inputs: Inputs, options?: TokenOptions) {
      const processed = processAll(lease.engine, "tokenize", toUtterances(inputs), ...tokenCall(options));
      for await (const { utterance, result, error } of inApiTerms(processed)) {
        const { source, error: _, expectedSamples, statedDuration, manifest, origin, dropped, ...labels } = utterance;
        if (error) yield { ...labels, error };
        else if (result) {
          const duration = result.samples / sampleRate;
          if (labels.fields) labels.fields = fieldsOfResult(labels.fields, duration);
          yield { ...labels, ...toTokens(result), duration };
        }
      }
    },
    async *tokenizeStream(pieces: Pieces, options?: StreamOptions) {
      try {
        if (!isIterable(pieces))
          throw invalidArgument("The stream", "an async iterable of Float32Array or Int16Array pieces", pieces);
        for await (const result of tokenizeLive(lease.engine, pieces, checkOptions(streamOptions, options)))
          yield toTokens(result);
      } catch (error) {
        rethrowForApi(error);
      }
    },
    close: async () => void (await Promise.all([lease.engine.close(), lease.decoder.closed()])),
  } as Tokenizer;
}

function signalOf(options: CallOptions | undefined): AbortSignal | undefined {
  return options instanceof AbortSignal ? options : checkOptions(callOptions, options).signal;
}

function tokenCall(options: TokenOptions | undefined): [AbortSignal | undefined, { vectors?: boolean }] {
  const { signal, vectors } =
    options instanceof AbortSignal ? { signal: options, vectors: false } : checkOptions(tokenOptions, options);
  return [signal, { vectors }];
}

function checkTokens(given: Pick<Tokens, "tokens" | "shape">): Codes {
  const { tokens, shape } = given ?? {};
  const fits = (types.isTypedArray(tokens) || Array.isArray(tokens)) && Array.isArray(shape) && shape.length === 2;
  if (!fits || !shape.every((size) => Number.isInteger(size) && size >= 0) || shape[0] * shape[1] !== tokens.length) {
    throw invalidArgument("The tokens", "{ tokens: Int32Array, shape: [codebooks, frames] }", given);
  }
  return { tokens: tokens.slice(), shape: [...shape] };
}

function checkSequence(given: unknown): number[] {
  const isList = types.isTypedArray(given) || Array.isArray(given);
  const ids = isList ? Array.from(given as ArrayLike<unknown>, (id) => (typeof id === "bigint" ? Number(id) : id)) : [];
  if (isList && ids.every((id) => Number.isInteger(id))) return ids as number[];
  throw invalidArgument("With a template, the sequence", "a list of whole numbers", given);
}

function checkFeatures(features: Features, width: number): Float32Array {
  const { data, shape } = features ?? {};
  const fits = types.isFloat32Array(data) && Array.isArray(shape) && shape.length === 2;
  if (!fits || !shape.every(Number.isInteger) || data.length === 0 || shape[0] * shape[1] !== data.length) {
    const expected = "{ data: Float32Array, shape: [frames, width] } of a frame or more";
    throw invalidArgument("The features", expected, features);
  }
  if (shape[1] !== width) {
    const cure = "Use the encoder that it was trained on, and lay features out as [frames, width].";
    throw new SpeechError("MODEL_MISMATCH", `The quantizer takes frames of width ${width}, not ${shape[1]}. ${cure}`);
  }
  return data;
}

/** An array of numbers is one clip, and no list. */
function isIterable(value: unknown): boolean {
  if (typeof value !== "object" || value === null || ArrayBuffer.isView(value)) return false;
  return Symbol.iterator in value || Symbol.asyncIterator in value;
}

async function* toUtterances(inputs: Inputs): AsyncGenerator<Utterance> {
  if (!isIterable(inputs)) {
    throw invalidArgument("The inputs", "a list or another iterable, such as openCorpus(folder)", inputs);
  }
  let position = 0;
  for await (const input of inputs) yield toUtterance(input, position++);
}

function toUtterance(input: Input, position: number): Utterance {
  const given = typeof input === "object" && input !== null && "source" in input ? input : { source: input };
  const name = typeof given.source === "string" ? parse(given.source).name : String(position);
  const utterance = {
    ...given,
    id: given.id ?? name,
    split: given.split ?? DEFAULT_SPLIT,
    ordinal: given.ordinal ?? position,
  };
  try {
    return { ...utterance, source: checkAudio(given.source) };
  } catch (error) {
    if (!(error instanceof SpeechError)) throw error;
    return { error, ...utterance } as Utterance;
  }
}
