// Toolkits differ by a sample in where they cut, and a sample may change a token.

import { SpeechError } from "../../core/index.js";

/** Kaldi and Lhotse both allow a segment to end this far past its recording. */
const MOST_OVERSHOOT_SECONDS = 0.5;

/** A stretch of a recording, in seconds. Without an `end`, it runs to the end of the recording. */
export interface Cut {
  start: number;
  end?: number;
  /** The first sample, and the one after the last. */
  samplesAt(rate: number): [number, number | undefined];
}

/** Kaldi's extract-segments rounds each end. */
export function cutBetween(start: number, end?: number): Cut {
  return { start, end, samplesAt: (rate) => [Math.round(start * rate), end && Math.round(end * rate)] };
}

/** Lhotse rounds the start and the duration, each to 8 decimals first. */
export function lhotseCut(start: number, duration: number): Cut {
  return cutLasting(start, duration, (samples) => Math.round(Number(samples.toFixed(8))));
}

/** NeMo truncates the offset and the duration. */
export function nemoCut(offset: number, duration?: number): Cut {
  return cutLasting(offset, duration, Math.trunc);
}

function cutLasting(start: number, duration: number | undefined, whole: (samples: number) => number): Cut {
  return {
    start,
    // Round to the nanosecond, so that 0.1 and 0.2 make 0.3.
    end: duration === undefined ? undefined : Math.round((start + duration) * 1e9) / 1e9,
    samplesAt: (rate) => [whole(start * rate), duration && whole(start * rate) + whole(duration * rate)],
  };
}

/** Why the times make no segment, as a sentence without its full stop. */
export function problemOf({ start, end }: Cut): string | undefined {
  if (!Number.isFinite(start) || !Number.isFinite(end ?? 0)) return "The segment's times are not numbers of seconds";
  if (start < 0) return `The segment starts at ${start} s, before its recording`;
  if (end === undefined || end > start) return undefined;
  return `The segment ends at ${end} s, which is not after its start at ${start} s`;
}

/** @throws {@link SpeechError} `AUDIO_TOO_SHORT` if the segment lies outside a recording of `length` samples. */
export function rangeIn(cut: Cut | undefined, length: number, rate: number, place: string): [number, number] {
  const [first, end = length] = cut?.samplesAt(rate) ?? [0];
  if (first < length && end <= length + MOST_OVERSHOOT_SECONDS * rate) return [first, Math.min(end, length)];
  const cause = `The segment lies outside its recording, which lasts ${(length / rate).toFixed(3)} s`;
  throw new SpeechError("AUDIO_TOO_SHORT", `${place}: ${cause}. Check its times, and that the recording is whole.`);
}

/** What tells a segment's id from its recording's: the times, in milliseconds. */
export function idSuffixOf({ start, end }: Cut): string {
  return `_${Math.round(start * 1000)}-${end === undefined ? "end" : Math.round(end * 1000)}`;
}
