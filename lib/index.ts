export { type CorpusOptions, openCorpus } from "./corpus/index.js";
export { readAudio } from "./engine/audio.js";
export { type ErrorCode, SpeechError } from "./errors.js";
export { type OpenStoreOptions, openStore } from "./open-store.js";
export type { CallOptions, ReadAudioOptions, TokenizerOptions, TokenOptions } from "./options.js";
export { type PhonemizeOptions, phonemize } from "./text/phonemize.js";
export type { Phonemized } from "./text/phonemizer.js";
export {
  type Features,
  type Input,
  loadTokenizer,
  type Tokenized,
  type Tokenizer,
  type Tokens,
} from "./tokenizer.js";
export type { Audio, Samples, Utterance } from "./utterance.js";
