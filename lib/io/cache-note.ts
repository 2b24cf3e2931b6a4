// Results that took long to compute, kept in the cache. A note that is missing or damaged costs only that time again.

import { hash } from "node:crypto";
import { readFile, rm } from "node:fs/promises";
import { writeUnlessPresent } from "./pending-file.js";

const withChecksum = (json: string) => `${hash("sha256", json)} ${json}`;

/** Undefined unless the note is there and whole. */
export async function readNote(path: string): Promise<unknown> {
  const text = await readFile(path, "utf8").catch(() => undefined);
  if (text === undefined) return undefined;
  const json = text.slice(text.indexOf(" ") + 1);
  if (text === withChecksum(json)) return JSON.parse(json);
  await Promise.allSettled([rm(path)]);
  return undefined;
}

/** Of several processes that write one note, the first wins. Nothing happens if the cache can't be written. */
export async function writeNote(path: string, value: unknown): Promise<void> {
  await Promise.allSettled([writeUnlessPresent(path, withChecksum(JSON.stringify(value)))]);
}
