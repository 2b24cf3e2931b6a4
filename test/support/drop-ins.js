import assert from "node:assert/strict";
import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { golden, linesOf, scratch } from "./files.js";
import { assertClose } from "./golden.js";
import { readNpy } from "./npy.js";

export const hubert = (...parts) => golden("hubert-base-kmeans", ...parts);

/** The rows of the golden manifest, without its root line. */
export const ROWS = readFileSync(golden("test.tsv"), "utf8").trimEnd().split("\n").slice(1);

export const namesIn = (...parts) => readdirSync(join(...parts)).sort();

/** A new folder with a test.tsv of these rows, over the golden audio. */
export function withManifest(rows = ROWS) {
  const folder = scratch();
  writeFileSync(join(folder, "test.tsv"), [golden("audio"), ...rows, ""].join("\n"));
  return folder;
}

export function assertStacks(path, arrays) {
  assertClose(
    readNpy(path).data,
    arrays.flatMap(({ data }) => [...data]),
  );
  assert.deepEqual(
    linesOf(path.replace(/npy$/, "len")).map(Number),
    arrays.map(({ shape }) => shape[0]),
  );
}
