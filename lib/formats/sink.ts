import type { SpeechError, Utterance } from "../core/index.js";

/** One utterance's result. An utterance that was set aside or dropped has no `data`. */
export interface Row
  extends Pick<Utterance, "id" | "split" | "start" | "end" | "text" | "speaker" | "fields" | "manifest">,
    Partial<Pick<Utterance, "ordinal">> {
  source?: Utterance["source"] | Float32Array;
  /** The audio's length at the model's rate. */
  samples?: number;
  /** The same, in seconds. */
  duration?: number;
  /** Row-major: tokens `[codebooks, frames]`, or features `[frames, width]`. */
  data?: Int32Array | Float32Array;
  /** Set if the layout has run lengths. */
  runLengths?: Int32Array;
  /** Set if `data` is the sequences of several utterances, end to end. */
  packed?: { ids: string[]; lengths: Int32Array };
  /** Why it was set aside. */
  error?: SpeechError;
}

/** An utterance as it is listed, before any work on it. */
export type Candidate = Omit<Utterance, "source"> & { source: Utterance["source"] | Float32Array };

/** What became of an utterance, as a job counts it. */
export type Fate = "done" | "alreadyDone" | "dropped" | "setAside";

/** What a sink returns for an utterance that it admits. It travels with the utterance and receives its result. */
export interface Ticket {
  /** Set if the sink wants the utterance set aside or dropped, without running the model on it. */
  instead?: Pick<Utterance, "error" | "dropped">;
  /** Takes the utterance's result. It resolves to a fate only where the row does not show what became of it. */
  write(row: Row): Promise<Fate | undefined> | Promise<void>;
}

/** Where the results of a job go, in the order of its inputs. Nothing looks finished before `commit`. */
export interface Sink {
  /** Called once for each utterance, in order, well before its result. Returning "done" skips the utterance. */
  admit(utterance: Candidate): Ticket | "done" | Promise<Ticket | "done">;
  /** Called with the length of the listing, if that is counted before the job ends. */
  counted?(total: number): void;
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

/** A sink that takes every utterance, and so can be given rows directly. It is its own ticket. */
export interface RowSink extends Sink {
  write(row: Row): Promise<void>;
}
