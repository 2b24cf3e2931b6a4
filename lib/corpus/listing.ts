import type { SpeechError } from "../errors.js";

/** The split of input that has none. */
export const DEFAULT_SPLIT = "train";

/** What a reader knows of an utterance, before filters and numbering. */
export interface Entry {
  id: string;
  /** Undefined for something unreadable that might have held any split. */
  split: string | undefined;
  source: string;
  text?: string;
  speaker?: string;
  error?: SpeechError;
}

export interface ListingOptions {
  ids: "name" | "path";
  /** A hint: readers may leave out other splits where that saves work. */
  splits?: ReadonlySet<string>;
  onSkipped?: (path: string) => void;
}
