import { join } from "node:path";
import { isGone, removeAll, replaceFile } from "./files.js";
import { currentRuns, readFailures, readRuns } from "./runs.js";

export const FAILURES = "failures.jsonl";
const MOST_ROUNDS = 10;

/**
 * Joins the failure logs of each shard's latest run. It looks again afterwards, so that of several runs that do this
 * at once, the last to write has the latest. With no failure there is no file, and pyarrow takes the folder as it is.
 */
export async function updateFailureList(store: string, run: string): Promise<void> {
  let written: string | undefined;
  for (let round = 0; round < MOST_ROUNDS; round++) {
    const runs = currentRuns(await readRuns(store)).filter(({ failureBytes }) => failureBytes > 0);
    const wanted = runs.map(({ id, failureBytes }) => `${id}:${failureBytes}`).join();
    if (wanted === written) return;
    try {
      if (runs.length === 0) await removeAll(store, [FAILURES]);
      else {
        await replaceFile(join(store, FAILURES), run, async (file) => {
          for (const each of runs) {
            for await (const failure of readFailures(store, each)) await file.append(`${JSON.stringify(failure)}\n`);
          }
        });
      }
      written = wanted;
    } catch (error) {
      if (!isGone(error)) throw error;
    }
  }
}
