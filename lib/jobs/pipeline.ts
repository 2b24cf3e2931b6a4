import { stat } from "node:fs/promises";
import { abortError, onAbort, throwIfAborted } from "../abort.js";
import type { Audio, Utterance } from "../corpus/utterance.js";
import type { Result, Task } from "../engine/binding.js";
import { closedError, type Engine } from "../engine/engine.js";
import { type ErrorCode, SpeechError } from "../errors.js";
import { Window } from "./window.js";

export type AudioTask = "tokenize" | "features";

/** What a task takes: an utterance, which for "quantize" holds its features `[frames, width]` in place of audio. */
export type Item<Kind extends Task> = Omit<Utterance, "source"> & {
  source: Kind extends "quantize" ? Float32Array : Utterance["source"];
};

export type Processed<Kind extends Task> = { utterance: Item<Kind> } & (
  | { result: Result<Kind>; error?: undefined }
  | { result?: undefined; error: SpeechError }
);

/** These are no fault of one utterance, so they end the job instead of setting it aside. */
const FATAL: ReadonlySet<ErrorCode> = new Set(["ABORTED", "CLOSED", "INTERNAL"]);

/**
 * The one loop from utterances to results, in their order. It keeps enough of them in the engine to fill its batches,
 * and no more: a slow consumer slows the reading. A result is yielded when ready, even while the source is stalled.
 */
export async function* processAll<Kind extends Task>(
  engine: Engine,
  task: Kind,
  utterances: AsyncIterable<Item<Kind>>,
  signal?: AbortSignal,
): AsyncGenerator<Processed<Kind>, void> {
  engine.require(task);
  throwIfAborted(signal);
  const stop = new AbortController();
  const window = new Window<Processed<Kind>>(engine.traits.device !== "cpu", stop.signal);
  const listeners = [
    onAbort(signal, () => stop.abort(abortError(signal))),
    onAbort(engine.closing, () => stop.abort(closedError())),
  ];

  const start = async (utterance: Item<Kind>): Promise<Processed<Kind>> => {
    if (utterance.error) return { utterance, error: utterance.error };
    try {
      return { utterance, result: await engine.run(task, utterance.source, stop.signal) };
    } catch (error) {
      return { utterance, error: error instanceof SpeechError ? error : new SpeechError("INTERNAL", String(error)) };
    }
  };
  const feed = async () => {
    for await (const utterance of utterances) {
      await window.add(start(utterance), utterance.error ? 0 : await bytesOf(utterance.source));
      if (stop.signal.aborted) return;
    }
  };
  const fed = feed();
  fed.catch(() => {}).finally(() => window.end());

  try {
    for await (const processed of window) {
      stop.signal.throwIfAborted();
      if (processed.error && FATAL.has(processed.error.code)) throw processed.error;
      yield processed;
    }
    stop.signal.throwIfAborted();
    // If the source failed, that shows here, after the results that came before it.
    await fed;
  } finally {
    for (const stopListening of listeners) stopListening();
    stop.abort();
  }
}

async function bytesOf(source: Audio | Float32Array): Promise<number> {
  if (typeof source === "string") return (await stat(source).catch(() => undefined))?.size ?? 0;
  if ("path" in source) return source.length;
  return "samples" in source ? source.samples.byteLength : source.byteLength;
}
