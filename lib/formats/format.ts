import { SpeechError } from "../core/errors.js";
import type { PendingFile } from "../io/pending-file.js";
import type { Layout, Row } from "./sink.js";

/** Writes the rows of one data file. */
export interface FormatWriter {
  write(row: Row): Promise<void>;
  /** Adds what can be known only after the last row. */
  finish?(recipe: object | undefined): Promise<void>;
}

export interface Format {
  holds: readonly Layout["kind"][];
  /** Whether a row is known by its position alone. Given a recipe, such files get it and their ids beside them. */
  positional: boolean;
  /** Whether `finish` writes the recipe into the file. */
  embedsRecipe?: boolean;
  /** Throws if an utterance can't be written, whatever its result. */
  checkRow?(row: Row): void;
  /** Throws if rows of this layout don't fit the format. */
  checkLayout?(layout: Layout, out: string): void;
  /** `sidecar` makes another file, which appears together with this one. */
  open(file: PendingFile, layout: Layout, sidecar: (path: string) => Promise<PendingFile>): Promise<FormatWriter>;
}

/** Run lengths are written as the tokens of one codebook are. */
export const RUNS_LAYOUT: Layout = { kind: "tokens", codebooks: 1 };

export function hasRunLengths(layout: Layout): boolean {
  return layout.kind === "tokens" && layout.runLengths === true;
}

/** How many numbers make one frame. */
export function frameSize(layout: Layout): number {
  return layout.kind === "tokens" ? layout.codebooks : layout.width;
}

export function requireOneCodebook(extension: string, layout: Layout, out: string): void {
  if (frameSize(layout) === 1) return;
  const cause = `A ${extension} file holds one codebook, but this model has ${frameSize(layout)}`;
  throw new SpeechError(
    "INVALID_ARGUMENT",
    `${out}: ${cause}. Have \`tokenize\` or \`export\` write .npz or .jsonl instead.`,
  );
}

/** A row's tokens, a list for each codebook. */
export function codebookRows(row: Row, layout: Layout): (Int32Array | Float32Array)[] {
  const { data = new Int32Array() } = row;
  const frames = frameCount(row, layout);
  return Array.from({ length: frameSize(layout) }, (_, index) => data.subarray(index * frames, (index + 1) * frames));
}

export function frameCount({ data }: Row, layout: Layout): number {
  return (data?.length ?? 0) / frameSize(layout);
}
