// Features as fairseq and RepCodec dump them: STEM.npy stacks the frames, and STEM.len has each utterance's count.

import { existsSync } from "node:fs";
import { readdir } from "node:fs/promises";
import { basename, dirname } from "node:path";
import { quote, SpeechError, type Utterance } from "../core/index.js";
import { readLines } from "../io/lines.js";
import { FrameFile } from "./frame-file.js";
import { DEFAULT_SPLIT } from "./listing.js";

/** Over nine hours at 50 frames a second and a width of 1280. */
const MOST_VALUES = 2 ** 31;

export interface DumpedFeatures extends AsyncIterable<Omit<Utterance, "source"> & { source: Float32Array }> {
  /** The path of the first .npy file. */
  path: string;
  width: number;
  /** The number of utterances, empty ones included. */
  count: number;
}

interface Dump {
  stem: string;
  frames: FrameFile;
  count: number;
}

/**
 * Checks every dump now, and reads one utterance at a time when iterated. An empty utterance comes with an `error`.
 * @param stems - One or more paths without .npy or .len, in order.
 * @throws {@link SpeechError} `NO_INPUT` if a file can't be read, `FEATURES_INVALID` if the files don't hold together.
 */
export async function openDumpedFeatures(stems: Iterable<string>): Promise<DumpedFeatures> {
  const dumps: Dump[] = [];
  for (const stem of stems) {
    await explainAbsence(stem);
    const frames = await FrameFile.open(`${stem}.npy`);
    const first = dumps[0]?.frames ?? frames;
    if (frames.width !== first.width) {
      const problem = `${frames.path} has frames of width ${frames.width}, but ${first.path} of ${first.width}.`;
      throw new SpeechError("FEATURES_INVALID", `${problem} Dump every shard with the same encoder.`);
    }
    let count = 0;
    for await (const _ of readSpans(stem, frames)) count++;
    dumps.push({ stem, frames, count });
  }
  if (!dumps[0]) throw new SpeechError("NO_INPUT", "No dump of features was named.");
  return {
    path: dumps[0].frames.path,
    width: dumps[0].frames.width,
    count: dumps.reduce((sum, { count }) => sum + count, 0),
    [Symbol.asyncIterator]: () => utterances(dumps),
  };
}

/** Throws if a dump is missing but another is there. Names hold the number of shards, which is easily left at 1. */
export async function explainAbsence(stem: string): Promise<void> {
  if (existsSync(`${stem}.npy`)) return;
  const other = (await readdir(dirname(stem)).catch(() => [])).sort().find((name) => /\d+_\d+\.npy$/.test(name));
  if (!other) return;
  const cure = "Check the split, the rank and the number of shards.";
  throw new SpeechError("NO_INPUT", `${stem}.npy does not exist, but ${other} does. ${cure}`);
}

async function* utterances(dumps: readonly Dump[]): ReturnType<DumpedFeatures[typeof Symbol.asyncIterator]> {
  let ordinal = 0;
  for (const { stem, frames } of dumps) {
    for await (const { line, start, length } of readSpans(stem, frames)) {
      const error = flawOf(`${stem}.len, line ${line}`, length, frames.width);
      const source = await frames.read(start, error ? 0 : length);
      yield { id: `${basename(stem)}:${line}`, split: DEFAULT_SPLIT, ordinal: ordinal++, source, error };
    }
  }
}

function flawOf(place: string, length: number, width: number): SpeechError | undefined {
  if (length === 0) {
    return new SpeechError("AUDIO_TOO_SHORT", `${place}: It has no frames. The log of the dump says why.`);
  }
  if (length * width <= MOST_VALUES) return undefined;
  const most = Math.floor(MOST_VALUES / width);
  return new SpeechError("AUDIO_TOO_LONG", `${place}: It has ${length} frames, over the limit of ${most}. Split it.`);
}

/** Yields the range of rows for each line of a .len file. Throws at the end if they don't add up to the .npy's rows. */
export async function* readSpans(
  stem: string,
  { path, rows }: FrameFile,
): AsyncGenerator<{ line: number; start: number; length: number }> {
  let start = 0;
  for await (const { number: line, text, tooLong } of readLines(`${stem}.len`)) {
    if (text.trim() === "" && !tooLong) continue;
    // numpy.savetxt writes 5.960000000000000000e+02 unless it is told a format.
    const length = /^\s*\+?\d+(\.\d*)?(e\+?\d+)?\s*$/i.test(text) ? Number(text) : Number.NaN;
    if (!Number.isSafeInteger(length)) {
      const problem = `${stem}.len, line ${line}: ${tooLong ? "This" : quote(text)} is not a number of frames.`;
      throw new SpeechError("FEATURES_INVALID", `${problem} Write one whole number a line, or dump the shard again.`);
    }
    if (start + length <= rows) yield { line, start, length };
    start += length;
  }
  if (start === rows) return;
  const problem = `The lengths in ${stem}.len sum to ${start} frames, but ${path} has ${rows}.`;
  throw new SpeechError("FEATURES_INVALID", `${problem} They are not of one finished dump: dump the shard again.`);
}
