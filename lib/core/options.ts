export type Precision = "fp32" | "bf16x3" | "bf16" | "fp16" | "int16" | "int8";

/** Which model to run. With none of these, the default preset. */
export interface ModelOptions {
  /** A preset's name, a codec, a quantizer from `speechtok train`, or the `.recipe.json` of an earlier result. */
  model?: string;
  /** A checkpoint, a .pt2 or TorchScript export, a Hugging Face folder or name, or an OpenAI Whisper name. */
  encoder?: string;
  /** The block whose output is taken, from 1; or `final`, the model's own output with its final norm. */
  layer?: number | "final";
  /**
   * Several layers in one pass, in place of `layer`. Their features lie side by side in each frame, and each gives its
   * own row of tokens. `{layer}` in the name of the `quantizer` stands for each of them.
   */
  layers?: readonly (number | "final")[];
  /** Where OpenAI's Whisper models are kept, for an `encoder` such as `medium`. Default: OpenAI's own cache. */
  whisperRoot?: string;
  /** A `.pt` or `.npz` of `mean` and `var` or `std`, by which each dimension of the features is standardised. */
  stats?: string;
  /** RepCodec, k-means, or a .pt2 or TorchScript export. Without one, there are features only. */
  quantizer?: string;
  /** RepCodec's YAML, for a layout other than the released one. */
  quantizerConfig?: string;
  /**
   * Longer audio is encoded in independent chunks of this many samples. 0 takes it whole.
   * Default 1,600,000; for w2v-BERT, 655,360.
   */
  maxChunk?: number;
  /**
   * In seconds. Each chunk is run with this much more audio on either side, and frame i is then at exactly i hops.
   * By default chunks are cut as the original scripts cut them, which loses a frame at each cut.
   */
  chunkOverlap?: number;
  /** A whole tokenizer, in place of an encoder and a quantizer: a checkpoint, or a Hugging Face folder or name. */
  codec?: string;
  /** How many of the codec's codebooks to use. Default: as many as its own toolkit does. */
  codebooks?: number;
  /**
   * Default `fp32`, which gives the original's tokens. `bf16x3` is nearly as exact, on a GPU's tensor cores. `fast` is
   * as narrow as keeps 99% of this model's tokens, which is measured on its first use.
   */
  precision?: Precision | "fast";
  /** Merges each run of equal tokens into one, and gives the runs' lengths beside them. */
  dedup?: boolean;
  /** A `tokenizer.json` from `speechtok train bpe`. The tokens are then its ids. */
  bpe?: string;
}

export interface CallOptions {
  /** Rejects the call with `ABORTED` and stops its work. */
  signal?: AbortSignal;
}

export interface TokenOptions extends CallOptions {
  /** Also gives the quantized vectors that the tokens stand for. */
  vectors?: boolean;
}

export interface TokenizerOptions extends ModelOptions, CallOptions {
  /** `auto` (the default: a GPU if there is one), `cpu`, `cuda`, `cuda:N`, several with commas, or `all` GPUs. */
  device?: string;
  /** Default: the cores that this process may use. */
  threads?: number;
  /** Leaves out the process warnings about what had to be assumed of a model, or changed for a GPU. */
  quiet?: boolean;
}

export interface ReadAudioOptions extends CallOptions {
  /** Resamples to this rate. Default: the audio's own. */
  sampleRate?: number;
  /** In seconds. Longer audio fails with `AUDIO_TOO_LONG`, and the rest of it is not decoded. */
  maxDuration?: number;
}

export interface CorpusOptions extends CallOptions {
  /** Keeps these splits only. Each must exist. */
  split?: string | readonly string[];
  /** Keeps the first so many utterances, counted after `split`. */
  limit?: number;
  /**
   * The id of a file that is named directly: its base name (the default) or its path, without the extension. For a
   * manifest's row, `"path"` puts the root in front. For a Parquet row, it gives the file's path and the row's number.
   */
  ids?: "name" | "path";
  /**
   * `"I/N"`: the I-th of N contiguous parts, counted from 0, of what `split` and `limit` leave. Tar and Parquet input
   * is divided by whole files.
   */
  shard?: string;
  /**
   * The folder that a manifest's relative paths start from. An absolute path is replaced by its longest trailing part
   * that exists in this folder.
   */
  audioRoot?: string;
  /** In seconds. A shorter utterance keeps its place, marked as `dropped`. */
  minDuration?: number;
  /** In seconds. A longer utterance keeps its place, marked as `dropped`. */
  maxDuration?: number;
  /** Runs the shell commands that a Kaldi or Lhotse manifest has in place of paths. Otherwise they are set aside. */
  allowCommands?: boolean;
  /**
   * Says which column or key is which field: `"audio=source,text=target"`, or `{ audio: "source" }`. For a list without
   * a header, it names the columns in order: `"audio,speaker,,text"`.
   */
  columns?: string | readonly string[] | Readonly<Record<string, string>>;
  /** The encoding of the corpus's text files, by its WHATWG label, such as `gbk`. */
  encoding?: string;
  /** The fields to give as each utterance's `fields`: their names, or `"all"`. */
  keep?: string | readonly string[];
  /** Conditions on fields, such as `"dnsmos>=3"`. An utterance that fails one keeps its place, marked as `dropped`. */
  where?: string | readonly string[];
  /** Cuts each input into utterances: at pauses, at the cues of the subtitles beside it, or every so many seconds. */
  segment?: "vad" | "subtitles" | number;
  /** With `vad`: the most seconds of a segment. Default 30. */
  maxSegment?: number;
  /** With `vad`: joins neighbours that are less than this many seconds apart, while they fit. Default 1. */
  joinPauses?: number;
  /** Called for each file in a folder whose name is not that of audio, every time the corpus is iterated. */
  onSkipped?: (path: string) => void;
}
