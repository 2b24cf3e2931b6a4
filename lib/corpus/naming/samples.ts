import { type DeferredAudio, type Samples, SpeechError } from "../../core/index.js";
import { toFloats } from "../../engine/audio.js";

/** Audio that a row holds as an array of samples. */
export function samplesAudio(place: string, read: () => Promise<unknown>, rate: unknown): DeferredAudio {
  return { place, load: async () => toSamples(place, await read(), rate) };
}

/**
 * @param array - Floats in [-1, 1], or an `Int16Array`.
 * @throws {@link SpeechError} `AUDIO_UNREADABLE`
 */
export function toSamples(place: string, array: unknown, rate: unknown): Samples {
  const refuse = (problem: string) => new SpeechError("AUDIO_UNREADABLE", `${place}: ${problem}`);
  const sampleRate = Number(rate ?? 0);
  if (!Number.isInteger(sampleRate) || sampleRate < 1 || sampleRate >= 2 ** 31) {
    throw refuse("The samples have no rate. Add a column sampling_rate, or name its column with --columns rate=NAME.");
  }
  if (array instanceof Int16Array) return { samples: toFloats(array), sampleRate };
  const isList = Array.isArray(array) && array.every((sample) => typeof sample === "number");
  if (!isList && !(array instanceof Float32Array || array instanceof Float64Array)) {
    throw refuse("The audio is not a list of samples. Write one channel of numbers from -1 to 1.");
  }
  const samples = Float32Array.from(array as ArrayLike<number>);
  // The width of such integers is not known, and the model would take them for a deafening noise.
  if (samples.every(Number.isInteger) && samples.some((sample) => Math.abs(sample) > 1)) {
    throw refuse("The samples are whole numbers of no stated width. Scale them to the range from -1 to 1.");
  }
  return { samples, sampleRate };
}
