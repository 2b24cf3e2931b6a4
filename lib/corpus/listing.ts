import type { ByteRange, DeferredAudio, Utterance } from "../core/index.js";
import type { DownloadProgress } from "../net/download.js";

/** The split of input that has none. */
export const DEFAULT_SPLIT = "train";

/** What a reader knows of an utterance, before filters and numbering. */
export interface Entry extends Omit<Utterance, "split" | "ordinal" | "source"> {
  /** Undefined for something unreadable that might have held any split. */
  split: string | undefined;
  source: string | ByteRange | DeferredAudio;
  /** Under `detail: "splits"`: it stands for a whole pack, that is a tar or Parquet file. */
  pack?: true;
}

export interface ListingOptions {
  ids: "name" | "path";
  /** A hint: readers may leave out other splits where that saves work. */
  splits?: ReadonlySet<string>;
  /** A hint that the caller only looks at which splits there are, or only counts the rows of each. */
  detail?: "splits" | "rows";
  /** Whether to give the durations that merely describe a file. They are often rounded, so they serve filters alone. */
  durations?: boolean;
  /** A hint: whether the next entry only counts for its id, as one of an earlier shard does. */
  passing?: () => boolean;
  /** Asked once for each pack of a wanted split, in order, before it is opened. One that is refused gives nothing. */
  takesPack?: () => boolean;
  audioRoot?: string;
  allowCommands?: boolean;
  onSkipped?: (path: string) => void;
  config?: string;
  downloadTo?: string;
  onDownload?: DownloadProgress;
  /** Makes the listing and its audio wait out a Hub that is down for minutes, and is told of each wait. */
  onWait?: (message: string) => void;
  /** Stands for one iteration of the corpus. All the passes of one iteration see the same commit of a Hub dataset. */
  iteration?: object;
  /** Ends the listing's own requests. */
  signal?: AbortSignal;
}
