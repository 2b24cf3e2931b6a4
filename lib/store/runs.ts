// The record of which shards of a job are finished. Stores, VoiceCraft trees and submitted jobs all keep it.
//
// Each run of a shard has three files in the folder _runs, which it alone writes. ID.list has a line for each utterance
// that it has come to, ID.failures has one for each that it set aside, and ID.state says how many bytes of those two
// are whole.

import { createReadStream } from "node:fs";
import { readFile } from "node:fs/promises";
import { join } from "node:path";
import { z } from "zod";
import { processExists, thisHost } from "../../bin/lock.js";
import { type ErrorCode, indicesBelow, parseJson, SpeechError, type Utterance } from "../core/index.js";
import { ageOf, isGone, namesIn, removeAll, unreadable } from "./files.js";

export const RUNS = "_runs";

const STAMP = /^[0-9a-f]{40}$/;

/** A run whose state is older than this counts as dead. A live run saves far more often. */
const SILENCE_MS = 120_000;

const count = z.int().min(0);
const stateSchema = z.object({
  /** Orders the runs, since clocks differ across a cluster. A run takes the next number at its start and its end. */
  sequence: count,
  shard: z.object({ index: count, count }).refine((shard) => shard.index < shard.count),
  host: z.string(),
  pid: z.int().positive(),
  /** Whether it came to the end of its listing. */
  finished: z.boolean(),
  /** The length of its listing, once that is known. */
  total: count.optional(),
  /** Identifies the listing that was divided into shards. */
  division: z.object({ digest: z.string(), total: count.optional() }).optional(),
  /** The inputs of this run, and those that only earlier runs had. */
  inputs: z.object({ own: z.array(z.string()), earlier: z.array(z.string()) }).optional(),
  /** What --keep named. A later run that says nothing keeps the same. */
  keep: z.array(z.string()).optional(),
  /** How many inputs it set aside. Only a run that keeps no list of failures states this. */
  setAside: count.optional(),
  listBytes: count,
  failureBytes: count,
});

export type RunState = z.output<typeof stateSchema>;
export type Inputs = NonNullable<RunState["inputs"]>;
export type Run = RunState & { id: string };

/**
 * A line of a list. `dropped` is by a filter. `unseen` means that its audio was not looked at or not there,
 * which says nothing against an earlier row of that id. The place is kept where fairseq could read the audio.
 */
export type Listed = [
  id: string,
  split: string,
  ordinal: number,
  stamp: string,
  note?: "dropped" | "unseen" | null,
  place?: string,
];

export interface Failure extends Pick<Utterance, "id" | "split" | "ordinal" | "start" | "end" | "text" | "speaker"> {
  source?: string;
  code: ErrorCode;
  message: string;
}

/** Reads the runs, earliest first. A state that can't be parsed is skipped, so its shard counts as unfinished. */
export async function readRuns(folder: string): Promise<Run[]> {
  const runs: Run[] = [];
  for (const name of await namesIn(join(folder, RUNS))) {
    const id = /^([0-9a-f]+)\.state$/.exec(name)?.[1];
    if (id === undefined) continue;
    const path = runFile(folder, id, "state");
    const text = await readState(path).catch((error) => (isGone(error) ? "" : Promise.reject(unreadable(path, error))));
    const state = stateSchema.safeParse(parseJson(text)).data;
    if (state) runs.push({ ...state, id });
  }
  return runs.sort((a, b) => a.sequence - b.sequence || (a.id < b.id ? -1 : 1));
}

/** Tries twice, because on NFS a read fails if the file is replaced meanwhile. */
function readState(path: string): Promise<string> {
  return readFile(path, "utf8").catch(() => readFile(path, "utf8"));
}

/** The latest run of each shard, in the shards' order, under the shard count of the latest run of all. */
export function currentRuns(runs: readonly Run[]): Run[] {
  const current = runs.filter(({ shard }) => shard.count === runs.at(-1)?.shard.count);
  const byShard = new Map(current.map((run) => [run.shard.index, run]));
  return [...byShard.values()].sort((a, b) => a.shard.index - b.shard.index);
}

/** For each of `count` shards, the run that finished it, if one did so for the job that `digest` names. */
export async function finishedRuns(folder: string, count: number, digest: string): Promise<(Run | undefined)[]> {
  const runs = currentRuns((await readRuns(folder)).filter(({ shard }) => shard.count === count));
  const finished = runs.filter((run) => run.finished && run.division?.digest === digest);
  const byShard = new Map(finished.map((run) => [run.shard.index, run]));
  return indicesBelow(count).map((index) => byShard.get(index));
}

export function runFile(folder: string, id: string, kind: "state" | "list" | "failures"): string {
  return join(folder, RUNS, `${id}.${kind}`);
}

/** Removes a run's files, the state first, so that no state is left without its lists. */
export async function removeRun(folder: string, id: string): Promise<void> {
  await removeAll(join(folder, RUNS), [`${id}.state`]);
  await removeAll(join(folder, RUNS), [`${id}.list`, `${id}.failures`]);
}

/** Guesses whether a run's process is alive. Only the removal of leftovers and the wording of `status` rely on it. */
export async function isAlive(folder: string, run: Run): Promise<boolean> {
  if (run.host === thisHost() && !processExists(run.pid)) return false;
  return !(await isOld(runFile(folder, run.id, "state")));
}

export const isOld = async (path: string): Promise<boolean> => (await ageOf(path)) > SILENCE_MS;

/** Each entry of a run's list, with its failure if it has one. They come in batches, as there may be millions. */
export async function* readList(folder: string, run: Run): AsyncGenerator<[Listed, Failure | undefined][]> {
  const failures = readFailures(folder, run);
  try {
    let failure = (await failures.next()).value;
    for await (const entries of readRecords(runFile(folder, run.id, "list"), run.listBytes, isListed)) {
      const batch: [Listed, Failure | undefined][] = [];
      for (const entry of entries) {
        const failed = failure?.ordinal === entry[2];
        batch.push([entry, failed ? failure : undefined]);
        if (failed) failure = (await failures.next()).value;
      }
      yield batch;
    }
  } finally {
    await failures.return(undefined);
  }
}

export async function* readFailures(folder: string, run: Run): AsyncGenerator<Failure, undefined> {
  const isFailure = (value: unknown): value is Failure => typeof (value as Failure | null)?.ordinal === "number";
  for await (const batch of readRecords(runFile(folder, run.id, "failures"), run.failureBytes, isFailure)) yield* batch;
}

function isListed(value: unknown): value is Listed {
  return Array.isArray(value) && typeof value[0] === "string" && typeof value[1] === "string" && STAMP.test(value[3]);
}

async function* readRecords<Record>(
  path: string,
  bytes: number,
  isRecord: (value: unknown) => value is Record,
): AsyncGenerator<Record[]> {
  if (bytes === 0) return;
  const damaged = () => new SpeechError("STORE_INVALID", `${path} is damaged. Run the job again, which lists anew.`);
  const stream = createReadStream(path, { end: bytes - 1, encoding: "utf8" });
  let rest = "";
  try {
    for await (const text of stream) {
      const lines = (rest + text).split("\n");
      rest = lines.pop() ?? "";
      const records = lines.map(parseJson);
      if (!records.every(isRecord)) throw damaged();
      yield records;
    }
  } catch (error) {
    throw unreadable(path, error);
  }
  if (stream.bytesRead !== bytes || rest !== "") throw damaged();
}
