import type { CorpusOptions, Utterance } from "../core/index.js";
import { checkOptions, corpusOptions, invalidArgument } from "../core/option-checks.js";
import type { DownloadProgress } from "../net/download.js";
import { expandPattern } from "./braces.js";
import { isHubAddress } from "./dataset/hub.js";
import { FieldChoice } from "./fields/choice.js";
import { parseColumns } from "./fields/named-columns.js";
import type { ListingOptions } from "./listing.js";
import type { SegmentListeners } from "./segmenting/segmenter.js";
import { segmentingOf } from "./segmenting/settings.js";
import { type Division, parseShard, type Shard } from "./shard.js";

/** A segment always keeps these, since they lead back to its audio. */
const SEGMENT_FIELDS = ["recording", "start", "end"];

/** What commands may add to the API's options. */
export interface JobCorpusOptions extends CorpusOptions, SegmentListeners {
  /** Takes a part of the inputs, before any are cut into segments. */
  choose?(inputs: AsyncIterable<Utterance>): AsyncIterable<Utterance>;
  /** The config of a dataset that has any: a card's, or else the name of a folder of Parquet files. */
  config?: string;
  /** The cache folder for files from the Hub, in place of `HF_HUB_CACHE`. */
  downloadTo?: string;
  onDownload?: DownloadProgress;
  onWait?: ListingOptions["onWait"];
  /** Called with what the user should know of the corpus, once for each topic in an iteration. */
  onWarning?: (message: string) => void;
  /** Called once in an iteration for each of the corpus's own fields that is not kept. */
  onLeftOut?: (name: string) => void;
  /** Called before the first utterance of a shard. */
  onDivided?: (division: Division) => void;
}

/** The arguments of a listing, checked and copied. */
export interface Selection
  extends ListingOptions,
    SegmentListeners,
    Pick<JobCorpusOptions, "onWarning" | "onLeftOut" | "choose" | "segment"> {
  inputs: readonly string[];
  limit: number;
  shard?: Shard;
  onDivided?: (division: Division) => void;
  minDuration?: number;
  maxDuration?: number;
}

export function checkSelection(inputs: string | readonly string[], options: JobCorpusOptions): Selection {
  const { config, downloadTo, onDownload, onWait, onDivided, onWarning, onLeftOut, ...others } = options;
  const { choose, cutMemory, onScanned, onSilent, ...given } = others;
  const {
    split = [],
    limit,
    ids = "name",
    shard,
    columns,
    keep = [],
    where = [],
    ...rest
  } = checkOptions(corpusOptions, given);
  const { minDuration, maxDuration } = rest;
  const paths = [inputs].flat();
  if (paths.length === 0 || !paths.every((path) => typeof path === "string" && path !== "")) {
    throw invalidArgument("inputs", "a path or a list of one or more paths", inputs);
  }
  if (minDuration !== undefined && maxDuration !== undefined && minDuration > maxDuration) {
    throw invalidArgument("--min-duration", `at most --max-duration, ${maxDuration}`, minDuration);
  }
  const splits = [split].flat();
  const segmenting = segmentingOf(rest);
  const fields = new FieldChoice([keep, segmenting ? SEGMENT_FIELDS : []].flat(), [where].flat());
  return {
    ...rest,
    ...{ config, downloadTo, onDownload, onWait, onDivided, onWarning, onLeftOut },
    ...{ choose, cutMemory, onScanned, onSilent, segmenting },
    inputs: expandInputs(paths),
    columns: columns === undefined ? undefined : parseColumns(columns),
    fields: fields.keepsAny || fields.asked.length > 0 ? fields : undefined,
    splits: splits.length > 0 ? new Set(splits) : undefined,
    limit: limit ?? Number.POSITIVE_INFINITY,
    ids,
    shard: shard === undefined ? undefined : parseShard(shard),
    durations: minDuration !== undefined || maxDuration !== undefined || fields.wants("duration"),
  };
}

/** Spells out the patterns among the inputs. */
export function expandInputs(inputs: readonly string[]): string[] {
  return inputs.flatMap((input) => (isHubAddress(input) ? input : expandPattern(input)));
}
