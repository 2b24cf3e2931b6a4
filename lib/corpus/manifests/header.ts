// Finds the columns of a table: from its header, from --columns, or from what its rows look like.

import { existsSync } from "node:fs";
import { dirname, join } from "node:path";
import type { Line } from "../../io/lines.js";
import { hasAudioExtension, namesAudio } from "../audio-names.js";
import { Columns } from "../fields/columns.js";
import { toNumber } from "../fields/values.js";
import type { ListingOptions } from "../listing.js";
import { type Dialect, splitCells } from "./csv.js";

const SEPARATORS = ["\t", ",", ";", "|"];
/** In a list without a header, the separators that are rarest in a transcript are the likeliest. */
const BARE_SEPARATORS = ["\t", "|", ";", ","];
/** One word, or a person's name such as "Mary Ann". */
const NAME = /^(\S{1,40}|\p{Lu}[\p{Ll}.'-]{0,20}( \p{Lu}[\p{Ll}.'-]{0,20}){1,2})$/u;

export interface Header {
  /** The number of its line, or 0 if the list has none. */
  number: number;
  names: string[];
  dialect: Dialect;
  /** The cells of the first rows. */
  rows: string[][];
  /** Set if the names come from the look of the rows. */
  isGuess?: true;
}

/** Finds the header among the first lines. Lines above it are taken for a title, unless they name audio. */
export function findHeader(file: string, head: Line[], { columns: named }: ListingOptions): Header | undefined {
  if (named?.header) return headerAsNamed(head, named.header);
  for (const [index, { number, text }] of head.entries()) {
    const below = head.slice(index + 1);
    for (const separator of [...SEPARATORS, "\n"]) {
      if (separator !== "\n" && !text.includes(separator)) continue;
      // In a TSV, quotes are plain text, as Common Voice needs, unless the header itself starts with a quote.
      const dialect = { separator, quotes: separator !== "\t" || text.trimStart().startsWith('"') };
      const names = splitCells(text, dialect) ?? [];
      const rows = rowsOf(below, dialect);
      const columns = new Columns({ place: file, names, sample: rows[0] }, { columns: named });
      const { audio } = columns.at;
      // Rows that name audio in a column that is not known must not have other audio found by their ids.
      if (audio < 0 && (!columns.findsAudioById || below.some((line) => lineNamesAudio(line.text)))) continue;
      if (audio >= 0 && index > 0 && !rows.some((cells) => /[./\\]/.test(cells[audio] ?? ""))) continue;
      if (separator === "\n" && !isSingleColumn(file, text, below)) continue;
      if (names.filter(Boolean).length > 1 && below.length > 0 && !below.some((line) => line.text.includes(separator)))
        continue;
      return { number, names: names.slice(0, names.findLastIndex(Boolean) + 1), dialect, rows };
    }
    if (lineNamesAudio(text)) return undefined;
  }
  return undefined;
}

/** Recognises the lists of TTS toolkits, whose rows are a path, and then a text and perhaps a speaker and a language. */
export function guessHeader(head: Line[]): Header | undefined {
  for (const separator of BARE_SEPARATORS) {
    const dialect = bareDialect(head, separator);
    const all = rowsOf(head, dialect).filter((cells) => cells.some(Boolean));
    const rows = all.filter((cells) => cells.length === all[0]?.length && namesAudio(cells[0] ?? ""));
    const labels = rows[0] === all[0] && 2 * rows.length > all.length ? guessLabels(rows) : undefined;
    if (labels) return { number: 0, names: ["audio", ...labels], dialect, rows, isGuess: true };
  }
  return undefined;
}

export function warnOfGuess(file: string, names: string[], { warn }: ListingOptions): void {
  warn?.(`guess ${names}`, `${file} has no header, and is read as ${names}. If that is wrong, give --columns.`);
}

/** The labels of each known kind of list, by what its columns after the first hold. */
const LABELS_BY_KINDS: Record<string, string[] | undefined> = {
  words: ["text"],
  name: ["text"],
  code: ["text"],
  "number words": ["speaker", "text"],
  "number name": ["speaker", "text"],
  "name number": ["text", "speaker"],
  "name words": ["speaker", "text"],
  "code words": ["speaker", "text"],
  "words number": ["text", "speaker"],
  "words name": ["text", "speaker"],
  "words code": ["text", "speaker"],
  "words words": ["original_text", "text"],
  "words decimal": ["text", "duration"],
  "words words decimal": ["original_text", "text", "duration"],
  "number code words": ["speaker", "language", "text"],
  "name code words": ["speaker", "language", "text"],
  "code code words": ["speaker", "language", "text"],
};

/** Names the columns after the first by what they hold, if that is as in a known kind of list. */
export function guessLabels(rows: string[][]): string[] | undefined {
  const columns = (rows[0] ?? [])
    .slice(1)
    .map((_, index) => rows.map((cells) => cells[index + 1] ?? "").filter(Boolean));
  // A separator at the end of each line makes an empty column.
  while (columns.at(-1)?.length === 0) columns.pop();
  return LABELS_BY_KINDS[columns.map(kindOf).join(" ")];
}

function kindOf(cells: string[]): string {
  const most = (fits: (cell: string) => boolean) => 2 * cells.filter(fits).length > cells.length;
  const all = (pattern: RegExp) => cells.every((cell) => pattern.test(cell));
  if (cells.length === 0 || most((cell) => hasAudioExtension(cell) || /^\S*\/\S*\.\w+$/.test(cell))) return "other";
  if (most((cell) => /^\d+(\.0)?$/.test(cell))) return "number";
  if (most((cell) => !Number.isNaN(toNumber(cell)))) return "decimal";
  if (most((cell) => /^([a-z]{2}|yue|cmn)([-_]\w+)?$/i.test(cell))) return "code";
  // A name in another script is known by its repeating, since such a sentence has no spaces either.
  const repeats = cells.length > 1 && 2 * new Set(cells).size <= cells.length && all(NAME);
  return repeats || all(/^[\w-]{1,40}$/) ? "name" : "words";
}

function headerAsNamed(head: Line[], names: string[]): Header {
  const key = names.includes("audio") ? names.indexOf("audio") : names.indexOf("id");
  const fits = (cells: string[]) => {
    const name = cells[key] ?? "";
    return cells.length >= Math.max(2, names.length) && (namesAudio(name) || !/\s/.test(name));
  };
  for (const separator of BARE_SEPARATORS) {
    const dialect = bareDialect(head, separator);
    const all = rowsOf(head, dialect).filter((cells) => cells.some(Boolean));
    const rows = all.filter(fits);
    if (2 * rows.length < all.length || rows.length === 0) continue;
    // Columns after the last that is named are passed over, but a comma may as well be part of a text.
    const width = dialect.quotes ? names.length : Math.min(...rows.map((cells) => cells.length));
    return { number: 0, names: Array.from({ length: width }, (_, index) => names[index] ?? ""), dialect, rows };
  }
  const dialect = { separator: names.length > 1 ? " " : "\n", quotes: false, most: names.length };
  return { number: 0, names, dialect, rows: rowsOf(head, dialect) };
}

function bareDialect(head: Line[], separator: string): Dialect {
  return { separator, quotes: ",;".includes(separator) || (head[0]?.text.startsWith('"') ?? false) };
}

function rowsOf(lines: Line[], dialect: Dialect): string[][] {
  return lines.map(({ text }) => splitCells(text, dialect) ?? splitCells(text, { ...dialect, quotes: false }) ?? []);
}

/** Tells a one-column table from a fairseq manifest, whose root line may also be a word such as "audio". */
function isSingleColumn(file: string, name: string, below: Line[]): boolean {
  if (below.some(({ text }) => text.trim().includes("\t"))) return false;
  return ![".", dirname(file)].some((folder) => existsSync(join(folder, name, below[0]?.text ?? "")));
}

export function lineNamesAudio(text: string): boolean {
  return text.split(/[\t,;|"]/).some((cell) => namesAudio(cell.trim()));
}
