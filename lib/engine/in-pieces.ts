// Runs a long file through a model piece by piece, as it is decoded.

import { statSync } from "node:fs";
import { type Audio, type ReadyAudio, sumOf } from "../core/index.js";
import type { ModelTraits, Result } from "./binding.js";
import { readBlocks, SampleQueue } from "./long-audio.js";

/** A smaller file is decoded whole. This is two minutes of WAV, or half an hour of the sparest Opus. */
const LONG_BYTES = 4 << 20;
/** A request takes about this many samples, so that it is a fair part of a batch. */
const REQUEST_SAMPLES = 1 << 21;

/** One recording on its way through the engine. Calls of `push` must not overlap. */
export interface PieceStream {
  /** Resolves to the frames that have become final, which may be none. */
  push(samples: Float32Array, isLast: boolean): Promise<Result>;
  close(): void;
}

/** The size of audio in bytes, or 0 where it can't be had. The decoder then meets the same error, and reports it. */
export function bytesOf(audio: ReadyAudio | Float32Array): number {
  if (typeof audio !== "string")
    return "path" in audio ? audio.length : ("samples" in audio ? audio.samples : audio).byteLength;
  try {
    return statSync(audio).size;
  } catch {
    return 0;
  }
}

export function isWorthStreaming(audio: ReadyAudio | Float32Array, { pieceSamples }: ModelTraits): audio is ReadyAudio {
  const isDecoded = audio instanceof Float32Array || (typeof audio === "object" && "samples" in audio);
  return pieceSamples > 0 && !isDecoded && bytesOf(audio) > LONG_BYTES;
}

export async function runInPieces(
  audio: Audio,
  stream: PieceStream,
  traits: ModelTraits,
  signal?: AbortSignal,
): Promise<Result> {
  const { sampleRate, pieceSamples } = traits;
  const size = pieceSamples * Math.max(1, Math.floor(REQUEST_SAMPLES / pieceSamples));
  const waiting = new SampleQueue();
  const results: Result[] = [];
  let running: Promise<unknown> | undefined;
  const push = async (samples: Float32Array, isLast: boolean) => {
    await running;
    running = stream.push(samples, isLast).then((result) => results.push(result));
    // A failure is met at the next push. Meanwhile the next piece is decoded.
    running.catch(() => {});
  };
  try {
    for await (const { samples } of readBlocks(audio, { sampleRate }, signal)) {
      waiting.add(samples);
      // A second is held back, so that the last piece is never too short for a frame.
      while (waiting.length >= size + sampleRate) await push(waiting.take(size), false);
    }
    await push(waiting.take(), true);
    await running;
  } finally {
    await Promise.allSettled([running]);
    stream.close();
  }
  return joinResults(results);
}

/** Joins results along time. That is the columns of tokens, and the rows of features. */
function joinResults(results: Result[]): Result {
  const [first] = results as [Result];
  const samples = sumOf(results.map((result) => result.samples));
  if (first.data instanceof Float32Array) {
    const data = joinFloats(results.map((result) => result.data as Float32Array));
    return { data, rows: data.length / first.columns, columns: first.columns, samples };
  }
  const columns = sumOf(results.map((result) => result.columns));
  const data = new Int32Array(first.rows * columns);
  let filled = 0;
  for (const result of results) {
    for (let row = 0; row < first.rows; row++) {
      data.set(result.data.subarray(row * result.columns, (row + 1) * result.columns), row * columns + filled);
    }
    filled += result.columns;
  }
  const vectors = results.flatMap((result) => result.vectors ?? []);
  return { data, rows: first.rows, columns, samples, ...(vectors.length > 0 && { vectors: joinFloats(vectors) }) };
}

function joinFloats(parts: Float32Array[]): Float32Array {
  const queue = new SampleQueue();
  for (const part of parts) queue.add(part);
  return queue.take();
}
