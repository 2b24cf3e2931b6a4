import { rename, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { PACKAGE_ROOT, parseJson } from "../core/index.js";
import { readOrEmpty } from "./files.js";

/** What set-up was told and keeps to, as absolute paths. They belong to this installation, as its build does. */
export interface Choices {
  libtorch?: string;
  prefix?: string;
}

const FILE = join(PACKAGE_ROOT, "build/setup-choices.json");

export function recallChoices(): Choices {
  return parseJson(readOrEmpty(FILE)) ?? {};
}

/** The caller holds the build's lock. */
export async function rememberChoices(choices: Choices): Promise<void> {
  await writeFile(`${FILE}.partial`, JSON.stringify(choices));
  await rename(`${FILE}.partial`, FILE);
}
