// LJ Speech: metadata.csv has rows of "id|text|text with numbers spelt out" and no header, and the audio is wavs/ID.wav.
// Its relatives have "id|text" or "id|speaker|text", and other folders and formats for the audio.

import { existsSync } from "node:fs";
import { dirname, join } from "node:path";
import { headLines, MAX_LINE_LENGTH, readLineBatches } from "../../io/lines.js";
import { hasAudioExtension } from "../audio-names.js";
import { Columns } from "../fields/columns.js";
import type { Entry, ListingOptions } from "../listing.js";
import { AudioLocator } from "../naming/locator.js";
import { splitCells } from "./csv.js";
import { guessLabels, warnOfGuess } from "./header.js";
import { badRow, problemOfPath } from "./problems.js";
import { splitByName } from "./split-name.js";

const BARS = { separator: "|", quotes: false };
const CURE = "Write the row as an id, a | and its text, or name the columns with --columns, as in id,speaker,,text.";

/** Whether the rows have their audio where LJ Speech itself has. */
export async function isLjSpeech(file: string, options: ListingOptions): Promise<boolean> {
  const root = options.audioRoot ?? dirname(file);
  const hasWav = (id: string) => [root, join(root, "wavs")].some((folder) => existsSync(join(folder, `${id}.wav`)));
  return (await firstRows(file, options)).some(([id = ""]) => /^LJ\d{3}-\d{4}$/.test(id) || hasWav(id));
}

/** Whether the rows look like LJ Speech's, wherever their audio is. */
export async function resemblesLjSpeech(file: string, options: ListingOptions): Promise<boolean> {
  const rows = await firstRows(file, options);
  const fitting = rows.filter((cells) => cells.length <= 3 && /^\S+$/.test(cells[0] ?? ""));
  return 2 * fitting.length > (await headLines(file, options)).length;
}

/** Returns the folder's metadata.csv, if it has LJ Speech's format. */
export async function ljSpeechIn(folder: string, options: ListingOptions): Promise<string[]> {
  const file = join(folder, "metadata.csv");
  return (await isLjSpeech(file, options).catch(() => false)) ? [file] : [];
}

export async function* listLjSpeech(file: string, options: ListingOptions): AsyncGenerator<Entry> {
  const split = options.asLabels ? undefined : splitByName(file);
  const locator = new AudioLocator(dirname(file), options);
  const hasWavs = await isLjSpeech(file, options);
  const full = (await firstRows(file, options)).filter((cells) => cells[2]);
  const guessed = full.length > 0 ? guessLabels(full) : [];
  const labels = guessed?.includes("speaker") ? guessed : ["original_text", "text"];
  const columns = new Columns({ place: file, names: ["id", ...(full.length > 0 ? labels : ["", "text"])] }, options);
  if (labels.includes("speaker") || 2 * full.filter(hasUnlikeTexts).length > full.length) {
    warnOfGuess(file, ["id", ...labels], options);
  }
  for await (const lines of readLineBatches(file, options)) {
    for (const { number, text, tooLong } of lines) {
      const cells = cellsOf(text);
      const filled = cells.findLastIndex(Boolean) + 1;
      if (filled === 0 && !tooLong) continue;
      const [id = "", second] = cells;
      const problem = tooLong
        ? `The row is longer than ${MAX_LINE_LENGTH} characters`
        : cells.length < 2 || filled > 3
          ? `The row has ${cells.length} fields, not 2 or 3`
          : problemOfPath(id);
      if (problem) {
        yield badRow({ file, number }, split, undefined, problem, CURE);
        continue;
      }
      // A row without a third field has its text in the second.
      const isShort = labels[0] === "speaker" ? cells.length === 2 : labels[1] === "text" && !cells[2];
      const entry = columns.label<Entry>({ id, split, source: id }, isShort ? [id, "", second] : cells);
      if (options.asLabels) yield entry;
      else if (hasWavs)
        yield Object.assign(entry, { source: locator.paths.locate(hasAudioExtension(id) ? id : `${id}.wav`) });
      else yield Object.assign(entry, await locator.byId(id));
    }
  }
}

/** Spelling out the numbers of a text leaves most of its words, and a text without digits as long as it was. */
function hasUnlikeTexts([, written = "", spelt = ""]: string[]): boolean {
  return written.length > 2 * spelt.length || (spelt.length > 2 * written.length && /^\D+$/.test(written));
}

async function firstRows(file: string, options: ListingOptions): Promise<string[][]> {
  return (await headLines(file, options)).filter(({ text }) => text.includes("|")).map(({ text }) => cellsOf(text));
}

/** Splits a row. Quotes are plain text, since the original leaves some unclosed, unless the id is quoted too. */
function cellsOf(line: string): string[] {
  const cells = line.startsWith('"') ? line.split("|").map((cell) => cell.trim()) : (splitCells(line, BARS) ?? []);
  return cells[0]?.startsWith('"') ? cells.map((cell) => cell.replace(/^"(.*)"$/s, "$1").replaceAll('""', '"')) : cells;
}
