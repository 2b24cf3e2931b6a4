// A list of audio files on standard input, one a line, or ended by NUL as `find -print0` writes them.

import { basename, normalize } from "node:path";
import { messageOf, SpeechError } from "../core/index.js";
import { MAX_LINE_LENGTH, readLineBatches, readText } from "../io/lines.js";
import { withoutExtension } from "./audio-names.js";
import { DEFAULT_SPLIT, type Entry, type ListingOptions } from "./listing.js";
import { badRow, MAX_PATH_LENGTH } from "./manifests/problems.js";
import { AudioPaths } from "./naming/audio-paths.js";
import { hasPackExtension, listPack } from "./packs.js";
import { ScratchFile } from "./scratch-file.js";

export const STDIN = "-";

/** A copy of standard input, which can be read only once, while a corpus is listed several times. */
let spooled: Promise<ScratchFile> | undefined;

/** Each path is taken as if it were an audio file or a pack named on the command line. */
export async function* listStdin(options: ListingOptions): AsyncGenerator<Entry> {
  spooled ??= spool();
  const rebased = options.audioRoot === undefined ? undefined : new AudioPaths(".", options);
  let number = 0;
  for await (const paths of readPaths((await spooled).path)) {
    for (const path of paths) {
      number++;
      if (path === undefined || path.length > MAX_PATH_LENGTH) {
        const problem = `The path is longer than ${MAX_PATH_LENGTH} characters`;
        yield badRow({ file: "standard input", number }, DEFAULT_SPLIT, undefined, problem, "Give one path a line.");
      } else if (hasPackExtension(path)) yield* listPack(rebased?.locate(path) ?? path, options);
      else if (path !== "") {
        const id = withoutExtension(options.ids === "path" ? normalize(path) : basename(path));
        yield { id, split: DEFAULT_SPLIT, source: rebased?.locate(path) ?? path };
      }
    }
  }
}

async function spool(): Promise<ScratchFile> {
  const file = new ScratchFile();
  try {
    for await (const chunk of process.stdin) await file.append(typeof chunk === "string" ? Buffer.from(chunk) : chunk);
  } catch (cause) {
    if (cause instanceof SpeechError) throw cause;
    const problem = `Standard input can't be read (${messageOf(cause)}).`;
    throw new SpeechError("NO_INPUT", `${problem} Pipe a list of paths to it.`, { cause });
  }
  return file;
}

/** Yields the paths in batches, with undefined for a line that is too long. */
async function* readPaths(file: string): AsyncGenerator<(string | undefined)[]> {
  let pending: string | undefined;
  let last = (raw: string) => raw;
  for await (const { raw, decode } of readText(file)) {
    if (pending === undefined && /^(RIFF....WAVE|fLaC\0|OggS\0|ID3.\0)/s.test(raw)) {
      const cure = "Save the audio to a file, and name that.";
      throw new SpeechError("NO_INPUT", `Standard input holds audio, not a list of paths. ${cure}`);
    }
    if (pending === undefined && !raw.includes("\0")) break;
    const pieces = ((pending ?? "") + raw).split("\0");
    [pending, last] = [pieces.pop()?.slice(0, MAX_LINE_LENGTH) ?? "", decode];
    yield pieces.map(decode);
  }
  if (pending !== undefined) return yield [last(pending.trim())];
  for await (const lines of readLineBatches(file))
    yield lines.map(({ text, tooLong }) => (tooLong ? undefined : text.trim()));
}
