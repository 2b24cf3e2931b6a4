import { SpeechError } from "../core/errors.js";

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
  const total = lengths.reduce(
    (sum, length) => sum + (Number.isInteger(length) && length > 0 ? length : Number.NaN),
    0,
  );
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
