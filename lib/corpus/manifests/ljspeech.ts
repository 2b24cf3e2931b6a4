// LJ Speech: metadata.csv has rows of "id|text|text with numbers spelt out" and no header, and the audio is wavs/ID.wav.

import { existsSync } from "node:fs";
import { dirname, join } from "node:path";
import { headLines, MAX_LINE_LENGTH, readLineBatches } from "../../io/lines.js";
import { hasAudioExtension } from "../audio-names.js";
import { AudioPaths } from "../audio-paths.js";
import type { Entry, ListingOptions } from "../listing.js";
import { badRow, problemOfPath } from "./problems.js";
import { splitByName } from "./split-name.js";

const CURE = "Write the row as an id, a | and its text.";

export async function isLjSpeech(file: string, options: ListingOptions): Promise<boolean> {
  const rows = (await headLines(file)).filter(({ text }) => text.includes("|"));
  const ids = rows.map(({ text }) => cellsOf(text)[0] ?? "");
  const root = options.audioRoot ?? dirname(file);
  const hasWav = (id: string) => [root, join(root, "wavs")].some((folder) => existsSync(join(folder, `${id}.wav`)));
  return ids.some((id) => /^LJ\d{3}-\d{4}$/.test(id) || hasWav(id));
}

/** Returns the folder's metadata.csv, if it has LJ Speech's format. */
export async function ljSpeechIn(folder: string, options: ListingOptions): Promise<string[]> {
  const file = join(folder, "metadata.csv");
  return (await isLjSpeech(file, options).catch(() => false)) ? [file] : [];
}

export async function* listLjSpeech(file: string, options: ListingOptions): AsyncGenerator<Entry> {
  const split = splitByName(file);
  const paths = new AudioPaths(dirname(file), options);
  for await (const lines of readLineBatches(file)) {
    for (const { number, text, tooLong } of lines) {
      const cells = cellsOf(text);
      const filled = cells.findLastIndex(Boolean) + 1;
      if (filled === 0 && !tooLong) continue;
      const [id = "", written, spoken] = cells;
      const problem = tooLong
        ? `The row is longer than ${MAX_LINE_LENGTH} characters`
        : cells.length < 2 || filled > 3
          ? `The row has ${cells.length} fields, not 2 or 3`
          : problemOfPath(id);
      if (problem) {
        yield badRow({ file, number }, split, undefined, problem, CURE);
        continue;
      }
      const entry: Entry = { id, split, source: paths.locate(hasAudioExtension(id) ? id : `${id}.wav`) };
      if (spoken || written) entry.text = spoken || written;
      yield entry;
    }
  }
}

/** Splits a row. Quotes are plain text, since the original leaves some unclosed, unless the id is quoted too. */
function cellsOf(line: string): string[] {
  const cells = line.split("|").map((cell) => cell.trim());
  return cells[0]?.startsWith('"') ? cells.map((cell) => cell.replace(/^"(.*)"$/s, "$1").replaceAll('""', '"')) : cells;
}
