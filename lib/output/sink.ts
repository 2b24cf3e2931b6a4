import type { Utterance } from "../corpus/utterance.js";

/** One utterance's result. An utterance that was set aside has no `data`. */
export interface Row extends Pick<Utterance, "id" | "split" | "manifest"> {
  source?: Utterance["source"] | Float32Array;
  /** The audio's length at the model's rate. */
  samples?: number;
  /** Row-major: tokens `[codebooks, frames]`, or features `[frames, width]`. */
  data?: Int32Array | Float32Array;
}

/** What every row of a job holds, known before the first one so that empty entries have the right shape. */
export type Layout = { kind: "tokens"; codebooks: number } | { kind: "features"; width: number };

/** Takes rows in input order. Nothing appears under its final name before `commit`. */
export interface Sink {
  write(row: Row): Promise<void>;
  /** The data files that the rows so far go to. */
  destinations(): string[];
  /** Resolves to the data files that now exist. */
  commit(): Promise<string[]>;
  /** Removes what was written so far and leaves earlier outputs as they were. Safe after any failure. */
  discard(): Promise<void>;
}
