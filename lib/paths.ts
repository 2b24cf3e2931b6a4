import { homedir } from "node:os";
import { join, resolve } from "node:path";
import { fileURLToPath } from "node:url";

export const PACKAGE_ROOT = fileURLToPath(new URL("..", import.meta.url));

/** A path inside the user's cache, which holds libtorch and the models that are not on the Hub. */
export function cachePath(...parts: string[]): string {
  const { SPEECHTOK_CACHE, XDG_CACHE_HOME } = process.env;
  return resolve(SPEECHTOK_CACHE || join(XDG_CACHE_HOME || join(homedir(), ".cache"), "speechtok"), ...parts);
}
