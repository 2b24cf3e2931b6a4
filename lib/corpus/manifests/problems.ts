import { basename } from "node:path";
import { SpeechError } from "../../core/index.js";
import type { Entry } from "../listing.js";

/** Linux opens no longer one. */
export const MAX_PATH_LENGTH = 4096;

/** A row of a manifest. */
export interface Where {
  file: string;
  /** From 1. */
  number: number;
  /** What the number counts, if not lines. */
  unit?: string;
}

export function nameRow({ file, number, unit = "line" }: Where): string {
  return `${file}, ${unit} ${number}`;
}

/** A row that can't be used keeps its place. `problem` and `cure` are sentences, the first without its full stop. */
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

/** For a file of which nothing more can be read. */
export function badFile(file: string, problem: string, cure: string): SpeechError {
  return new SpeechError("MANIFEST_INVALID", `${file}: ${problem}. ${cure}`);
}

export function problemOfPath(path: string): string | undefined {
  if (path.length > MAX_PATH_LENGTH) return `The path is longer than ${MAX_PATH_LENGTH} characters`;
  if (/\p{Cc}/u.test(path)) return "The path holds a control character";
  return path.trim() === "" ? "The path is empty" : undefined;
}
