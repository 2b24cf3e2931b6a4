import { fileURLToPath } from "node:url";
import { types } from "node:util";
import {
  type Audio,
  type ByteRange,
  type GivenAudio,
  isDeferred,
  onAbort,
  placeOf,
  type ReadAudioOptions,
  type Samples,
  throwIfAborted,
} from "../core/index.js";
import { checkOptions, invalidArgument, readAudioOptions, sampleRateSchema } from "../core/option-checks.js";
import { binding, type Cancellable, toSpeechError, type WantedAudio } from "./binding.js";

/**
 * Decodes audio to one channel, off the main thread. The format is told from the content.
 * @param audio - A path, a file's bytes, a byte range in a file, samples to resample, or an utterance's `source`.
 * @throws {@link SpeechError} with an `AUDIO_` code.
 * @example `const { samples, sampleRate } = await readAudio("hello.flac");`
 */
export async function readAudio(audio: GivenAudio, options?: ReadAudioOptions): Promise<Samples> {
  const { signal, ...wanted } = checkOptions(readAudioOptions, options);
  return decode(checkAudio(audio), wanted, signal);
}

/** Decodes the mean of the given channels, or of all if none is given, at the audio's own rate. */
export function readChannels(audio: Audio, channels: readonly number[] = [], signal?: AbortSignal): Promise<Samples> {
  return decode(checkAudio(audio), { channels }, signal);
}

async function decode(
  given: Audio,
  { sampleRate = 0, channels = [], maxDuration = Number.POSITIVE_INFINITY }: Partial<WantedAudio>,
  signal?: AbortSignal,
): Promise<Samples> {
  const source = isDeferred(given) ? await given.load(signal) : given;
  throwIfAborted(signal);
  const call = binding().readAudio(source, { sampleRate, channels, maxDuration });
  return settle(call, placeOf(source) ?? placeOf(given), signal);
}

async function settle<Value>(
  call: Cancellable<Value>,
  place: string | undefined,
  signal?: AbortSignal,
): Promise<Value> {
  const stopListening = onAbort(signal, call.cancel);
  const outcome = await call.outcome.finally(stopListening);
  throwIfAborted(signal);
  if (outcome.error) throw toSpeechError(outcome.error, place);
  return outcome.value;
}

/** Samples per channel at the file's own rate. Where a header tells, nothing is decoded, and damage may go unseen. */
export async function countFrames(path: string): Promise<number> {
  return (await measure(path)).frames;
}

/** The audio's duration in seconds. For a file or a byte range, only the header is read if it states the length. */
export async function durationOf(audio: Audio, signal?: AbortSignal): Promise<number> {
  const source = isDeferred(audio) ? await audio.load(signal) : audio;
  if (typeof source === "string" || "path" in source) return (await measure(source, signal)).seconds;
  const { samples, sampleRate } = "samples" in source ? source : await readChannels(source, [], signal);
  return samples.length / sampleRate;
}

/** The audio's own sample rate. For a file or a byte range, only the header is read if it states the length. */
export async function sampleRateOf(audio: Audio, signal?: AbortSignal): Promise<number> {
  const source = isDeferred(audio) ? await audio.load(signal) : audio;
  if (typeof source !== "string" && !("path" in source)) return (await readChannels(source, [], signal)).sampleRate;
  const { frames, seconds } = await measure(source, signal);
  return Math.round(frames / seconds);
}

function measure(source: string | ByteRange, signal?: AbortSignal): Promise<{ frames: number; seconds: number }> {
  const call =
    typeof source === "string"
      ? binding().measureAudio(source)
      : binding().measureAudio(source.path, source.offset, source.length);
  return settle(call, placeOf(source), signal);
}

/** Gives the audio in one of the forms that the engine takes. */
export function checkAudio(audio: unknown): Audio {
  // A NUL would end the path early in native code, which would then open another file.
  if (typeof audio === "string" && !audio.includes("\0")) return audio;
  if (types.isUint8Array(audio) || isDeferred(audio)) return audio;
  if (types.isAnyArrayBuffer(audio)) return new Uint8Array(audio);
  if (audio instanceof URL && audio.protocol === "file:") return checkAudio(fileURLToPath(audio));
  if (Array.isArray(audio) && typeof audio[0] !== "number") {
    throw invalidArgument("The audio", "one clip (a list of them goes to tokenizeAll)", audio);
  }
  if (typeof audio !== "object" || audio === null || !("samples" in audio || "offset" in audio)) {
    const forms = "a path, the bytes of a file, { path, offset, length }, or { samples, sampleRate }";
    throw invalidArgument("The audio", forms, audio);
  }
  if (!("samples" in audio)) return checkRange(audio as ByteRange);
  const { samples, sampleRate } = audio as Samples;
  if (!types.isFloat32Array(samples) && !types.isInt16Array(samples))
    throw invalidArgument("samples", "a Float32Array or an Int16Array", samples);
  if (!sampleRateSchema.safeParse(sampleRate).success) {
    throw invalidArgument("sampleRate", "a whole number of samples a second", sampleRate);
  }
  return { samples: toFloats(samples), sampleRate };
}

/** Scales 16-bit samples as the decoder does. */
export function toFloats(samples: Float32Array | Int16Array): Float32Array {
  return types.isFloat32Array(samples) ? samples : new Float32Array(samples).map((sample) => sample / 32768);
}

function checkRange({ path, offset, length }: ByteRange): ByteRange {
  if (typeof path !== "string" || path.includes("\0")) throw invalidArgument("path", "a path", path);
  for (const [name, value] of Object.entries({ offset, length })) {
    if (!Number.isSafeInteger(value) || value < 0) throw invalidArgument(name, "a whole number of bytes", value);
  }
  return { path, offset, length };
}
