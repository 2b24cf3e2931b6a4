import { existsSync, mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";

export const ROOT = fileURLToPath(new URL("../..", import.meta.url));

export const golden = (...parts) => join(ROOT, "test/golden/ssl", ...parts);

export const goldenCodec = (...parts) => join(ROOT, "test/golden/codec", ...parts);

const scratchRoot = mkdtempSync(join(tmpdir(), "speechtok-test-"));
process.on("exit", () => rmSync(scratchRoot, { recursive: true, force: true }));

/** A new empty folder, removed when the tests end. */
export const scratch = () => mkdtempSync(join(scratchRoot, "case-"));

/** Skips the running mocha test, and says why. */
export function skip(context, reason) {
  context.test.title += ` (skipped: ${reason})`;
  context.skip();
}

/** A path in the third-party test data that may lie beside the checkout. Skips the test where it does not. */
export function sharedData(context, ...parts) {
  const path = join(ROOT, "../shared/data", ...parts);
  if (!existsSync(path)) skip(context, `../shared/data/${parts.join("/")} is absent`);
  return path;
}
