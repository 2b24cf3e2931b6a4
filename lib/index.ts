export { openCorpus } from "./api/corpus.js";
export { exportStore, tokenizeCorpus, trainKmeans } from "./api/jobs.js";
export { type PhonemizeOptions, phonemize } from "./api/phonemize.js";
export { type OpenStoreOptions, openStore } from "./api/store.js";
export {
  type Features,
  type Input,
  loadTokenizer,
  type Tokenized,
  type Tokenizer,
  type Tokens,
} from "./api/tokenizer.js";
export { type ErrorCode, SpeechError } from "./core/errors.js";
export type {
  CorpusSummary,
  ExportOptions,
  ExportSummary,
  KmeansProgress,
  KmeansSummary,
  Progress,
  TokenizeCorpusOptions,
  TrainKmeansOptions,
} from "./core/jobs.js";
export type { CallOptions, CorpusOptions, ReadAudioOptions, TokenizerOptions, TokenOptions } from "./core/options.js";
export type { Audio, Fields, Samples, Utterance } from "./core/utterance.js";
export { readAudio } from "./engine/audio.js";
export type { Phonemized } from "./text/tokens.js";
