// CSV and TSV files whose header names a column of paths, such as Common Voice's.

import { existsSync } from "node:fs";
import { dirname, join } from "node:path";
import { quote } from "../../core/index.js";
import { headLines, type Line, readLineBatches } from "../../io/lines.js";
import { hasAudioExtension } from "../audio-names.js";
import type { Entry, ListingOptions } from "../listing.js";
import { type Dialect, splitCells, splitRows } from "./csv.js";
import { type Columns, findColumns, RowReader } from "./fields.js";
import { badFile, badRow } from "./problems.js";

const SEPARATORS = ["\t", ",", ";", "|"];

interface Header {
  number: number;
  names: string[];
  columns: Columns;
  dialect: Dialect;
}

export async function isTable(file: string): Promise<boolean> {
  return findHeader(file, await headLines(file)) !== undefined;
}

/** Whether rows of several cells name audio, under a header or not. `listTable` then says what is missing. */
export async function resemblesTable(file: string): Promise<boolean> {
  return (await headLines(file)).some(({ text }) => /[\t,;|]/.test(text) && namesAudio(text));
}

export async function* listTable(file: string, options: ListingOptions): AsyncGenerator<Entry> {
  const head = await headLines(file);
  const header = findHeader(file, head);
  if (!header) {
    const cure = "Start it with a header line, in which the column of audio files is named path.";
    throw badFile(file, `No column is known to hold the audio; the first line is ${quote(head[0]?.text ?? "")}`, cure);
  }
  const { names, columns, dialect } = header;
  const reader = new RowReader(file, options, { decimalComma: dialect.separator !== "," });
  const split = reader.commonSplit(columns);
  if (split !== undefined && options.splits?.has(split) === false) return;
  const cure = dialect.quotes
    ? "Put quotes around a cell that holds the separator, and double a quote inside it."
    : "Take the tabs and line breaks out of its cells.";

  for await (const rows of splitRows(readLineBatches(file), dialect, header.number)) {
    for (const { number, cells, problem } of rows) {
      const filled = cells.findLastIndex((cell) => cell !== "") + 1;
      if (problem) yield badRow({ file, number }, split, undefined, problem, cure);
      // Skip blank rows, and the repeated headers of files that were concatenated.
      else if (filled === 0 || names.every((name, index) => name === cells[index])) continue;
      else if (filled > names.length || (cells.length < names.length && lacksColumn(cells, columns))) {
        const mismatch = `The row has ${cells.length} cells, but the header has ${names.length}`;
        yield badRow({ file, number }, split, undefined, mismatch, cure);
      } else yield reader.entryOf(cells, columns, { file, number });
    }
  }
}

/** Whether a short row lacks a cell that selects the audio. Others may be missing, as editors trim empty last cells. */
function lacksColumn(cells: string[], { path, offset, start, end, channel }: Columns): boolean {
  return Math.max(path, offset, start, end, channel) >= cells.length;
}

/** Finds the header among the first lines. Lines above it are taken for a title, unless they name audio. */
function findHeader(file: string, head: Line[]): Header | undefined {
  for (const [index, { number, text }] of head.entries()) {
    const below = head.slice(index + 1);
    for (const separator of [...SEPARATORS, "\n"]) {
      if (separator !== "\n" && !text.includes(separator)) continue;
      // In a TSV, quotes are plain text, as Common Voice needs, unless the header itself starts with a quote.
      const dialect = { separator, quotes: separator !== "\t" || text.trimStart().startsWith('"') };
      const names = splitCells(text, dialect) ?? [];
      const columns = findColumns(names);
      if (columns.path < 0) continue;
      const paths = below.map((line) => splitCells(line.text, dialect)?.[columns.path] ?? "");
      if (index > 0 && !paths.some((path) => /[./\\]/.test(path))) continue;
      if (separator === "\n" && !isSingleColumn(file, text, below)) continue;
      if (names.filter(Boolean).length > 1 && below.length > 0 && !below.some((line) => line.text.includes(separator)))
        continue;
      return { number, names: names.slice(0, names.findLastIndex(Boolean) + 1), columns, dialect };
    }
    if (namesAudio(text)) return undefined;
  }
  return undefined;
}

/** Tells a one-column table from a fairseq manifest, whose root line may also be a word such as "audio". */
function isSingleColumn(file: string, name: string, below: Line[]): boolean {
  if (below.some(({ text }) => text.trim().includes("\t"))) return false;
  return ![".", dirname(file)].some((folder) => existsSync(join(folder, name, below[0]?.text ?? "")));
}

function namesAudio(text: string): boolean {
  return text.split(/[\t,;|"]/).some((cell) => hasAudioExtension(cell.trim()));
}
