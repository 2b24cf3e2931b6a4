import { rename, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { PACKAGE_ROOT, parseJson } from "../core/index.js";
import { readOrEmpty } from "./files.js";

/** The absolute paths given to set-up, which it remembers. Like the build, they belong to this installation. */
export interface Choices {
  libtorch?: string;
  prefix?: string;
}

const FILE = join(PACKAGE_ROOT, "build/setup-choices.json");

export function recallChoices(): Choices {
  return parseJson(readOrEmpty(FILE)) ?? {};
}

/** The caller must hold the build's lock. */
export async function rememberChoices(choices: Choices): Promise<void> {
  await writeFile(`${FILE}.partial`, JSON.stringify(choices));
  await rename(`${FILE}.partial`, FILE);
}
