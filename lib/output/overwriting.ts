import { statSync } from "node:fs";
import { SpeechError } from "../errors.js";

/** Models and results share extensions, so a slip could replace a model with its tokens. */
export function refuseOverwriting(out: string | undefined, inputs: readonly (string | undefined)[]): void {
  const target = identityOf(out);
  if (target !== undefined && inputs.some((input) => identityOf(input) === target)) {
    throw new SpeechError("INVALID_ARGUMENT", `${out} is an input, and would be written over. Name another file.`);
  }
}

function identityOf(path: string | undefined): string | undefined {
  try {
    const stats = statSync(path ?? "", { bigint: true });
    return stats.isFile() ? `${stats.dev}:${stats.ino}` : undefined;
  } catch {
    return undefined;
  }
}
