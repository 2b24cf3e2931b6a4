import { existsSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { fileURLToPath } from "node:url";

export const ROOT = fileURLToPath(new URL("../..", import.meta.url));

export const golden = (...parts) => join(ROOT, "test/golden/ssl", ...parts);

export const goldenCodec = (...parts) => join(ROOT, "test/golden/codec", ...parts);

export const fixtures = (...parts) => join(ROOT, "test/fixtures", ...parts);

const scratchRoot = mkdtempSync(join(tmpdir(), "speechtok-test-"));
process.on("exit", () => rmSync(scratchRoot, { recursive: true, force: true }));

/** A new empty folder, removed when the tests end. */
export const scratch = () => mkdtempSync(join(scratchRoot, "case-"));

/** Writes a file in a new folder, and gives its path. */
export function saved(name, contents) {
  const path = join(scratch(), name);
  writeFileSync(path, contents);
  return path;
}

export const linesOf = (...parts) =>
  readFileSync(join(...parts), "utf8")
    .split("\n")
    .slice(0, -1);

/** Skips the running mocha test, from itself or from a `beforeEach`, and says why. */
export function skip(context, reason) {
  (context.currentTest ?? context.test).title += ` (skipped: ${reason})`;
  context.skip();
}

/** For a slow test that repeats, in another setting, what quicker ones check. `.ci/run` runs these too. */
export function onlyInFullRun(context) {
  if (!process.env.SPEECHTOK_TEST_ALL) skip(context, "it is slow, and SPEECHTOK_TEST_ALL is not set");
}

const SHARED_DATA = resolve(process.env.SPEECHTOK_TEST_DATA || join(ROOT, "../shared/data"));

/** A path in the third-party test data: in SPEECHTOK_TEST_DATA, or beside the checkout. Skips the test without it. */
export function sharedData(context, ...parts) {
  const path = join(SHARED_DATA, ...parts);
  if (!existsSync(path)) skip(context, `${path} is absent`);
  return path;
}
