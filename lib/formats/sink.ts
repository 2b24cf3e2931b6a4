import type { SpeechError } from "../core/errors.js";
import type { Utterance } from "../core/utterance.js";

/** One utterance's result. An utterance that was set aside or dropped has no `data`. */
export interface Row
  extends Pick<Utterance, "id" | "split" | "start" | "end" | "text" | "speaker" | "manifest">,
    Partial<Pick<Utterance, "ordinal">> {
  source?: Utterance["source"] | Float32Array;
  /** The audio's length at the model's rate. */
  samples?: number;
  /** The same, in seconds. */
  duration?: number;
  /** Row-major: tokens `[codebooks, frames]`, or features `[frames, width]`. */
  data?: Int32Array | Float32Array;
  /** Where the layout has them. */
  runLengths?: Int32Array;
  /** Why it was set aside. */
  error?: SpeechError;
}

/** What every row of a job holds, known before the first one so that empty entries have the right shape. */
export type Layout =
  { kind: "tokens"; codebooks: number; codebookSize?: number; runLengths?: true } | { kind: "features"; width: number };

/** An utterance as it is listed, before any work on it. */
export type Candidate = Omit<Utterance, "source"> & { source: Utterance["source"] | Float32Array };

/** Takes rows in input order. Nothing looks finished before `commit`. */
export interface Sink {
  /** Asked once of each utterance, in order, some way ahead of `write`. One that is done is not worked on or written. */
  isDone?(utterance: Candidate): boolean;
  /** Told the length of the listing, if that is counted before the job ends. */
  counted?(total: number): void;
  write(row: Row): Promise<void>;
  /** The data files that the rows so far go to. */
  destinations(): string[];
  /** Resolves to the data files that now exist. */
  commit(): Promise<string[]>;
  /**
   * Ends in place of `discard`, and keeps the rows so far for the next run. Safe at any moment and after any failure.
   * @returns Whether there are any.
   */
  suspend?(): Promise<boolean>;
  /** Removes what was written so far and leaves earlier outputs as they were. Safe after any failure. */
  discard(): Promise<void>;
}
