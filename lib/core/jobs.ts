// The options and results of the API's jobs.

import type { SpeechError } from "./errors.js";
import type { CallOptions, CorpusOptions, ModelOptions, TokenizerOptions } from "./options.js";

/** How many utterances have met each fate. */
export interface Counts {
  done: number;
  /** An earlier run had put these in the output. */
  alreadyDone: number;
  /** A filter left these out. */
  dropped: number;
  /** These could not be used. */
  setAside: number;
}

export interface Progress extends Counts {
  /** The number of utterances, once it is known. */
  total?: number;
  /** The audio that this run has encoded. */
  audioSeconds?: number;
}

export interface JobOptions<Report = Progress> extends CallOptions {
  /** Called up to ten times a second, and once at the end. If it throws, the job stops and rejects with that error. */
  onProgress?: (progress: Report) => void;
  /** Called for each input that can't be used, as the job goes on. Without it, each gets a process warning. */
  onSetAside?: (id: string, error: SpeechError) => void;
  /** Leaves out all other process warnings. */
  quiet?: boolean;
}

export interface TokenizeCorpusOptions extends TokenizerOptions, Omit<CorpusOptions, "onSkipped">, JobOptions {
  /** A folder for a store, or a file whose extension names its format. */
  out: string;
  /** Writes the .tsv and dict.km.txt of HuBERT's training beside each .km. */
  fairseq?: boolean;
}

export interface CorpusSummary extends Counts {
  /** The store, or the data files. */
  files: string[];
}

export interface SequenceOptions {
  /** A layout such as `1 {text} 2 {audio} 3`, or a model's own: `orpheus`, `orpheus-speakers` or `llasa`. */
  template?: string;
  /** The id of the first codebook's code 0. Default: that of a named template, and otherwise 0. */
  offset?: number;
  /** A `tokenizer.json`, its folder, or a Hub name. */
  textTokenizer?: string;
  /** Joins whole sequences, in order, into rows of at most this many ids. */
  pack?: number;
}

export interface ExportOptions extends SequenceOptions, Pick<ModelOptions, "dedup" | "bpe">, JobOptions {
  /** A file whose extension names its format. Its name may hold `{split}` and `{part}`. */
  out: string;
  /** Takes these splits only. Each must exist. */
  split?: string | readonly string[];
  /** Takes what is done of an unfinished store. */
  partial?: boolean;
  /** Undoes the store's own dedup and BPE. */
  restore?: boolean;
  /** Writes the .tsv and dict.km.txt of HuBERT's training beside each .km. */
  fairseq?: boolean;
}

export interface ExportSummary extends Omit<CorpusSummary, "alreadyDone"> {
  /** Utterances that the store lacks, since its job could not use them. `setAside` counts the export's own. */
  alreadySetAside: number;
  /** With a `template`: the rows written, the ids in them, and the size of vocabulary that a model needs. */
  sequences?: { rows: number; tokens: number; vocabSize: number };
}

export interface KmeansProgress extends Progress {
  /** Once the features are made: the passes of the current fit so far, and its latest inertia. */
  pass?: number;
  inertia?: number;
}

export interface TrainKmeansOptions
  extends Omit<TokenizerOptions, "quantizer" | "quantizerConfig" | "codec" | "codebooks" | "dedup" | "bpe">,
    Omit<CorpusOptions, "shard" | "keep" | "onSkipped">,
    JobOptions<KmeansProgress> {
  /** A model for joblib and fairseq, or a .npy of the centres. With `layers`, its name holds `{layer}`. */
  out: string;
  clusters: number;
  /** The most passes over the frames. Default 100. */
  passes?: number;
  /** The most that the fit may take: bytes, or a size such as `500M`. Default `2G`. */
  memory?: number | string;
  /** Held-out speech or features to judge the result on. */
  valid?: string | readonly string[];
  /** Of more audio than this, a random sample is taken. Default 10. */
  hours?: number;
  /** The same seed gives the same result. Default 0. */
  seed?: number;
}

export interface KmeansFit {
  /** Only with `layers`. */
  layer?: number | "final";
  frames: number;
  passes: number;
  /** The mean squared distance of a frame from its centre. */
  inertia: number;
  /** The number of codes that some frame has. */
  used: number;
  perplexity: number;
  /** With `valid`. `error` is the mean squared error of one value of the features. */
  heldOut?: { frames: number; error: number; used: number; perplexity: number };
}

export interface KmeansSummary {
  files: string[];
  /** The figures of each file. */
  fits: KmeansFit[];
  setAside: number;
}
