import { createReadStream, fstatSync } from "node:fs";
import { access, constants, stat } from "node:fs/promises";
import { messageOf, SpeechError, systemCodeOf } from "../core/index.js";
import { writeToStdout } from "../formats/stdout-sink.js";
import { type Line, splitLines } from "../io/lines.js";
import { forbiddenWord } from "../text/gigaspeech-tags.js";
import { Phonemizer, textTooLong } from "../text/phonemizer.js";
import type { JobObserver } from "./job.js";

export const STDIN = "-";

export interface PhonemizeJob {
  /** Paths, or `STDIN`. Each is read once, so a pipe will do. */
  inputs: string[];
  language: string;
  gigaspeechTags?: boolean;
  workers: number;
}

/** Writes one line on stdout for each that it reads, as soon as it is ready. Resolves to the number set aside. */
export async function runPhonemizeJob(
  { inputs, language, gigaspeechTags, workers }: PhonemizeJob,
  observer: Pick<JobObserver, "warn" | "setAside">,
): Promise<number> {
  for (const input of inputs) await requireReadable(input);
  const phonemizer = new Phonemizer({ language }, workers);
  await phonemizer.start();
  const results = phonemizer.map(linesOf(inputs), async ({ text, tooLong, place }) => {
    const result = tooLong
      ? { tokens: [], error: textTooLong() }
      : await phonemizer.phonemize(text, { gigaspeechTags });
    return { ...result, place, forbidden: gigaspeechTags && forbiddenWord(text) };
  });

  let setAside = 0;
  try {
    for await (const { tokens, error, place, forbidden } of results) {
      if (forbidden) observer.warn(`${place} gets no phonemes, as ${forbidden} in it would be taken for a tag.`);
      if (error) {
        setAside++;
        observer.setAside(place, error);
      }
      await writeToStdout(`${tokens.join(" ")}\n`);
    }
  } finally {
    // A read that still waits would keep the process alive.
    if (inputs.includes(STDIN)) process.stdin.destroy();
  }
  return setAside;
}

async function* linesOf(inputs: string[]): AsyncGenerator<Line & { place: string }> {
  for (const input of inputs) {
    try {
      for await (const line of splitLines(input === STDIN ? process.stdin : createReadStream(input))) {
        yield { ...line, place: `line ${line.number} of ${nameOf(input)}` };
      }
    } catch (cause) {
      throw unreadable(input, cause);
    }
  }
}

/** Checks an input before anything is written, since partial output could be mistaken for that of all inputs. */
async function requireReadable(input: string): Promise<void> {
  try {
    const status = input === STDIN ? fstatSync(0) : await stat(input);
    if (status.isDirectory()) throw new Error("it is a folder");
    if (input !== STDIN) await access(input, constants.R_OK);
  } catch (cause) {
    throw unreadable(input, cause);
  }
}

function unreadable(input: string, cause: unknown): SpeechError {
  const reason = systemCodeOf(cause) === "ENOENT" ? "there is no such file" : messageOf(cause);
  const cure = "Name a text file, or give the text on standard input.";
  return new SpeechError("NO_INPUT", `${nameOf(input)}: Can't read it (${reason}). ${cure}`, { cause });
}

function nameOf(input: string): string {
  return input === STDIN ? "standard input" : input;
}
