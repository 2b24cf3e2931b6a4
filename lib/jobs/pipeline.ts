import { stat } from "node:fs/promises";
import {
  type ErrorCode,
  isBadInput,
  isDeferred,
  placeOf,
  type ReadyAudio,
  SpeechError,
  throwIfAborted,
  type Utterance,
} from "../core/index.js";
import { RecordingCache } from "../corpus/segments/recording-cache.js";
import { audioBetween } from "../corpus/segments/segment.js";
import type { Result, Task } from "../engine/binding.js";
import type { Engine } from "../engine/engine.js";
import { bytesOf } from "../engine/in-pieces.js";
import { endIfDeviceIsFull } from "./full-device.js";
import { Window } from "./window.js";

export type AudioTask = "tokenize" | "features";

/** What a task takes: an utterance, which holds features for "quantize", or codes for "decode", in place of audio. */
export type Item<Kind extends Task> = Omit<Utterance, "source"> & {
  source: Kind extends "quantize" | "decode" ? Float32Array : Utterance["source"];
};

/** An utterance that is `dropped` has neither result nor error. */
export type Processed<Kind extends Task, Given> = { utterance: Given } & (
  | { result: Result<Kind>; error?: undefined }
  | { result?: undefined; error: SpeechError }
  | { result?: undefined; error?: undefined }
);

type Source = ReadyAudio | Float32Array;

/** These are no fault of one utterance, so they end the job instead of setting it aside. */
const FATAL: ReadonlySet<ErrorCode> = new Set(["ABORTED", "CLOSED", "INTERNAL"]);

/**
 * The one loop from utterances to results, in their order. It keeps enough of them in the engine to fill its batches,
 * and no more: a slow consumer slows the reading. A result is yielded when ready, even while the source is stalled.
 */
export async function* processAll<Kind extends Task, Given extends Item<Kind>>(
  engine: Engine,
  task: Kind,
  utterances: AsyncIterable<Given>,
  signal?: AbortSignal,
  extras?: { vectors?: boolean },
): AsyncGenerator<Processed<Kind, Given>, void> {
  engine.require(task);
  throwIfAborted(signal);
  const stop = new AbortController();
  const window = new Window<Processed<Kind, Given>>(engine.traits.device.split(","), stop.signal);
  // This cache serves the segments that the caller made. Segments from a listing have their own.
  const recordings = new RecordingCache();
  const stopListening = engine.abortOnEnd(stop, signal);

  const start = async (utterance: Given, source: Source | SpeechError): Promise<Processed<Kind, Given>> => {
    if (source instanceof SpeechError) return { utterance, error: source };
    // The engine names the audio in its messages, and bytes and samples have no name.
    const named = isDeferred(utterance.source) && !(source instanceof Float32Array);
    const audio = named ? { place: placeOf(utterance.source) ?? "", load: async () => source } : source;
    try {
      return { utterance, result: await engine.run(task, audio, stop.signal, extras) };
    } catch (error) {
      return { utterance, error: error instanceof SpeechError ? error : new SpeechError("INTERNAL", String(error)) };
    }
  };
  const feed = async () => {
    for await (const utterance of utterances) {
      if (utterance.dropped) await window.add(Promise.resolve({ utterance }), 0);
      else {
        const source = utterance.error ?? (await load(utterance, recordings, stop.signal));
        await window.add(start(utterance, source), source instanceof SpeechError ? 0 : sizeOf(source));
      }
      if (stop.signal.aborted) return;
    }
  };
  const fed = feed();
  fed.catch(() => {}).finally(() => window.end());

  async function* inOrder(): AsyncGenerator<Processed<Kind, Given>, void> {
    for await (const processed of window) {
      if (processed.error && FATAL.has(processed.error.code)) throw stop.signal.reason ?? processed.error;
      yield processed;
    }
    stop.signal.throwIfAborted();
    // If the source failed, that shows here, after the results that came before it.
    await fed;
  }

  try {
    for await (const processed of endIfDeviceIsFull(inOrder(), engine.traits.device)) {
      stop.signal.throwIfAborted();
      yield processed;
    }
  } finally {
    stopListening();
    stop.abort();
    fed.catch(() => {}).finally(() => recordings.release());
  }
}

/** Loads an utterance's audio. Bad audio is returned as an error; any other error is thrown and ends the job. */
async function load(
  utterance: Item<Task>,
  recordings: RecordingCache,
  signal: AbortSignal,
): Promise<Source | SpeechError> {
  if (utterance.source instanceof Float32Array) return utterance.source;
  const source = audioBetween(utterance.source, utterance, recordings);
  try {
    return isDeferred(source) ? await source.load(signal) : source;
  } catch (error) {
    if (error instanceof SpeechError && isBadInput(error)) return error;
    throw error;
  }
}

/** A file's size is asked for without waiting, so that the window can have many such questions open. */
function sizeOf(source: Source): number | Promise<number> {
  if (typeof source !== "string") return bytesOf(source);
  return stat(source).then(
    ({ size }) => size,
    () => 0,
  );
}
