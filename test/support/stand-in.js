import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { join } from "node:path";
import { recallChoices } from "../../dist/setup/choices.js";
import { standInEnvironment } from "../stand-in/build.js";
import { readLedger } from "../stand-in/ledger.js";
import { speechtok } from "./cli.js";
import { linesOf, ROOT, scratch } from "./files.js";

/** The schemas of another libtorch may differ, so with one of those only the names count. */
const keyOf = (schema) => (recallChoices().libtorch ? schema.split("(")[0] : schema);
const KNOWN_KERNELS = new Set(linesOf(ROOT, "test/fixtures/cuda-kernels.txt").map(keyOf));

/**
 * Calls `start` with the variables of the stand-in device, and adds the device's log to its outcome as `ledger`.
 * Every op in that log must be one that test/python has found in the real CUDA library.
 */
export async function withStandIn(start, settings = {}) {
  const log = join(scratch(), "log");
  // Batches are small and test files run side by side, so a second thread would only get in the way.
  const outcome = await start(await standInEnvironment({ STAND_IN_LOG: log, OMP_NUM_THREADS: "1", ...settings }));
  const ledger = existsSync(log) ? readLedger(log) : [];
  const schemas = ledger.filter(([kind]) => kind === "schema").map((words) => words.slice(1).join(" "));
  const unknown = schemas.filter((schema) => !KNOWN_KERNELS.has(keyOf(schema)));
  assert.deepEqual(unknown, [], `Add these to test/fixtures/cuda-kernels.txt:\n${unknown.join("\n")}`);
  return { ...outcome, ledger };
}

export const onStandIn = (args, settings) => withStandIn((env) => speechtok(args, { env }), settings);

export async function succeedOnStandIn(args, settings) {
  const run = await onStandIn(args, settings);
  assert.equal(run.status, 0, run.stderr);
  return run;
}
