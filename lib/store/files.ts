import { readdir, rm, stat } from "node:fs/promises";
import { join } from "node:path";
import { messageOf, SpeechError } from "../core/index.js";

/** Whether another process has removed the file. NFS says so in a way of its own, even of a file that is open. */
export function isGone(error: unknown): boolean {
  const { code } = (error instanceof SpeechError ? (error.cause ?? {}) : error) as NodeJS.ErrnoException;
  return code === "ENOENT" || code === "ESTALE";
}

export function unreadable(path: string, cause: unknown): SpeechError {
  if (cause instanceof SpeechError) return cause;
  const cure = isGone(cause) ? "Another run has changed the store; try again." : "Check the disk and the permissions.";
  return new SpeechError("STORE_INVALID", `Can't read ${path} (${messageOf(cause)}). ${cure}`, { cause });
}

/** None, if the folder does not exist. */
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

/** What can't be removed now is met again by a later run. */
export async function removeAll(folder: string, names: readonly string[]): Promise<void> {
  await Promise.allSettled(names.map((name) => rm(join(folder, name), { force: true, recursive: true })));
}
