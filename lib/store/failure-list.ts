import { join } from "node:path";
import { type PendingFile, writeWhole } from "../io/pending-file.js";
import { Claims } from "./claims.js";
import type { Store } from "./description.js";
import { isGone, removeAll } from "./files.js";
import { repetition } from "./read.js";
import { RowIndex } from "./row-index.js";
import { currentRuns, type Failure, type Run, readFailures, readList, readRuns } from "./runs.js";

export const FAILURES = "failures.jsonl";
const MOST_ROUNDS = 10;

/**
 * Joins the failure logs of each shard's latest run. It looks again afterwards, so that of several runs that do this
 * at once, the last to write has the latest. With no failure there is no file, and pyarrow takes the folder as it is.
 * @returns How many ids it found to be those of an earlier shard.
 */
export async function updateFailureList(store: Store, run: string): Promise<number> {
  let written: string | undefined;
  let repeats = 0;
  for (let round = 0; round < MOST_ROUNDS; round++) {
    const runs = currentRuns(await readRuns(store.path));
    const failing = runs.filter(({ failureBytes }) => failureBytes > 0);
    const compared = mayRepeatIds(runs) ? runs : [];
    const wanted = [...failing, ...compared].map(({ id, failureBytes }) => `${id}:${failureBytes}`).join();
    if (wanted === written) break;
    try {
      const repeated = repeatsAmong(store, compared);
      let repeat = (await repeated.next()).value;
      repeats = 0;
      if (failing.length === 0 && !repeat) await removeAll(store.path, [FAILURES]);
      else {
        const fill = async (file: PendingFile) => {
          const add = (failure: Failure) => file.append(`${JSON.stringify(failure)}\n`);
          for (const each of failing) for await (const failure of readFailures(store.path, each)) await add(failure);
          for (; repeat; repeat = (await repeated.next()).value, repeats++) await add(repeat);
        };
        await writeWhole(join(store.path, FAILURES), fill, run);
      }
      written = wanted;
    } catch (error) {
      if (!isGone(error)) throw error;
    }
  }
  return repeats;
}

/** Shards of tar or Parquet files can't see each other's ids, so the ids are compared once all have finished. */
function mayRepeatIds(runs: readonly Run[]): boolean {
  const blind = ({ finished, shard, division }: Run) =>
    finished && shard.count === runs.length && division?.total === undefined;
  return runs.length > 1 && runs.every(blind);
}

async function* repeatsAmong(store: Store, runs: readonly Run[]): AsyncGenerator<Failure, undefined> {
  if (runs.length === 0) return;
  const claims = new Claims(await RowIndex.scan(store));
  for (const run of runs) {
    for await (const batch of readList(store.path, run)) {
      for (const [entry, failure] of batch) if (claims.claim(entry, failure) === "repeated") yield repetition(entry);
    }
  }
}
