import { SpeechError } from "../core/errors.js";
import type { BpeFile } from "./bpe-file.js";
import type { TokenLayout } from "./layout.js";
import { expandRuns, mergeRuns } from "./runs.js";

/** What makes a sequence of tokens shorter, and loses nothing. Repeats are merged first. */
export interface Reduction {
  dedup: boolean;
  bpe?: BpeFile;
}

export interface Reduced {
  data: Int32Array;
  /** Of the tokens before any BPE. */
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

/** What becomes of a model's tokens. @throws {@link SpeechError} if they can't be reduced so. */
export function reducedShape<Shape extends TokenLayout>(
  shape: Shape,
  reduction: Reduction | undefined,
): Shape & TokenLayout {
  if (!reduction) return shape;
  const { codebooks, codebookSize = 0 } = shape;
  const { dedup, bpe: file } = reduction;
  if (codebooks !== 1) {
    const cure = codebooks > 1 ? "Leave them out, or for a codec give --codebooks 1." : "Give a quantizer.";
    throw new SpeechError(
      "INVALID_ARGUMENT",
      `--dedup and --bpe take one codebook, and this has ${codebooks}. ${cure}`,
    );
  }
  if (file && file.bpe.codeIds.length < codebookSize) {
    const problem = `${file.path} knows ${file.bpe.codeIds.length} codes, but the codebook has ${codebookSize}.`;
    throw new SpeechError(
      "MODEL_MISMATCH",
      `${problem} Train it on this model's tokens, with --codebook-size ${codebookSize}.`,
    );
  }
  return { ...shape, ...(file && { codebookSize: file.bpe.size }), ...(dedup && { runLengths: true }) };
}
