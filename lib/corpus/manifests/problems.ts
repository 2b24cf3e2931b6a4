import { basename } from "node:path";
import { SpeechError } from "../../core/index.js";
import type { Entry } from "../listing.js";

/** Linux can't open a longer path. */
export const MAX_PATH_LENGTH = 4096;

/** The position of a row in a manifest. */
export interface Where {
  file: string;
  /** Counted from 1. */
  number: number;
  /** What the number counts, if not lines. */
  unit?: string;
}

export function nameRow({ file, number, unit = "line" }: Where): string {
  return `${file}, ${unit} ${number}`;
}

/** Makes a failed entry, so that a bad row keeps its position. `problem` is a sentence without its full stop. */
export function badRow(
  where: Where,
  split: string | undefined,
  id: string | undefined,
  problem: string,
  cure: string,
): Entry {
  const error = new SpeechError("MANIFEST_INVALID", `${nameRow(where)}: ${problem}. ${cure}`);
  return { id: id || `${basename(where.file)}:${where.number}`, split, source: nameRow(where), error };
}

/** Makes the error for a file of which nothing more can be read. */
export function badFile(file: string, problem: string, cure: string): SpeechError {
  return new SpeechError("MANIFEST_INVALID", `${file}: ${problem}. ${cure}`);
}

export function problemOfPath(path: string): string | undefined {
  if (path.length > MAX_PATH_LENGTH) return `The path is longer than ${MAX_PATH_LENGTH} characters`;
  if (/\p{Cc}/u.test(path)) return "The path holds a control character";
  return path.trim() === "" ? "The path is empty" : undefined;
}
