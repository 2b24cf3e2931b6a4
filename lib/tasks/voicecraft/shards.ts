// A shard makes its utterances' files, and keeps their entries in a record. The ledger is made from all the records, so
// no file of the tree and no row of the corpus is read again.

import { existsSync } from "node:fs";
import { readdir, readFile, rm, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { z } from "zod";
import { SpeechError } from "../../core/errors.js";
import { parseJson } from "../../core/json.js";
import { SeenIds } from "../../corpus/seen-ids.js";
import type { Shard } from "../../corpus/shard.js";
import { readLines } from "../../io/lines.js";
import { PendingFile } from "../../io/pending-file.js";
import { outputFailure } from "../../io/write-failure.js";
import { lock } from "./claim.js";
import type { Book, Entry } from "./ledger.js";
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

/** The records of one division of one corpus. */
export class Shards {
  readonly key: string;
  readonly #tree: Tree;
  readonly #count: number;

  /** @param key - Differs for any two jobs that would give an utterance different entries. */
  constructor(tree: Tree, count: number, key: string) {
    this.#tree = tree;
    this.#count = count;
    this.key = key;
  }

  /** Waits for any other run of this shard. Resolves to the function that lets go. */
  lock(index: number, warn: (message: string) => void): Promise<() => Promise<void>> {
    const waiting = () => warn(`Another run is writing shard ${index} of ${this.#tree.root}. Waiting for it to end.`);
    return lock(join(folderOf(this.#tree), `${this.#stem(index)}.lock`), waiting);
  }

  /** From now until the book is committed, the shard is unfinished. Its lock must be held. */
  async begin(index: number): Promise<Book> {
    const [folder, path] = [folderOf(this.#tree), this.#record(index)];
    const leftovers = (await readdir(folder)).filter((name) => name.startsWith(`.${this.#stem(index)}.`));
    await forgetMerge(this.#tree);
    for (const stale of [path, ...leftovers.map((name) => join(folder, name))]) await rm(stale, { force: true });
    const file = await PendingFile.create(path);
    await file.append(`${this.key}\n`);
    return {
      paths: [],
      add: (entry) => file.append(`${JSON.stringify(entry)}\n`),
      commit: () => file.seal().then(() => file.publish()),
      discard: () => file.discard(),
    };
  }

  async unfinished(): Promise<number[]> {
    const left: number[] = [];
    for (let index = 0; index < this.#count; index++) if (!(await this.#isFinished(index))) left.push(index);
    return left;
  }

  /**
   * Gives every entry to the book, in the corpus's order.
   * @returns Their number, and the names for which more than one shard wrote files.
   */
  async replay(book: Book): Promise<{ total: number; contested: string[] }> {
    const seen = new SeenIds();
    const contested: string[] = [];
    let total = 0;
    for (let index = 0; index < this.#count; index++) {
      for await (const entry of this.#entries(index)) {
        total++;
        if (entry.phonemes !== undefined && seen.claim(entry.name, "") !== undefined) contested.push(entry.name);
        await book.add(entry);
      }
    }
    return { total, contested };
  }

  /** A record says nothing once the files that it speaks of have been removed, to make them with another model. */
  async #isFinished(index: number): Promise<boolean> {
    try {
      for await (const { name, frames, phonemes } of this.#entries(index)) {
        if (typeof frames === "number" && typeof phonemes === "number") return this.#tree.has(name);
      }
      return true;
    } catch (error) {
      if (error instanceof SpeechError) return false;
      throw error;
    }
  }

  async *#entries(index: number): AsyncGenerator<Entry> {
    const path = this.#record(index);
    const damaged = () => new SpeechError("OUTPUT_FAILED", `${path} is damaged. Run shard ${index} again.`);
    let keyed = false;
    for await (const { text } of readLines(path)) {
      if (keyed) {
        const entry = entrySchema.safeParse(parseJson(text)).data;
        if (!entry) throw damaged();
        yield entry;
      } else if (text !== this.key) throw damaged();
      keyed = true;
    }
    if (!keyed) throw damaged();
  }

  #record(index: number): string {
    return join(folderOf(this.#tree), `${this.#stem(index)}.jsonl`);
  }

  #stem(index: number): string {
    return `${index}-of-${this.#count}`;
  }
}

/** Whether a shard other than this one is at work, or was when it was killed. */
export async function othersAtWork(tree: Tree, own?: Shard): Promise<boolean> {
  const names = await readdir(folderOf(tree)).catch(() => []);
  return names.some((name) => name.endsWith(".partial") && !name.startsWith(`.${own?.index}-of-${own?.count}.`));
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
