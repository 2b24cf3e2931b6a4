// How the numbers of one utterance are laid out. Tokens are `[codebooks, frames]`, and features `[frames, width]`.

import { indicesBelow } from "../core/index.js";

export interface TokenLayout {
  codebooks: number;
  codebookSize?: number;
  /** Set if repeats are merged, and each token comes with the number of frames that it lasted. */
  runLengths?: true;
}

/** What every row of a job holds. It is known before the first row, so that empty entries get the right shape. */
export type Layout = ({ kind: "tokens" } & TokenLayout) | { kind: "features"; width: number };

type Values = { data?: Int32Array | Float32Array };

/** Run lengths are written as the tokens of one codebook are. */
export const RUNS_LAYOUT: Layout = { kind: "tokens", codebooks: 1 };

export function hasRunLengths(layout: Layout): boolean {
  return layout.kind === "tokens" && layout.runLengths === true;
}

/** How many numbers make one frame. */
export function frameSize(layout: Layout): number {
  return layout.kind === "tokens" ? layout.codebooks : layout.width;
}

export function frameCount({ data }: Values, layout: Layout): number {
  return (data?.length ?? 0) / frameSize(layout);
}

/** An utterance's tokens, as one list for each codebook. */
export function codebookRows({ data = new Int32Array() }: Values, layout: Layout): (Int32Array | Float32Array)[] {
  const frames = frameCount({ data }, layout);
  return indicesBelow(frameSize(layout)).map((index) => data.subarray(index * frames, (index + 1) * frames));
}
