// How to start native/espeak, and what its replies mean.

import { existsSync } from "node:fs";
import { join } from "node:path";
import { SpeechError } from "../core/index.js";
import { recallChoices } from "./choices.js";
import { nativeFile } from "./prebuilt.js";
import { libraryPrefixes } from "./toolchain.js";

export const espeakProgram = (): string => nativeFile("speechtok-espeak");
export const DEFAULT_LANGUAGE = "en-us";
/** The time limit for one clause, which normally takes about a millisecond. */
const PATIENCE_MS = 10_000;
const SONAME = "libespeak-ng.so.1";

export interface EspeakSettings {
  language: string;
  patienceMs?: number;
}

export type Reply = { lines: string[]; error?: undefined } | { lines?: undefined; error: SpeechError };

export function espeakArguments({ language, patienceMs = PATIENCE_MS }: EspeakSettings): string[] {
  return [language, String(patienceMs), ...libraries()];
}

export function encodeText(chunks: readonly string[]): string {
  return `${chunks.join("\0")}\0\0`;
}

export function decodeReply(reply: string, language: string): Reply {
  const [status, ...lines] = reply.split("\n");
  return status === "OK" ? { lines } : { error: explain(status, lines.join(" "), language) };
}

/** The libraries to try. An active conda environment is last, so that switching it does not change the phonemes. */
function libraries(): string[] {
  const { SPEECHTOK_ESPEAK_LIBRARY: named, CONDA_PREFIX: conda } = process.env;
  if (named) return [named];
  const within = (prefix: string) => ["lib", "lib64"].map((folder) => join(prefix, folder, SONAME)).filter(existsSync);
  return [...libraryPrefixes(recallChoices().prefix).flatMap(within), SONAME, ...(conda ? within(conda) : [])];
}

function explain(code: string | undefined, detail: string, language: string): SpeechError {
  switch (code) {
    case "PHONEMES_FAILED":
      return new SpeechError(code, `espeak-ng failed on this text (${detail}). Look for odd characters in it.`);
    case "INVALID_ARGUMENT":
      return new SpeechError(code, `espeak-ng has no language ${language}. Give --language one of these: ${detail}.`);
    case "SETUP_REQUIRED": {
      const cure = process.env.SPEECHTOK_ESPEAK_LIBRARY
        ? "Correct SPEECHTOK_ESPEAK_LIBRARY, or unset it."
        : "Run `speechtok setup` to install it.";
      return new SpeechError(code, `Phonemes need espeak-ng, which does not load (${detail}). ${cure}`);
    }
    default: {
      const cure = "Install it again, or name the folder that holds espeak-ng-data in ESPEAK_DATA_PATH.";
      return new SpeechError("SETUP_FAILED", `espeak-ng does not start: ${detail}. ${cure}`);
    }
  }
}
