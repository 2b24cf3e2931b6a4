// Audio that is decoded as it is used, so that its length costs no memory.

import { type Audio, isDeferred, onAbort, onExit, placeOf, type Samples, throwIfAborted } from "../core/index.js";
import { binding, type Scan, toSpeechError, type WantedAudio } from "./binding.js";
import type { ModelSpec } from "./spec.js";

const PROGRESS_MS = 200;

type Wanted = Partial<Pick<WantedAudio, "sampleRate" | "channels">>;

function inFull({ sampleRate = 0, channels = [] }: Wanted): WantedAudio {
  return { sampleRate, channels, maxDuration: Number.POSITIVE_INFINITY };
}

/** Yields the samples in blocks of some seconds. Damage is thrown after the blocks that come before it. */
export async function* readBlocks(audio: Audio, wanted: Wanted, signal?: AbortSignal): AsyncGenerator<Samples, void> {
  const source = isDeferred(audio) ? await audio.load(signal) : audio;
  throwIfAborted(signal);
  const reader = binding().openAudio(source, inFull(wanted));
  const stopListening = onAbort(signal, reader.stop);
  try {
    for (;;) {
      const outcome = await reader.next();
      throwIfAborted(signal);
      if (outcome.error) throw toSpeechError(outcome.error, placeOf(source) ?? placeOf(audio));
      if (!outcome.value) return;
      yield outcome.value;
    }
  } finally {
    stopListening();
    reader.stop();
  }
}

export interface ScanOptions extends Pick<Wanted, "channels"> {
  vad?: ModelSpec;
  signal?: AbortSignal;
  /** Called now and then with the seconds that have been decoded since the last call. */
  onProgress?(seconds: number): void;
}

/** Decodes all of the audio, to find its exact length, any damage, and with a VAD where its speech is. */
export async function scanAudio(audio: Audio, { channels, vad, signal, onProgress }: ScanOptions): Promise<Scan> {
  const source = isDeferred(audio) ? await audio.load(signal) : audio;
  throwIfAborted(signal);
  const scan = binding().scanAudio(source, inFull({ channels }), vad);
  let reported = 0;
  const report = () => {
    const done = scan.secondsDone();
    onProgress?.(done - reported);
    reported = done;
  };
  const timer = setInterval(report, PROGRESS_MS).unref();
  // Its thread must stop before the process runs libtorch's destructors.
  const listeners = [onAbort(signal, scan.stop), onExit(scan.stop)];
  const outcome = await scan.outcome;
  clearInterval(timer);
  for (const stopListening of listeners) stopListening();
  throwIfAborted(signal);
  report();
  if (outcome.error) throw toSpeechError(outcome.error, placeOf(source) ?? placeOf(audio));
  return outcome.value;
}

/** Samples that come in pieces of one size and leave in pieces of another. */
export class SampleQueue {
  length = 0;
  readonly #pieces: Float32Array[] = [];

  add(samples: Float32Array): void {
    this.#pieces.push(samples);
    this.length += samples.length;
  }

  /** A copy of the first samples. There must be that many. */
  peek(count: number): Float32Array {
    const samples = new Float32Array(count);
    let filled = 0;
    for (const piece of this.#pieces) {
      if (filled >= count) break;
      samples.set(piece.subarray(0, count - filled), filled);
      filled += piece.length;
    }
    return samples;
  }

  /** Returns how many it dropped, which is less if it had fewer. */
  drop(count: number): number {
    const dropped = Math.min(count, this.length);
    this.length -= dropped;
    for (let left = dropped; left > 0; ) {
      const piece = this.#pieces.shift() as Float32Array;
      if (piece.length > left) this.#pieces.unshift(piece.subarray(left));
      left -= piece.length;
    }
    return dropped;
  }

  take(count = this.length): Float32Array {
    const samples = this.peek(count);
    this.drop(count);
    return samples;
  }
}
