// Splits lines into cells. Unlike a library's parser, it goes on after a malformed row, with the very next line.

import { type Line, MAX_LINE_LENGTH } from "../../io/lines.js";

/** A quote that is open for longer than this is taken for a mistake. */
const MOST_LINES_IN_A_ROW = 64;

export interface Dialect {
  /** It is "\n" for a file with one column. */
  separator: string;
  /** Whether quotes enclose any cell. Otherwise they are text, but for those that a CSV writer could not do without. */
  quotes: boolean;
  /** Set if any white space separates: the number of cells, of which the last is the rest of the line. */
  most?: number;
}

/** What the rows of a table look like. */
export interface Shape extends Dialect {
  /** The number of columns. */
  width: number;
  /** Whether the cells of a line make a whole row, when its quotes are taken for text. */
  isRow(cells: string[]): boolean;
}

export interface Row {
  /** The number of its first line. */
  number: number;
  lineCount: number;
  cells: string[];
  problem?: string;
}

/** Returns trimmed cells, undefined if a quote is left open, or null if text follows a quote that spans lines. */
export function splitCells(text: string, { separator, quotes, most }: Dialect): string[] | undefined | null {
  if (most !== undefined) return splitAtSpaces(text, most);
  if (!text.includes('"')) return text.split(separator).map((cell) => cell.trim());
  if (!quotes) return text.split(separator).map((cell) => withoutDoubledQuotes(cell.trim()));
  const cells: string[] = [];
  for (let start = 0; start <= text.length; ) {
    let open = start;
    while (text[open] === " ") open++;
    const close = text[open] === '"' ? closingQuote(text, open) : start - 1;
    if (close === undefined) return undefined;
    const next = text.indexOf(separator, close + 1);
    const end = next < 0 ? text.length : next;
    const startsQuoted = close >= start;
    // Text may follow the quote, as in `"Hello" he said` from a writer that does not quote. The quotes are then text.
    const enclosed = startsQuoted && text.slice(close + 1, end).trim() === "";
    if (startsQuoted && !enclosed && text.slice(open, close).includes("\n")) return null;
    const cell = enclosed ? text.slice(open + 1, close).replaceAll('""', '"') : text.slice(start, end);
    cells.push(cell.trim());
    start = end + 1;
  }
  return cells;
}

function splitAtSpaces(text: string, most: number): string[] {
  const cells: string[] = [];
  let rest = text.trim();
  for (let gap = rest.search(/\s/); gap >= 0 && cells.length < most - 1; gap = rest.search(/\s/)) {
    cells.push(rest.slice(0, gap));
    rest = rest.slice(gap).trimStart();
  }
  return [...cells, rest];
}

/** Python's csv module encloses a cell that holds quotes, and doubles those. No transcript is written like that. */
function withoutDoubledQuotes(cell: string): string {
  const isEnclosed = cell.startsWith('"') && closingQuote(cell, 0) === cell.length - 1;
  return isEnclosed && cell.slice(1, -1).includes('""') ? cell.slice(1, -1).replaceAll('""', '"').trim() : cell;
}

function closingQuote(text: string, open: number): number | undefined {
  for (let at = text.indexOf('"', open + 1); at >= 0; at = text.indexOf('"', at + 2)) {
    if (text[at + 1] !== '"') return at;
  }
  return undefined;
}

/** The rows that start after line `after`, blank ones too. */
export async function* splitRows(batches: AsyncIterable<Line[]>, shape: Shape, after: number): AsyncGenerator<Row[]> {
  let waiting: Line[] = [];
  const take = (lines: Line[], final: boolean) => {
    const rows: Row[] = [];
    let index = 0;
    while (index < lines.length) {
      const row = rowAt(lines, index, shape, final);
      if (!row) break;
      rows.push(row);
      index += row.lineCount;
    }
    waiting = lines.slice(index);
    return rows;
  };
  for await (const batch of batches) yield take([...waiting, ...batch.filter(({ number }) => number > after)], false);
  yield take(waiting, true);
}

/** Parses the row that starts at `lines[index]`. Returns undefined if it needs lines that have not been read yet. */
function rowAt(lines: Line[], index: number, shape: Shape, final: boolean): Row | undefined {
  const { number = 0, tooLong, text: first = "" } = lines[index] ?? {};
  const bad = (problem: string) => ({ number, lineCount: 1, cells: [], problem });
  if (tooLong) return bad(`The row is longer than ${MAX_LINE_LENGTH} characters`);
  const { separator, quotes, width, most } = shape;
  if (most !== undefined || !first.includes('"'))
    return { number, lineCount: 1, cells: splitCells(first, shape) ?? [] };
  const plainCells = (text: string) => splitCells(text, { separator, quotes: false }) ?? [];
  const asText = () => ({ number, lineCount: 1, cells: plainCells(first) });
  // Writers of such tables often quote nothing, so that a quote that stays open is just what someone said.
  const isLenient = !quotes || separator === "|";

  let text = "";
  let crossesRow = false;
  for (let count = 1; count <= MOST_LINES_IN_A_ROW && text.length <= MAX_LINE_LENGTH; count++) {
    const line = lines[index + count - 1];
    if (!line && !final) return undefined;
    if (!line || line.tooLong) break;
    crossesRow ||= count > 1 && shape.isRow(plainCells(line.text)) && shape.isRow(plainCells(first));
    if (crossesRow && isLenient) break;
    text = count === 1 ? line.text : `${text}\n${line.text}`;
    const cells = splitCells(text, { separator, quotes: true });
    if (cells === null) break;
    if (!cells) continue;
    if (crossesRow || (!quotes && count === 1 && plainCells(first).length <= width)) return asText();
    return { number, lineCount: count, cells };
  }
  return isLenient ? asText() : bad("A quote is opened and not closed");
}
