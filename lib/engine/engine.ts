import { types } from "node:util";
import {
  type Audio,
  abortError,
  isDeferred,
  onAbort,
  onExit,
  placeOf,
  type ReadyAudio,
  SpeechError,
  throwIfAborted,
  usageError,
} from "../core/index.js";
import {
  binding,
  type EngineOptions,
  type Handling,
  type MeasuredPlan,
  type ModelTraits,
  type NativeEngine,
  type Outcome,
  type Result,
  type Task,
  toSpeechError,
  type Verdict,
} from "./binding.js";
import { gpuVisible } from "./hardware.js";
import { bytesOf, isWorthStreaming, type PieceStream, runInPieces } from "./in-pieces.js";

const LOADING = 0;
/** A single call on less audio than this goes ahead of other work. It is about a minute of WAV at 16 kHz. */
const SHORT_BYTES = 2 << 20;

function closedError(): SpeechError {
  return new SpeechError("CLOSED", "This tokenizer is closed. Load another with loadTokenizer.");
}

/** A last step that all tokens go through, such as the merging of repeats. */
export interface TokenTransform {
  traits(traits: ModelTraits): ModelTraits;
  tokens(tokens: Int32Array): Pick<Result<"tokenize">, "data" | "runLengths">;
}

/** A native engine, as promises. It keeps the process alive only while a call is waiting. */
export class Engine {
  traits!: ModelTraits;
  readonly #native: NativeEngine;
  readonly #waiting = new Map<number, { settle(outcome: Outcome<unknown>): void; settled: Promise<unknown> }>();
  readonly #loading = new Set<Promise<unknown>>();
  readonly #closing = new AbortController();
  readonly #stopWatchingExit: () => void;
  #closed?: Promise<void>;
  #lastRequest = LOADING;

  private constructor(
    options: EngineOptions,
    private readonly transform: TokenTransform | undefined,
  ) {
    this.#native = new (binding().Engine)({ ...options, gpuVisible: gpuVisible() }, (request, outcome) =>
      this.#waiting.get(request)?.settle(outcome),
    );
    // Its threads must stop before the process runs libtorch's destructors.
    this.#stopWatchingExit = onExit(() => this.#native.closeNow());
  }

  static async open(options: EngineOptions, signal?: AbortSignal, transform?: TokenTransform): Promise<Engine> {
    throwIfAborted(signal);
    const engine = new Engine(options, transform);
    try {
      const traits = await engine.#outcomeOf<Omit<ModelTraits, "device">>(LOADING, undefined, signal);
      engine.traits = { ...traits, device: options.devices.join() };
      if (transform) engine.traits = transform.traits(engine.traits);
      return engine;
    } catch (error) {
      await engine.close();
      throw error;
    }
  }

  /** Finds how much of a model can be narrowed on one device. It takes as long as some minutes of speech would. */
  static async measurePlan(
    options: EngineOptions & { measureOn: string },
    signal?: AbortSignal,
  ): Promise<MeasuredPlan> {
    const engine = await Engine.open(options, signal);
    const measured = engine.#native.measuredPlan();
    await engine.close();
    return measured;
  }

  /** Aborts when `close` is called. */
  get closing(): AbortSignal {
    return this.#closing.signal;
  }

  /** The audio encoded so far. It moves with each chunk, so it shows progress inside a long recording. */
  get secondsDone(): number {
    return this.#native.samplesDone() / this.traits.sampleRate;
  }

  /** The time so far in each stage, over all replicas. Empty unless the engine is `profiled`. */
  get stageSeconds(): Record<string, number> {
    return this.#native.stageSeconds();
  }

  /** One for each GPU that ran its self-check. */
  get verdicts(): Verdict[] {
    return this.#native.verdicts();
  }

  /** A warning for each GPU that does not run the model as it was asked for. */
  get warnings(): string[] {
    return this.verdicts.map(({ warning }) => warning).filter(Boolean);
  }

  /**
   * Runs one task. Audio in memory is copied before this returns, so the caller may reuse its arrays.
   * @param how - `isSingle` says that someone is waiting for just this result.
   */
  async run<Kind extends Task>(
    task: Kind,
    source: Audio | Float32Array,
    signal?: AbortSignal,
    { vectors = false, isSingle = false } = {},
  ): Promise<Result<Kind>> {
    this.require(task);
    throwIfAborted(signal);
    const ready = isDeferred(source) ? await this.#hold(Promise.resolve(source.load(signal))) : source;
    throwIfAborted(signal);
    const place = placeOf(ready) ?? placeOf(source);
    let result: Result<Kind>;
    if (isWorthStreaming(ready, this.traits)) {
      // Bytes are copied now, since they are read only later.
      const own = types.isUint8Array(ready) ? new Uint8Array(ready) : ready;
      const audio = place === undefined ? own : { place, load: async () => own };
      const stream = this.#openStream(task, { vectors }, place, signal);
      result = (await this.#hold(runInPieces(audio, stream, this.traits, signal))) as Result<Kind>;
    } else {
      const urgency = isSingle && bytesOf(ready) <= SHORT_BYTES ? "short" : undefined;
      result = await this.#submit<Kind>(task, ready, { vectors, urgency }, place, signal);
    }
    if (!this.transform || !(result.data instanceof Int32Array)) return result;
    const reduced = this.transform.tokens(result.data);
    return Object.assign(result, reduced, { columns: reduced.data.length, frames: result.columns });
  }

  /** @throws {@link SpeechError} `MODEL_UNSUPPORTED` if the tokens can't be known before the audio ends. */
  openLive(signal: AbortSignal, { vectors }: Pick<Handling, "vectors">): PieceStream {
    this.require("tokenize");
    const reason = !this.traits.runsLive
      ? "each of its frames depends on audio that comes any time later. Use Mimi, EnCodec, DAC or SNAC, or cut the audio into utterances for `tokenize`"
      : this.transform && "--dedup and --bpe need the tokens that come later. Load it without them";
    if (reason) throw new SpeechError("MODEL_UNSUPPORTED", `This model can't take a stream: ${reason}.`);
    return this.#openStream("tokenize", { vectors, urgency: "live" }, undefined, signal);
  }

  /** Aborts `stop` with the right error when the caller aborts or the engine closes. Returns what ends the listening. */
  abortOnEnd(stop: AbortController, signal: AbortSignal | undefined): () => void {
    const listeners = [
      onAbort(signal, () => stop.abort(abortError(signal))),
      onAbort(this.closing, () => stop.abort(closedError())),
    ];
    return () => {
      for (const stopListening of listeners) stopListening();
    };
  }

  /** Throws unless the engine can do this kind of work now. */
  require(task: Task): void {
    if (this.closing.aborted) throw closedError();
    if ((task === "tokenize" || task === "quantize") && this.traits.codebooks === 0) {
      throw usageError("Tokens need a quantizer. Give one beside the encoder, or use a preset.");
    }
  }

  /** Lets the calls that are waiting finish, then frees the model. */
  close(): Promise<void> {
    this.#closing.abort();
    this.#closed ??= this.#finishAndFree();
    return this.#closed;
  }

  #openStream(task: Task, how: Handling, place: string | undefined, signal: AbortSignal | undefined): PieceStream {
    const stream = ++this.#lastRequest;
    return {
      push: async (samples, isLast) => this.#submit(task, samples, { ...how, stream, isLast }, place, signal),
      close: () => this.#native.forgetStream(stream),
    };
  }

  #submit<Kind extends Task>(
    task: Kind,
    source: ReadyAudio | Float32Array,
    how: Handling,
    place: string | undefined,
    signal: AbortSignal | undefined,
  ): Promise<Result<Kind>> {
    throwIfAborted(signal);
    const request = ++this.#lastRequest;
    this.#native.submit(request, task, source, how);
    return this.#outcomeOf(request, place, signal);
  }

  /** Makes `close` wait for work that has no request in the engine just now. */
  #hold<Value>(work: Promise<Value>): Promise<Value> {
    const held: Promise<Value> = work.finally(() => this.#loading.delete(held));
    this.#loading.add(held);
    return held;
  }

  async #finishAndFree(): Promise<void> {
    do await Promise.allSettled([...this.#loading, ...Array.from(this.#waiting.values(), ({ settled }) => settled)]);
    while (this.#loading.size + this.#waiting.size > 0);
    await this.#native.close();
    this.#stopWatchingExit();
  }

  #outcomeOf<Value>(request: number, path: string | undefined, signal: AbortSignal | undefined): Promise<Value> {
    let settle!: (outcome: Outcome<unknown>) => void;
    const settled = new Promise<Value>((resolve, reject) => {
      const forget = () => {
        stopListening();
        this.#waiting.delete(request);
        if (this.#waiting.size === 0) this.#native.keepAlive(false);
      };
      const stopListening = onAbort(signal, () => {
        this.#native.cancel(request);
        forget();
        reject(abortError(signal));
      });
      settle = (outcome) => {
        forget();
        if (outcome.error) reject(toSpeechError(outcome.error, path));
        else resolve(outcome.value as Value);
      };
    });
    if (this.#waiting.size === 0) this.#native.keepAlive(true);
    this.#waiting.set(request, { settle, settled });
    return settled;
  }
}
