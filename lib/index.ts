export { readAudio } from "./engine/audio.js";
export { type ErrorCode, SpeechError } from "./errors.js";
export { openCorpus } from "./open-corpus.js";
export { type OpenStoreOptions, openStore } from "./open-store.js";
export type { CallOptions, CorpusOptions, ReadAudioOptions, TokenizerOptions, TokenOptions } from "./options.js";
export { type PhonemizeOptions, phonemize } from "./text/phonemize.js";
export type { Phonemized } from "./text/tokens.js";
export {
  type Features,
  type Input,
  loadTokenizer,
  type Tokenized,
  type Tokenizer,
  type Tokens,
} from "./tokenizer.js";
export type { Audio, Samples, Utterance } from "./utterance.js";
