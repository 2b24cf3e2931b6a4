import { readdir, rm, stat } from "node:fs/promises";
import { join } from "node:path";
import { messageOf, SpeechError } from "../core/index.js";

/** Whether an error means that another process removed the file. NFS reports that as ESTALE, even for an open file. */
export function isGone(error: unknown): boolean {
  const { code } = (error instanceof SpeechError ? (error.cause ?? {}) : error) as NodeJS.ErrnoException;
  return code === "ENOENT" || code === "ESTALE";
}

export function unreadable(path: string, cause: unknown): SpeechError {
  if (cause instanceof SpeechError) return cause;
  const cure = isGone(cause) ? "Another run has changed the store; try again." : "Check the disk and the permissions.";
  return new SpeechError("STORE_INVALID", `Can't read ${path} (${messageOf(cause)}). ${cure}`, { cause });
}

/** Lists a folder. A folder that does not exist counts as empty. */
export async function namesIn(folder: string): Promise<string[]> {
  try {
    return await readdir(folder);
  } catch (error) {
    if (isGone(error)) return [];
    throw unreadable(folder, error);
  }
}

/** Milliseconds since a file was written. */
export async function ageOf(path: string): Promise<number> {
  return Date.now() - ((await stat(path).catch(() => undefined))?.mtimeMs ?? Date.now());
}

/** Removes files and folders, and ignores failures: a later run will try again. */
export async function removeAll(folder: string, names: readonly string[]): Promise<void> {
  await Promise.allSettled(names.map((name) => rm(join(folder, name), { force: true, recursive: true })));
}
