import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { openSink } from "../../dist/formats/destination.js";

export const TOKENS = { kind: "tokens", codebooks: 1, codebookSize: 1024 };
export const TWO_CODEBOOKS = { kind: "tokens", codebooks: 2, codebookSize: 1024 };
export const FEATURES = { kind: "features", width: 2 };
export const RECIPE = { layer: 18 };

/** A row of tokens; without them, one that was set aside. */
export const row = (id, tokens, split = "train") => ({ id, split, data: tokens && Int32Array.from(tokens) });

export const open = (out, options) =>
  openSink(out, { layout: TOKENS, recipe: async () => RECIPE, warn() {}, ...options });

export async function writeAll(out, rows, options) {
  const sink = await open(out, options);
  try {
    for (const each of rows) await sink.write(each);
    return await sink.commit();
  } finally {
    await sink.discard();
  }
}

export const textOf = (...parts) => readFileSync(join(...parts), "utf8");
export const namesIn = (folder) => readdirSync(folder, { recursive: true }).sort();

/** Arguments for a Node process that runs `body` with `open`, `row` and `writeAll` at hand. */
export function nodeArguments(body) {
  return [
    "--input-type=module",
    "-e",
    `import { open, row, writeAll } from ${JSON.stringify(import.meta.url)}; ${body}`,
  ];
}
