import type { ByteRange, DeferredAudio, Utterance } from "../core/index.js";
import type { DownloadProgress } from "../net/download.js";

/** The split of input that has none. */
export const DEFAULT_SPLIT = "train";

/** What a reader knows of an utterance, before filters and numbering. */
export interface Entry extends Omit<Utterance, "split" | "ordinal" | "source"> {
  /** Undefined for something unreadable that might have held any split. */
  split: string | undefined;
  source: string | ByteRange | DeferredAudio;
  /** Set under `detail: "splits"` if the entry stands for a whole pack, which is a tar or Parquet file. */
  pack?: true;
}

export interface ListingOptions {
  ids: "name" | "path";
  /** A hint: readers may leave out other splits where that saves work. */
  splits?: ReadonlySet<string>;
  /** A hint that the caller only looks at which splits there are, or only counts the rows of each. */
  detail?: "splits" | "rows";
  /** Whether to give the stated durations of whole files. They are often rounded, so only filter by them. */
  durations?: boolean;
  /** A hint: returns true if only the id of the next entry is needed, as for an entry of an earlier shard. */
  passing?: () => boolean;
  /** Called once for each pack of a wanted split, in order, before it is opened. Returning false skips the pack. */
  takesPack?: () => boolean;
  audioRoot?: string;
  allowCommands?: boolean;
  onSkipped?: (path: string) => void;
  config?: string;
  downloadTo?: string;
  onDownload?: DownloadProgress;
  /** If given, requests keep retrying for minutes while the Hub is down, and this is called for each wait. */
  onWait?: (message: string) => void;
  /** Stands for one iteration of the corpus. All the passes of one iteration see the same commit of a Hub dataset. */
  iteration?: object;
  /** Aborts the requests that the listing itself makes. */
  signal?: AbortSignal;
}
