// A table holds only text. Its first rows show which of the corpus's own fields are numbers, or true and false.

import { numberIfPlain } from "../fields/values.js";

/** How pandas, R and spreadsheets write a missing number. */
const MISSING = /^(nan|na|n\/a|null|none|#n\/a)$/i;
const TRUTH = /^(true|false)$/i;

/** Makes a function that gives a cell its type. A cell that does not fit its column's type stays text. */
export function cellTyper(rows: string[][], separator: string): (cell: unknown, column: number) => unknown {
  // Semicolons are what spreadsheets write where the comma is decimal. Elsewhere 1,234 may as well be a thousand.
  const hasDecimalComma = (cell: string) =>
    separator === ";" || (separator !== "," && !/^-?[1-9]\d{0,2},\d{3}$/.test(cell));
  const toNumber = (cell: string) => numberIfPlain(hasDecimalComma(cell) ? cell.replace(",", ".") : cell);
  const kinds: ("number" | "truth" | "text" | undefined)[] = [];
  const kindOf = (cells: string[]) => {
    const filled = cells.filter((cell) => cell !== "" && !MISSING.test(cell));
    if (filled.length === 0) return undefined;
    if (filled.every((cell) => TRUTH.test(cell))) return "truth";
    return filled.every((cell) => toNumber(cell) !== undefined) ? "number" : "text";
  };
  return (cell, column) => {
    if (typeof cell !== "string" || cell === "") return null;
    // A column that is empty in the first rows is known by its first value.
    kinds[column] ??= kindOf(rows.map((cells) => cells[column] ?? "")) ?? kindOf([cell]);
    const kind = kinds[column];
    if (kind === undefined || kind === "text") return cell;
    if (MISSING.test(cell)) return null;
    return kind === "number" ? (toNumber(cell) ?? cell) : TRUTH.test(cell) ? /^t/i.test(cell) : cell;
  };
}
