// Tables, such as Common Voice's, and lists without a header, such as those of VITS.

import { quote } from "../../core/index.js";
import { headLines, readLineBatches } from "../../io/lines.js";
import { namesAudio } from "../audio-names.js";
import { Columns } from "../fields/columns.js";
import { layoutFor, RowReader } from "../fields/row.js";
import type { Entry, ListingOptions } from "../listing.js";
import { cellTyper } from "./cell-types.js";
import { type Shape, splitRows } from "./csv.js";
import { findHeader, guessHeader, type Header, lineNamesAudio, warnOfGuess } from "./header.js";
import { badFile, badRow } from "./problems.js";

export async function isTable(file: string, options: ListingOptions): Promise<boolean> {
  const head = await headLines(file, options);
  return head.length > 0 && findHeader(file, head, options) !== undefined;
}

export async function isBareList(file: string, options: ListingOptions): Promise<boolean> {
  return guessHeader(await headLines(file, options)) !== undefined;
}

/** Whether rows of several cells name audio, under a header or not. `listTable` then says what is missing. */
export async function resemblesTable(file: string): Promise<boolean> {
  return (await headLines(file)).some(({ text }) => /[\t,;|]/.test(text) && lineNamesAudio(text));
}

export async function* listTable(file: string, options: ListingOptions): AsyncGenerator<Entry> {
  const head = await headLines(file, options);
  const header = findHeader(file, head, options) ?? guessHeader(head);
  if (!header) {
    const cure =
      "Give --columns audio=NAME, or without a header as in --columns audio,speaker,,text; or start it with a header in which the audio's column is named path.";
    throw badFile(file, `No column is known to hold the audio; the first line is ${quote(head[0]?.text ?? "")}`, cure);
  }
  const { names, dialect, rows: firstRows } = header;
  const typed = cellTyper(firstRows, dialect.separator);
  const columns = new Columns({ ...layoutFor(file, options), names, sample: firstRows[0], typed }, options);
  if (columns.problem) throw badFile(file, columns.problem, "Check --columns.");
  const reader = new RowReader(file, options, dialect.separator !== ",");
  const split = reader.commonSplit(columns);
  if (split !== undefined && !options.asLabels && options.splits?.has(split) === false) return;
  if (header.isGuess && names.length > 2) warnOfGuess(file, names, options);
  const cure = dialect.quotes
    ? "Put quotes around a cell that holds the separator, and double a quote inside it."
    : "Take the separators and line breaks out of its cells.";
  const expected = header.number > 0 ? `the header has ${names.length}` : `the list has ${names.length} columns`;

  for await (const rows of splitRows(readLineBatches(file, options), shapeOf(header, columns), header.number)) {
    for (const { number, cells, problem } of rows) {
      const filled = cells.findLastIndex((cell) => cell !== "") + 1;
      if (problem) yield badRow({ file, number }, split, undefined, problem, cure);
      // Skip blank rows, and the repeated headers of files that were concatenated.
      else if (filled === 0 || names.every((name, index) => name === cells[index])) continue;
      else if (filled > names.length || (cells.length < names.length && lacksColumn(cells, columns, header))) {
        yield badRow({ file, number }, split, undefined, `The row has ${cells.length} cells, but ${expected}`, cure);
      } else yield reader.entryOf(cells, columns, { file, number });
    }
  }
}

/**
 * Whether a short row lacks a cell that selects the audio. Others may be missing, as editors trim empty last cells. But
 * without a header nothing shows that it is the last that are missing.
 */
function lacksColumn(cells: string[], { at }: Columns, header: Header): boolean {
  if (header.number === 0 && cells.length > 1) return true;
  return Math.max(at.audio, at.offset, at.start, at.end, at.channel) >= cells.length;
}

function shapeOf({ dialect, names, rows }: Header, { at }: Columns): Shape {
  const key = at.audio < 0 ? at.id : at.audio;
  const width = names.length;
  const hasPaths = rows.some((cells) => namesAudio(cells[key] ?? ""));
  const isRow = (cells: string[]) => {
    const name = (cells[key] ?? "").replace(/^"(.*)"$/, "$1");
    // Speech has commas, but hardly tabs and bars.
    if (width > 1 && cells.length === width && "\t|".includes(dialect.separator)) return true;
    return cells.length >= Math.min(2, width) && (hasPaths ? namesAudio(name) : /^\S+$/.test(name) && /\d/.test(name));
  };
  return { ...dialect, width, isRow };
}
