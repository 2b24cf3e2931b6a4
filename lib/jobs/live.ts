// Tokens from audio that is still coming in.

import { EventEmitter, once } from "node:events";
import { types } from "node:util";
import { type Pieces, SpeechError, throwIfAborted } from "../core/index.js";
import { invalidArgument } from "../core/option-checks.js";
import { toFloats } from "../engine/audio.js";
import { binding, type Result } from "../engine/binding.js";
import type { Engine } from "../engine/engine.js";
import { SampleQueue } from "../engine/long-audio.js";

/** A source is not asked for more while this much of it is waiting. What has piled up is then run as one piece. */
const MOST_WAITING_SECONDS = 2;

export interface LiveOptions {
  sampleRate?: number;
  vectors?: boolean;
  signal?: AbortSignal;
}

/** Yields the new frames whenever there are any. */
export async function* tokenizeLive(
  engine: Engine,
  pieces: Pieces,
  options: LiveOptions,
): AsyncGenerator<Result<"tokenize">, void> {
  const { sampleRate, hop } = engine.traits;
  throwIfAborted(options.signal);
  const stop = new AbortController();
  const stream = engine.openLive(stop.signal, options);
  const stopListening = engine.abortOnEnd(stop, options.signal);
  const intake = new Intake(pieces, options.sampleRate ?? sampleRate, sampleRate, stop.signal);
  try {
    for (let [pushed, isLast] = [0, false]; !isLast; ) {
      // No frame can be finished before the next multiple of the hop.
      const piece = await intake.take(hop - (pushed % hop));
      [pushed, isLast] = [pushed + piece.samples.length, piece.isLast];
      if (pushed === 0)
        throw new SpeechError("AUDIO_TOO_SHORT", "The stream ended without any samples. Check its source.");
      const result = await stream.push(piece.samples, isLast);
      if (result.columns > 0) yield result as Result<"tokenize">;
    }
  } catch (error) {
    throw stop.signal.reason ?? error;
  } finally {
    stopListening();
    stop.abort();
    stream.close();
  }
}

/** Reads the source beside the model's work, and brings it to the model's rate. */
class Intake {
  readonly #waiting = new SampleQueue();
  readonly #events = new EventEmitter();
  #end?: { failure?: unknown };

  constructor(
    pieces: Pieces,
    private readonly fromRate: number,
    private readonly toRate: number,
    private readonly stopped: AbortSignal,
  ) {
    this.#read(pieces)
      .then(
        () => ({}),
        (failure) => ({ failure }),
      )
      .then((end) => {
        this.#end = end;
        this.#events.emit("change");
      });
  }

  /** Waits for at least so many samples, or for the end. If the source has failed, that comes after its samples. */
  async take(least: number): Promise<{ samples: Float32Array; isLast: boolean }> {
    this.stopped.throwIfAborted();
    while (this.#waiting.length < least && !this.#end) await once(this.#events, "change", { signal: this.stopped });
    const hasFailed = this.#end !== undefined && "failure" in this.#end;
    if (hasFailed && this.#waiting.length === 0) throw this.#end?.failure;
    const piece = { samples: this.#waiting.take(), isLast: this.#end !== undefined && !hasFailed };
    this.#events.emit("change");
    return piece;
  }

  async #read(pieces: Pieces): Promise<void> {
    const { fromRate, toRate, stopped: signal } = this;
    const resample = fromRate === toRate ? undefined : binding().openResampler(fromRate, toRate);
    for await (const piece of pieces) {
      signal.throwIfAborted();
      if (!types.isFloat32Array(piece) && !types.isInt16Array(piece)) {
        throw invalidArgument("Each piece", "a Float32Array or an Int16Array of one channel", piece);
      }
      // A second at a time, so that a huge piece neither blocks the event loop nor is copied whole.
      for (let first = 0; first < piece.length; first += fromRate) {
        const samples = toFloats(piece.slice(first, first + fromRate));
        if (!samples.every(Number.isFinite)) {
          throw new SpeechError(
            "AUDIO_NOT_FINITE",
            "The stream has NaN or infinite samples. Fix the step that makes it.",
          );
        }
        this.#waiting.add(resample?.(samples) ?? samples);
        this.#events.emit("change");
        while (this.#waiting.length >= MOST_WAITING_SECONDS * toRate) await once(this.#events, "change", { signal });
      }
    }
    if (resample) this.#waiting.add(resample());
  }
}
