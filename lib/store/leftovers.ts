import { join } from "node:path";
import { tagOf } from "../io/pending-file.js";
import { namesIn, removeAll } from "./files.js";
import { currentRuns, isAlive, isOld, RUNS, readRuns, removeRun } from "./runs.js";

/** Removes the temporary files of dead runs, and lists whose state is gone. */
export async function removeLeftovers(store: string): Promise<void> {
  const folders = [store, join(store, RUNS)];
  const listings = await Promise.all(folders.map(namesIn));
  const runs = new Map((await readRuns(store)).map((run) => [run.id, run]));
  for (const [at, folder] of folders.entries()) {
    for (const name of listings[at] ?? []) {
      const tag = tagOf(name);
      const owner = tag ?? /^([0-9a-f]{16})\.(list|failures)$/.exec(name)?.[1];
      const run = runs.get(owner ?? "");
      if (owner === undefined || (run && tag === undefined)) continue;
      if (run ? !(await isAlive(store, run)) : await isOld(join(folder, name))) await removeAll(folder, [name]);
    }
  }
}

/** Removes the records of dead runs that later ones have replaced. */
export async function removeReplacedRuns(store: string, { keepFinished = false } = {}): Promise<void> {
  const runs = await readRuns(store);
  const current = currentRuns(runs);
  for (const run of runs) {
    if (current.includes(run) || (run.finished && keepFinished)) continue;
    const sameCount = run.shard.count === current[0]?.shard.count;
    const successors = sameCount ? current.filter(({ shard }) => shard.index === run.shard.index) : current;
    // Keep a finished run until its successors finish, so that the store falls back on it if they are discarded.
    const replaced = (sameCount && !run.finished) || successors.every(({ finished }) => finished);
    if (replaced && !(await isAlive(store, run))) await removeRun(store, run.id);
  }
}
