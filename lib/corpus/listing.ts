import type { ByteRange, DeferredAudio, Fields, Utterance } from "../core/index.js";
import type { TextOptions } from "../io/encoding.js";
import type { DownloadProgress } from "../net/download.js";
import type { FieldChoice } from "./fields/choice.js";
import type { NamedColumns } from "./fields/named-columns.js";
import type { Segmenting } from "./segmenting/settings.js";

/** The split of input that has none. */
export const DEFAULT_SPLIT = "train";

/** What a reader knows of an utterance, before filters and numbering. */
export interface Entry extends Omit<Utterance, "split" | "ordinal" | "source"> {
  /** Undefined for something unreadable that might have held any split. */
  split: string | undefined;
  source: string | ByteRange | DeferredAudio;
  /** The corpus's own fields, as far as the options want them. */
  own?: Fields;
  /** The id of the recording that it is cut from. It is set only if the options want any field. */
  recording?: string;
  /** Set under `detail: "splits"` if the entry stands for a whole pack, which is a tar, Parquet or Arrow file. */
  pack?: true;
}

/** What an entry has beside its audio. */
export type Labels = Partial<Pick<Entry, "split" | "text" | "speaker" | "statedDuration" | "own">>;

export interface ListingOptions extends TextOptions {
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
  columns?: NamedColumns;
  /** Set if any field is kept or filtered by. */
  fields?: FieldChoice;
  /** Set if a manifest only labels audio that is found otherwise. Its entries' sources are then names, as written. */
  asLabels?: boolean;
  /** Set for a count that is only for show. A reader then throws sooner than read all the audio for it. */
  cheaply?: boolean;
  onSkipped?: (path: string) => void;
  segmenting?: Segmenting;
  /** Called with the name of each of the corpus's own fields, perhaps many times. */
  onField?: (name: string) => void;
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

/** The options for a pass beside the one that does the work. It tells the user nothing, since that one does. */
export function sidePass<Options extends ListingOptions>(options: Options, detail: ListingOptions["detail"]): Options {
  return { ...options, detail, fields: undefined, onSkipped: undefined, onField: undefined, warn: undefined };
}

const sharedByIteration = new WeakMap<object, Map<string, unknown>>();

/** Makes something once for all the readers and passes of one iteration. */
export function sharedBy<Value>({ iteration = {} }: ListingOptions, key: string, make: () => Value): Value {
  const shared = sharedByIteration.get(iteration) ?? new Map<string, unknown>();
  sharedByIteration.set(iteration, shared);
  if (!shared.has(key)) shared.set(key, make());
  return shared.get(key) as Value;
}
