import { join } from "node:path";
import { indicesBelow, SpeechError, sumOf } from "../core/index.js";
import { shardRange } from "../corpus/shard.js";
import { Claims, MARK } from "./claims.js";
import { isStore, readStore, type Store } from "./description.js";
import { isGone } from "./files.js";
import { keeperOf } from "./part-names.js";
import { RowIndex, type Verified } from "./row-index.js";
import { currentRuns, type Inputs, isAlive, type Run, readList, readRuns } from "./runs.js";

const ATTEMPTS = 4;

export interface Counts {
  done: number;
  failed: number;
  dropped: number;
  /** Null where a listing's length is not known yet. */
  missing: number | null;
}

export interface ShardSurvey extends Counts {
  shard: number;
  /** `outdated` means that the shard's run divided a different listing than the latest run did. */
  state: "finished" | "running" | "stopped" | "outdated" | "not started";
  run?: Run;
  /** Rows that count as this shard's though no list names them: its run has not reached them, or was killed first. */
  unlisted: number[];
}

/** The progress of a store, found by comparing the runs' lists with the rows that the parts really hold. */
export interface Survey extends Counts {
  store: Store;
  index: RowIndex;
  finished: boolean;
  shards: ShardSurvey[];
  /** The number of rows in a finished store whose ids the latest listing lacks. */
  leftOver: number;
  /** The inputs of the latest run. */
  inputs?: Inputs;
}

export async function surveyStore(store: Store, verified?: Verified): Promise<Survey> {
  for (let attempt = 1; ; attempt++) {
    try {
      return await survey(store, verified);
    } catch (error) {
      // A run that finishes removes the lists of earlier runs, perhaps while we read them. Then try again.
      if (!isGone(error) || attempt === ATTEMPTS) throw error;
    }
  }
}

/** The shards that have work left: all, if the store does not exist yet or was last run with another count. */
export async function unfinishedShards(store: string, count: number): Promise<number[]> {
  const all = indicesBelow(count);
  if (!isStore(store) || (await readRuns(store)).at(-1)?.shard.count !== count) return all;
  const { shards } = await surveyStore(await readStore(store));
  return all.filter((shard) => shards[shard]?.state !== "finished");
}

/** Whether a run divided another listing than the latest run did, so that the two may overlap or leave a gap. */
export function isOutdated(run: Run, runs: readonly Run[]): boolean {
  const latest = runs.findLast(({ shard, division }) => shard.count === run.shard.count && division);
  return run.division !== undefined && run.division.digest !== latest?.division?.digest;
}

async function survey(store: Store, verified: Verified | undefined): Promise<Survey> {
  // Read the runs before the parts, so that the index holds every row of a run that is seen as finished.
  const runs = await readRuns(store.path);
  const index = await RowIndex.scan(store, undefined, verified);
  const claims = new Claims(index);
  const current = new Map(currentRuns(runs).map((run) => [run.shard.index, run]));
  const shards: ShardSurvey[] = [];
  const count = runs.at(-1)?.shard.count ?? 1;
  const whole = runs.at(-1)?.division?.total;
  for (let shard = 0; shard < count; shard++) {
    const [start, end] = shardRange({ index: shard, count }, whole ?? 0);
    const share = whole === undefined ? undefined : end - start;
    const run = current.get(shard);
    const none = { shard, done: 0, failed: 0, dropped: 0, missing: share ?? null, unlisted: [] };
    if (!run) shards.push({ ...none, state: "not started" });
    else if (isOutdated(run, runs)) shards.push({ ...none, state: "outdated" });
    else shards.push({ ...none, run, ...(await surveyRun(store, { total: share, ...run }, claims)) });
  }

  const open = shards.filter(({ state }) => state !== "finished");
  let leftOver = 0;
  for (const part of index.parts.toSorted((a, b) => (a.name < b.name ? -1 : 1))) {
    const keeper = open.find(({ shard }) => shard >= keeperOf(part, shards.length)) ?? open.at(-1);
    for (let row = part.start; row < part.end; row++) {
      if (claims.marks[row] !== MARK.unlisted || !claims.isLatest(row)) continue;
      if (keeper && !keeper.run?.finished) keeper.unlisted.push(row);
      else leftOver++;
    }
  }
  for (const shard of open) {
    shard.done += shard.unlisted.length;
    if (shard.missing !== null) shard.missing = Math.max(0, shard.missing - shard.unlisted.length);
  }
  const sum = (key: keyof Counts) => sumOf(shards.map((shard) => shard[key] ?? 0));
  const counts = { done: sum("done"), failed: sum("failed"), dropped: sum("dropped") };
  const left = whole === undefined ? sum("missing") : Math.max(0, whole - counts.done - counts.failed - counts.dropped);
  const missing = shards.some((shard) => shard.missing === null) ? null : left;
  const inputs = runs.at(-1)?.inputs;
  return { store, index, finished: open.length === 0, shards, leftOver, inputs, ...counts, missing };
}

async function surveyRun(store: Store, run: Run, claims: Claims): Promise<Counts & Pick<ShardSurvey, "state">> {
  let [listed, done, failed, dropped] = [0, 0, 0, 0];
  for await (const batch of readList(store.path, run)) {
    listed += batch.length;
    for (const [entry, failure] of batch) {
      const fate = claims.claim(entry, failure);
      if (typeof fate === "number") done++;
      else if (fate === "dropped") dropped++;
      else if (fate !== "missing") failed++;
    }
  }
  const missing = run.total === undefined ? null : Math.max(run.total, listed) - done - failed - dropped;
  const running = !run.finished && (await isAlive(store.path, run));
  const state = running ? "running" : run.finished && missing === 0 ? "finished" : "stopped";
  return { done, failed, dropped, missing, state };
}

/** @param partialOption - The option that accepts an unfinished store, for the message. */
export function requireFinished(
  { store, index, finished, shards, done, missing }: Survey,
  partialOption: string,
): void {
  if (finished) return;
  const [damaged] = index.damaged;
  if (damaged !== undefined) {
    const cure = `Run the job again, which does its rows anew, or take the rest with ${partialOption}.`;
    throw new SpeechError("STORE_INVALID", `${join(store.path, damaged)} is damaged. ${cure}`);
  }
  const open = shards.filter(({ state }) => state !== "finished").map(({ shard, state }) => `${shard} (${state})`);
  const named = `${open.slice(0, 8).join(", ")}${open.length > 8 ? ` and ${open.length - 8} more` : ""}`;
  const sentences = [
    `${store.path} is unfinished: ${done} done, ${missing ?? "an unknown number"} missing.`,
    shards.length > 1 && `Of its ${shards.length} shards, these are left: ${named}.`,
    `Run the job again to finish it, or take what is done with ${partialOption}.`,
  ];
  throw new SpeechError("STORE_UNFINISHED", sentences.filter(Boolean).join(" "));
}
