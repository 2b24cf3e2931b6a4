import { statSync } from "node:fs";
import { usageError } from "../core/index.js";

/** Throws if the output is one of the inputs. Models and results share extensions, so a typo could destroy a model. */
export function refuseOverwriting(out: string | undefined, inputs: readonly (string | undefined)[]): void {
  if (sameFileAmong(out, inputs) !== undefined) {
    throw usageError(`${out} is an input, and would be written over. Name another file.`);
  }
}

/** The first of `others` that is the file at `path`, under whatever name. */
export function sameFileAmong(path: string | undefined, others: readonly (string | undefined)[]): string | undefined {
  const target = identityOf(path);
  return target && others.find((other) => identityOf(other) === target);
}

function identityOf(path: string | undefined): string | undefined {
  try {
    const stats = statSync(path ?? "", { bigint: true });
    return stats.isFile() ? `${stats.dev}:${stats.ino}` : undefined;
  } catch {
    return undefined;
  }
}
