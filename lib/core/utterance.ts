import type { SpeechError } from "./errors.js";

/** One channel of samples in [-1, 1], at any rate. */
export interface Samples {
  samples: Float32Array;
  sampleRate: number;
}

/** An audio file that lies inside another file, such as a member of an uncompressed zip archive. In bytes. */
export interface ByteRange {
  path: string;
  offset: number;
  length: number;
}

/** Audio that is read or downloaded only on demand, such as a Parquet row, a segment or a command's output. */
export interface DeferredAudio {
  /** How messages name it. */
  place: string;
  /**
   * Reads the audio, and downloads it first if need be.
   * @throws {@link SpeechError} with an `AUDIO_` code if this audio is at fault. Any other code concerns the corpus.
   */
  load(signal?: AbortSignal): Promise<ReadyAudio>;
}

/** A path, the bytes of an audio file, where those bytes lie, or decoded samples. */
export type ReadyAudio = string | Uint8Array | ByteRange | Samples;

export type Audio = ReadyAudio | DeferredAudio;

/** What the API takes as audio. Samples may also be 16-bit integers. */
export type GivenAudio = Audio | { samples: Int16Array; sampleRate: number };

export function isDeferred(source: unknown): source is DeferredAudio {
  return typeof (source as Partial<DeferredAudio> | null | undefined)?.load === "function";
}

/** Deferred audio whose content is known without reading it, as the Hub lists a checksum for each file. */
export interface DigestedAudio extends DeferredAudio {
  digest?: string;
}

export function digestOf(source: Audio | Float32Array): string | undefined {
  return isDeferred(source) ? (source as DigestedAudio).digest : undefined;
}

/** How messages name audio that lies on a disk. A range is written as in a fairseq manifest. */
export function placeOf(source: string | ByteRange | DeferredAudio): string;
export function placeOf(source: Audio | Float32Array): string | undefined;
export function placeOf(source: Audio | Float32Array): string | undefined {
  if (typeof source === "string") return source;
  if (isDeferred(source)) return source.place;
  return "path" in source ? `${source.path}:${source.offset}:${source.length}` : undefined;
}

/** The value of a corpus's field, as JSON would hold it. An integer past 2^53 is a string of its digits. */
export type FieldValue = string | number | boolean | null | FieldValue[] | { [name: string]: FieldValue };

export type Fields = Record<string, FieldValue>;

/** What every corpus reader yields. It describes audio; nothing is decoded until the engine takes it. */
export interface Utterance {
  id: string;
  split: string;
  /** Position in the listing, from 0, before sharding. If shards go by file, it counts from the shard's first file. */
  ordinal: number;
  source: Audio;
  /** For a segment of a recording: where it starts there, in seconds. A listed `source` gives the segment alone. */
  start?: number;
  /** For a segment: where it ends, in seconds. Without it, the segment runs to the recording's end. */
  end?: number;
  text?: string;
  speaker?: string;
  /** With the `keep` option: the fields that it names. */
  fields?: Fields;
  /** The number of samples that its manifest states. */
  expectedSamples?: number;
  /** The end time less the begin time, in seconds. Under a duration filter, also any duration the corpus states. */
  statedDuration?: number;
  /** For a row of a fairseq manifest: the root line and the row's path, as written. */
  manifest?: { root: string; path: string };
  /** Where `source` is no path or byte range: the file that tells whether the audio has changed. */
  origin?: string;
  /** Set where a duration filter or `where` leaves it out. It keeps its place, and is no failure. */
  dropped?: true;
  /** Set where the listing already shows that it can't be used, such as a repeated id. It keeps its place. */
  error?: SpeechError;
}

/** The fields of a result. A kept `duration` is the measured one, in place of any that the corpus stated. */
export function fieldsOfResult(fields: Fields, duration: number | undefined): Fields {
  return duration !== undefined && Object.hasOwn(fields, "duration") ? { ...fields, duration } : fields;
}

/** Audio of one channel that is still coming in. */
export type Pieces = AsyncIterable<Float32Array | Int16Array> | Iterable<Float32Array | Int16Array>;
