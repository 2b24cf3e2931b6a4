import type { SpeechError } from "../errors.js";

/** One channel of samples in [-1, 1], at any rate. */
export interface Samples {
  samples: Float32Array;
  sampleRate: number;
}

/** A path, the bytes of an audio file, or decoded samples. */
export type Audio = string | Uint8Array | Samples;

/** What every corpus reader yields. It describes audio; nothing is decoded until the engine takes it. */
export interface Utterance {
  id: string;
  split: string;
  /** Position in the listing, from 0, before sharding. */
  ordinal: number;
  source: Audio;
  text?: string;
  speaker?: string;
  /** The number of samples that its manifest states. */
  expectedSamples?: number;
  /** For a row of a fairseq manifest: the root line and the row's path, as written. */
  manifest?: { root: string; path: string };
  /** Set where the listing already shows that it can't be used, such as a repeated id. It keeps its place. */
  error?: SpeechError;
}
