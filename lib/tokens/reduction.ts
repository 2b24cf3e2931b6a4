import { SpeechError, sumOf, usageError } from "../core/index.js";
import type { BpeFile } from "./bpe-file.js";
import type { TokenLayout } from "./layout.js";

/** What makes a sequence of tokens shorter, and loses nothing. Repeats are merged first. */
export interface Reduction {
  dedup: boolean;
  bpe?: BpeFile;
}

export interface Reduced {
  data: Int32Array;
  /** The run lengths of the tokens before any BPE. */
  runLengths?: Int32Array;
}

export function reduce(frames: Int32Array, { dedup, bpe }: Reduction): Reduced {
  const merged = dedup ? mergeRuns(frames) : { data: frames };
  return bpe ? { ...merged, data: bpe.bpe.encode(merged.data) } : merged;
}

/** Gives a token for each frame again. */
export function restore({ data, runLengths }: Reduced, { bpe }: Reduction): Int32Array {
  const codes = bpe ? bpe.bpe.decode(data) : data;
  return runLengths ? expandRuns(codes, runLengths) : codes;
}

/** The layout of a model's tokens after a reduction. @throws {@link SpeechError} if the reduction does not fit. */
export function reducedShape<Shape extends TokenLayout>(
  shape: Shape,
  reduction: Reduction | undefined,
): Shape & TokenLayout {
  if (!reduction) return shape;
  const { codebooks, codebookSize = 0 } = shape;
  const { dedup, bpe: file } = reduction;
  if (codebooks !== 1) {
    const cure =
      codebooks > 1 ? "Leave them out, or tokenize one layer, or a codec with --codebooks 1." : "Give a quantizer.";
    throw usageError(`--dedup and --bpe take one codebook, and this has ${codebooks}. ${cure}`);
  }
  if (file && file.bpe.codeIds.length < codebookSize) {
    const problem = `${file.path} knows ${file.bpe.codeIds.length} codes, but the codebook has ${codebookSize}.`;
    const cure = `Train it on this model's tokens, with --codebook-size ${codebookSize}.`;
    throw new SpeechError("MODEL_MISMATCH", `${problem} ${cure}`);
  }
  // Reduced tokens are no longer one to a frame, so they have no rate of their own.
  return {
    ...shape,
    strides: undefined,
    ...(file && { codebookSize: file.bpe.size }),
    ...(dedup && { runLengths: true }),
  };
}

/** 27 hours at 1,000 frames a second. */
const MOST_FRAMES = 1e8;

/** Each run of equal tokens becomes one token and its length. */
export function mergeRuns(tokens: ArrayLike<number>): { data: Int32Array; runLengths: Int32Array } {
  const data = new Int32Array(tokens.length);
  const runLengths = new Int32Array(tokens.length);
  let runs = 0;
  for (let start = 0, end = 1; start < tokens.length; start = end++) {
    while (end < tokens.length && tokens[end] === tokens[start]) end++;
    data[runs] = tokens[start] as number;
    runLengths[runs++] = end - start;
  }
  return { data: data.slice(0, runs), runLengths: runLengths.slice(0, runs) };
}

export function expandRuns(tokens: ArrayLike<number>, runLengths: ArrayLike<number>): Int32Array {
  const lengths = Array.from(runLengths);
  const total = lengths.every((length) => Number.isInteger(length) && length > 0) ? sumOf(lengths) : Number.NaN;
  if (lengths.length !== tokens.length || !(total <= MOST_FRAMES)) {
    throw new SpeechError("TOKENS_INVALID", "The run lengths do not fit their tokens. Write the file again.");
  }
  const frames = new Int32Array(total);
  let filled = 0;
  for (const [index, length] of lengths.entries()) {
    frames.fill(tokens[index] as number, filled, filled + length);
    filled += length;
  }
  return frames;
}
