import {
  type Audio,
  abortError,
  type DeferredAudio,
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

const LOADING = 0;

export function closedError(): SpeechError {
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

  /** Runs one task. Audio in memory is copied before this returns, so the caller may reuse its arrays. */
  async run<Kind extends Task>(
    task: Kind,
    source: Audio | Float32Array,
    signal?: AbortSignal,
    { vectors = false } = {},
  ): Promise<Result<Kind>> {
    this.require(task);
    throwIfAborted(signal);
    const ready = isDeferred(source) ? await this.#load(source, signal) : source;
    throwIfAborted(signal);
    const request = ++this.#lastRequest;
    this.#native.submit(request, task, ready, vectors);
    const result = await this.#outcomeOf<Result<Kind>>(request, placeOf(ready) ?? placeOf(source), signal);
    if (!this.transform || !(result.data instanceof Int32Array)) return result;
    const reduced = this.transform.tokens(result.data);
    return Object.assign(result, reduced, { columns: reduced.data.length, frames: result.columns });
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

  #load(source: DeferredAudio, signal: AbortSignal | undefined): Promise<ReadyAudio> {
    const loading: Promise<ReadyAudio> = Promise.resolve(source.load(signal)).finally(() =>
      this.#loading.delete(loading),
    );
    this.#loading.add(loading);
    return loading;
  }

  async #finishAndFree(): Promise<void> {
    await Promise.allSettled(this.#loading);
    await Promise.allSettled(Array.from(this.#waiting.values(), ({ settled }) => settled));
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
