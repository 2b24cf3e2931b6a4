import { existsSync } from "node:fs";
import { basename, dirname, join, resolve } from "node:path";

/** The folder of a VoiceCraft tree that holds the codes. The trainer expects this name, whatever the model. */
export const CODES = "encodec_16khz_4codebooks";
/** The file of a VoiceCraft tree that records which codec and phonemizer made it. */
export const MADE_WITH = "made-with.json";

/** The file that holds the recipe of a file of codes, if that lies in a VoiceCraft tree. */
export function madeWithOf(codeFile: string): string | undefined {
  const folder = dirname(resolve(codeFile));
  const record = join(dirname(folder), MADE_WITH);
  return basename(folder) === CODES && existsSync(record) ? record : undefined;
}
