// How the numbers of one utterance are laid out. Tokens are `[codebooks, frames]`, and features `[frames, width]`.

import { indicesBelow } from "../core/index.js";

/** The most frames that one code may last. In published models it is 8. */
export const MOST_STRIDE = 256;

export interface TokenLayout {
  codebooks: number;
  codebookSize?: number;
  /** For codebooks of different rates. All rows are at the finest, and these tell how often each repeats its codes. */
  strides?: number[];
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

/** The same, with each codebook at its own rate. */
export function rowsAtOwnRates(values: Values, layout: Layout): (Int32Array | Float32Array)[] {
  const strides = layout.kind === "tokens" ? layout.strides : undefined;
  const rows = codebookRows(values, layout);
  return strides ? rows.map((row, index) => row.filter((_, frame) => frame % (strides[index] ?? 1) === 0)) : rows;
}

/** Repeats each value. A codebook's row stays whole, so this brings all of `[codebooks, frames]` to a finer rate. */
export function repeatEach(values: ArrayLike<number>, times: number): ArrayLike<number> {
  if (times === 1) return values;
  return Float64Array.from(
    { length: values.length * times },
    (_, index) => values[Math.floor(index / times)] as number,
  );
}
