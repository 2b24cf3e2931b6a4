import type { ByteRange, Utterance } from "./utterance.js";

/** The split of input that has none. */
export const DEFAULT_SPLIT = "train";

/** What a reader knows of an utterance, before filters and numbering. */
export interface Entry extends Omit<Utterance, "split" | "ordinal" | "source"> {
  /** Undefined for something unreadable that might have held any split. */
  split: string | undefined;
  source: string | ByteRange;
}

export interface ListingOptions {
  ids: "name" | "path";
  /** A hint: readers may leave out other splits where that saves work. */
  splits?: ReadonlySet<string>;
  onSkipped?: (path: string) => void;
}
