import { inspect } from "node:util";
import type { DownloadProgress } from "../download/download.js";
import { SpeechError } from "../errors.js";
import type { ListingOptions } from "./listing.js";
import { type Division, parseShard, type Shard } from "./shard.js";

export interface CorpusOptions {
  /** Keeps these splits only. Each must exist. */
  split?: string | readonly string[];
  /** Keeps the first so many utterances, counted after `split`. */
  limit?: number;
  /**
   * The id of a file that is named directly: its base name (the default) or its path, without the extension. For a
   * manifest's row, `"path"` puts the root in front. For a Parquet row, it gives the file's path and the row's number.
   */
  ids?: "name" | "path";
  /** `"I/N"`: the I-th of N contiguous parts, counted from 0, of what `split` and `limit` leave. Tar and Parquet input goes by whole files. */
  shard?: string;
  /** The folder that a manifest's relative paths start from. Of an absolute path, it keeps the longest end found there. */
  audioRoot?: string;
  /** In seconds. A shorter utterance keeps its place, marked as `dropped`. */
  minDuration?: number;
  /** In seconds. A longer utterance keeps its place, marked as `dropped`. */
  maxDuration?: number;
  /** Runs the shell commands that a Kaldi or Lhotse manifest has in place of paths. Otherwise they are set aside. */
  allowCommands?: boolean;
  /** Told of each file in a folder that is not audio by its name, every time the corpus is iterated. */
  onSkipped?: (path: string) => void;
  /** @internal The config of a dataset that has any: a card's, or else the name of a folder of Parquet files. */
  config?: string;
  /** @internal The cache folder for files from the Hub, in place of `HF_HUB_CACHE`. */
  downloadTo?: string;
  /** @internal */
  onDownload?: DownloadProgress;
  /** @internal Told before the first utterance of a shard that is one of several. */
  onDivided?: (division: Division) => void;
}

/** The arguments of `openCorpus`, checked and copied. */
export interface Selection extends ListingOptions {
  inputs: readonly string[];
  limit: number;
  shard?: Shard;
  onDivided?: (division: Division) => void;
  minDuration?: number;
  maxDuration?: number;
}

export function checkSelection(inputs: string | readonly string[], options: CorpusOptions): Selection {
  if (typeof options !== "object" || options === null) throw invalid("options", "an object", options);
  const { split = [], limit, ids = "name", shard, onSkipped, config, downloadTo, onDownload } = options;
  const { audioRoot, minDuration, maxDuration, allowCommands = false } = options;
  const paths = toNames(inputs);
  if (!paths?.length) throw invalid("inputs", "a path or a list of one or more paths", inputs);
  const splits = toNames(split);
  if (!splits) throw invalid("split", "a name or a list of names", split);
  if (limit !== undefined && !(Number.isSafeInteger(limit) && limit > 0)) {
    throw invalid("limit", "a whole number of 1 or more", limit);
  }
  if (ids !== "name" && ids !== "path") throw invalid("ids", '"name" or "path"', ids);
  if (onSkipped !== undefined && typeof onSkipped !== "function") throw invalid("onSkipped", "a function", onSkipped);
  if (audioRoot !== undefined && (typeof audioRoot !== "string" || !/^[^\0]+$/.test(audioRoot)))
    throw invalid("audioRoot", "a folder", audioRoot);
  if (typeof allowCommands !== "boolean") throw invalid("allowCommands", "true or false", allowCommands);
  for (const [name, seconds] of Object.entries({ minDuration, maxDuration })) {
    if (seconds !== undefined && !(typeof seconds === "number" && seconds >= 0))
      throw invalid(name, "a number of seconds", seconds);
  }
  if (minDuration !== undefined && maxDuration !== undefined && minDuration > maxDuration) {
    throw invalid("minDuration", `at most maxDuration, ${maxDuration}`, minDuration);
  }
  return {
    inputs: paths,
    splits: splits.length > 0 ? new Set(splits) : undefined,
    limit: limit ?? Number.POSITIVE_INFINITY,
    ids,
    shard: shard === undefined ? undefined : parseShard(shard),
    audioRoot,
    allowCommands,
    minDuration,
    maxDuration,
    durations: minDuration !== undefined || maxDuration !== undefined,
    onSkipped,
    config,
    downloadTo,
    onDownload,
    onDivided: options.onDivided,
  };
}

function toNames(value: unknown): string[] | undefined {
  const items: unknown[] = Array.isArray(value) ? [...value] : [value];
  return items.every((item): item is string => typeof item === "string" && item !== "") ? items : undefined;
}

function invalid(name: string, expected: string, received: unknown): SpeechError {
  return new SpeechError("INVALID_ARGUMENT", `${name} must be ${expected}, but is ${inspect(received)}.`);
}
