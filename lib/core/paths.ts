import { readFileSync } from "node:fs";
import { homedir } from "node:os";
import { join, resolve } from "node:path";
import { fileURLToPath } from "node:url";

export const PACKAGE_ROOT = fileURLToPath(new URL("../..", import.meta.url));
export const VERSION: string = JSON.parse(readFileSync(join(PACKAGE_ROOT, "package.json"), "utf8")).version;
/** Five seconds of read English. */
export const BUNDLED_CLIP = join(PACKAGE_ROOT, "examples/speech.flac");
/** A minute of read English by ten speakers, which `--precision fast` is measured on. */
export const PROBE_SPEECH = join(PACKAGE_ROOT, "models/probe.flac");

/** A path inside the user's cache, which holds libtorch and the models that are not on the Hub. */
export function cachePath(...parts: string[]): string {
  return resolve(process.env.SPEECHTOK_CACHE || join(cacheHome(), "speechtok"), ...parts);
}

/** Where every program keeps its cache. */
export function cacheHome(): string {
  return process.env.XDG_CACHE_HOME || join(homedir(), ".cache");
}
