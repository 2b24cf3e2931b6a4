// A shard makes its utterances' files, and lists their entries in the record of its run. The manifests are then made
// from all the shards' records, so that no file of the tree and no row of the corpus is read again.

import { existsSync } from "node:fs";
import { readFile, rm, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { z } from "zod";
import { parseJson, SpeechError } from "../../core/index.js";
import { SeenIds } from "../../corpus/seen-ids.js";
import type { Shard } from "../../corpus/shard.js";
import { readLines } from "../../io/lines.js";
import { outputFailure } from "../../io/write-failure.js";
import { RunLog } from "../../store/run-log.js";
import { finishedRuns, type Run, readRuns, runFile } from "../../store/runs.js";
import { lock } from "./claim.js";
import type { Entry, EntryWriter } from "./ledger.js";
import { SPLITS } from "./manifests.js";
import { REASONS } from "./report.js";
import type { Tree } from "./tree.js";

const FOLDER = ".shards";

const outcome = z.union([z.int().min(0), z.enum(REASONS)]);
const entrySchema = z.object({
  name: z.string().regex(/^[^/\0]+$/),
  split: z.enum(SPLITS),
  frames: outcome,
  phonemes: outcome.optional(),
  tokens: z.array(z.string()).optional(),
  kept: z.int().optional(),
  mistimed: z.boolean().optional(),
});

/** The records of all the shards of one corpus, for one number of shards. */
export class Shards {
  /** @param key - Differs for any two jobs that would give an utterance different entries. */
  constructor(
    private readonly tree: Tree,
    private readonly count: number,
    readonly key: string,
  ) {}

  /** Locks one shard, waiting for any other run of it to end. Resolves to the function that unlocks it. */
  lock(index: number, warn: (message: string) => void): Promise<() => Promise<void>> {
    const waiting = () => warn(`Another run is writing shard ${index} of ${this.tree.root}. Waiting for it to end.`);
    return lock(join(folderOf(this.tree), `${this.#stem(index)}.lock`), waiting);
  }

  /** Starts a run of a shard, which is unfinished until the writer is committed. The shard's lock must be held. */
  async begin(index: number): Promise<EntryWriter> {
    const folder = folderOf(this.tree);
    await forgetMerge(this.tree);
    await rm(this.#olderRecord(index), { force: true });
    const log = await RunLog.replace<Entry>(folder, { index, count: this.count }, this.key);
    return {
      paths: [],
      add: async (entry) => log.list.add(entry),
      commit: () => log.save({ finished: true }).finally(() => log.close()),
      discard: () => log.discard(),
    };
  }

  async unfinished(): Promise<number[]> {
    const left: number[] = [];
    for (const [index, entries] of (await this.#records()).entries())
      if (!(await this.#isFinished(entries))) left.push(index);
    return left;
  }

  /**
   * Gives every entry to the writer, in the corpus's order.
   * @returns The number of entries, and the names for which more than one shard wrote files.
   */
  async replay(writer: EntryWriter): Promise<{ total: number; contested: string[] }> {
    const seen = new SeenIds();
    const contested: string[] = [];
    let total = 0;
    for (const entries of await this.#records()) {
      for await (const entry of entries) {
        total++;
        if (entry.phonemes !== undefined && seen.claim(entry.name, "") !== undefined) contested.push(entry.name);
        await writer.add(entry);
      }
    }
    return { total, contested };
  }

  /** Whether a shard finished, and its files have not been removed since to make them with another model. */
  async #isFinished(entries: AsyncIterable<Entry>): Promise<boolean> {
    try {
      for await (const { name, frames, phonemes } of entries) {
        if (typeof frames === "number" && typeof phonemes === "number") return this.tree.has(name);
      }
      return true;
    } catch (error) {
      if (error instanceof SpeechError) return false;
      throw error;
    }
  }

  /** Returns each shard's entries. Reading those of an unfinished shard throws. */
  async #records(): Promise<AsyncIterable<Entry>[]> {
    const runs = await finishedRuns(folderOf(this.tree), this.count, this.key);
    return runs.map((run, index) => this.#entries(run, index));
  }

  async *#entries(run: Run | undefined, index: number): AsyncGenerator<Entry> {
    const path = run ? runFile(folderOf(this.tree), run.id, "list") : this.#olderRecord(index);
    const damaged = () => new SpeechError("OUTPUT_FAILED", `${path} is damaged. Run shard ${index} again.`);
    if (run?.listBytes === 0) return;
    let hasKey = run !== undefined;
    for await (const { text } of readLines(path)) {
      const entry = hasKey ? entrySchema.safeParse(parseJson(text)).data : undefined;
      if (entry) yield entry;
      else if (hasKey || text !== this.key) throw damaged();
      hasKey = true;
    }
    if (!hasKey) throw damaged();
  }

  /** Release 0.1.0 kept a finished shard's entries in this file, after a line with the job's key. */
  #olderRecord(index: number): string {
    return join(folderOf(this.tree), `${this.#stem(index)}.jsonl`);
  }

  #stem(index: number): string {
    return `${index}-of-${this.count}`;
  }
}

/** Whether a shard other than this one is at work, or was when it was killed. */
export async function othersAtWork(tree: Tree, own?: Shard): Promise<boolean> {
  const runs = await readRuns(folderOf(tree));
  return runs.some(({ finished, shard }) => !finished && !(shard.index === own?.index && shard.count === own.count));
}

const mergeSchema = z.object({ key: z.string(), total: z.int(), anySetAside: z.boolean() });

/** What the manifests and the vocabulary were last merged from. */
export type Merge = z.output<typeof mergeSchema>;

export async function readMerge(tree: Tree): Promise<Merge | undefined> {
  if (!existsSync(join(tree.root, "vocab.txt"))) return undefined;
  return mergeSchema.safeParse(parseJson(await readFile(mergeFile(tree), "utf8").catch(() => ""))).data;
}

export function noteMerge(tree: Tree, merge: Merge): Promise<void> {
  const path = mergeFile(tree);
  return writeFile(path, `${JSON.stringify(merge)}\n`).catch((error) => Promise.reject(outputFailure(path, error)));
}

export function forgetMerge(tree: Tree): Promise<void> {
  return rm(mergeFile(tree), { force: true });
}

const folderOf = (tree: Tree): string => join(tree.root, FOLDER);
const mergeFile = (tree: Tree): string => join(folderOf(tree), "merged.json");
