import { hash } from "node:crypto";
import { rmdir, stat, statfs } from "node:fs/promises";
import { basename, dirname, join, resolve } from "node:path";
import type { FieldTypes } from "../formats/field-types.js";
import type { FileSink } from "../formats/file-sink.js";
import { SPLIT } from "../formats/names.js";
import type { Candidate, Sink, Ticket } from "../formats/sink.js";
import { tagOf } from "../io/pending-file.js";
import { isOfModel, type Model, type Recipe } from "../recipes/recipe.js";
import { readStore } from "./description.js";
import { namesIn, removeAll } from "./files.js";
import { fieldTypesOf } from "./part-fields.js";
import { fillSlots, runSlots, WINDOW_BYTES } from "./read.js";
import { RowIndex } from "./row-index.js";
import { isAlive, readRuns, removeRun } from "./runs.js";
import { type StoreOptions, StoreSink } from "./store-sink.js";

/** Opens the files that a spool ends in. @param tag - Marks their temporary names. */
export type OpenFiles = (tag: string, fields?: FieldTypes) => Promise<FileSink>;

/** Makes a file output resume: rows go to a hidden store beside it, which is exported and removed at the end. */
export class Spool implements Sink {
  readonly #splits = new Set<string>();

  private constructor(
    private readonly folder: string,
    private readonly tag: string,
    private readonly sink: StoreSink,
    private readonly openFiles: OpenFiles,
    /** A discarded sink, kept only to name the output files and to check that an utterance fits their format. */
    private readonly probe: FileSink,
  ) {}

  /** @param out - The output's path, in which only `{split}` is left to fill in. */
  static async open(out: string, openFiles: OpenFiles, options: Omit<StoreOptions, "shard">): Promise<Spool> {
    const { folder, tag } = placeOfSpool(out);
    // A destination that can't be written must fail now, and not after the work.
    const probe = await openFiles(tag);
    await probe.discard();

    // A folder for each recipe, so that a run of another that is still alive can't add rows to this one.
    const { recipe, segmenting } = options;
    const own = (
      segmenting ? hash("sha256", recipe.fingerprint + JSON.stringify(segmenting)) : recipe.fingerprint
    ).slice(0, 16);
    await removeIdleStores(folder, own);
    return new Spool(folder, tag, await StoreSink.open(join(folder, own), options), openFiles, probe);
  }

  /** The recipe of an unfinished run of this model to the same output, in whatever precision that began. */
  static async begun(out: string, model: Omit<Model, "precision">): Promise<Recipe | undefined> {
    const { folder } = placeOfSpool(out);
    for (const name of await namesIn(folder).catch(() => [])) {
      const store = await readStore(join(folder, name)).catch(() => undefined);
      if (store && (await isOfModel(store.recipe, model))) return store.recipe;
    }
    return undefined;
  }

  get storePath(): string {
    return this.sink.store.path;
  }

  admit(utterance: Candidate): Ticket | "done" | Promise<Ticket | "done"> {
    this.probe.admit(utterance);
    this.#splits.add(utterance.split);
    return this.sink.admit(utterance);
  }

  destinations(): string[] {
    return [...this.#splits].map((split) => this.probe.pathOf(split));
  }

  async commit(): Promise<string[]> {
    const { store } = this.sink;
    const index = await RowIndex.scan(store, await this.sink.finish(false));
    const { run } = this.sink;
    const alone = !(await hasLiveRun(store.path, run.id));
    if (alone) await this.#removeTemporaryFiles(/\.partial$/);
    const release = alone && (await this.#lacksRoom(index)) ? await this.#releaser(index) : undefined;
    const files = await this.openFiles(this.tag, fieldTypesOf(index.parts));
    try {
      for await (const row of fillSlots(store, index, runSlots(store, run), release)) await files.write(row);
      const paths = await files.commit();
      await this.#remove();
      return paths;
    } finally {
      await files.discard();
    }
  }

  async suspend(): Promise<boolean> {
    const kept = await this.sink.suspend();
    if (!kept) await Promise.allSettled([this.#remove()]);
    return kept;
  }

  async discard(): Promise<void> {
    await this.sink.discard();
    if (this.sink.empty) await Promise.allSettled([this.#remove()]);
  }

  /** Removes this run, and the spool too unless another run to the same output is still alive. */
  async #remove(): Promise<void> {
    await removeRun(this.sink.store.path, this.sink.run.id);
    await removeIdleStores(this.folder);
    if ((await namesIn(this.folder)).length > 0) return;
    await Promise.allSettled([rmdir(this.folder)]);
    if (!this.sink.empty) await this.#removeTemporaryFiles(/\.partial(\.old)?$/);
  }

  /** Removes the temporary output files of runs that were killed while they wrote them. */
  async #removeTemporaryFiles(ending: RegExp): Promise<void> {
    for (const folder of new Set([this.folder, ...this.destinations()].map(dirname))) {
      const names = (await namesIn(folder)).filter((name) => tagOf(name) === this.tag && ending.test(name));
      await removeAll(folder, names);
    }
  }

  /** Whether the disk has room for the features once, but not twice. */
  async #lacksRoom({ parts }: RowIndex): Promise<boolean> {
    const { path, layout } = this.sink.store;
    if (layout.kind !== "features") return false;
    let [total, largest] = [0, 0];
    for (const { name } of parts) {
      const { size } = await stat(join(path, name));
      [total, largest] = [total + size, Math.max(largest, size)];
    }
    const disk = await statfs(path).catch(() => undefined);
    const free = disk ? disk.bavail * disk.bsize : Number.POSITIVE_INFINITY;
    return free < 1.1 * total && free > 2 * largest + WINDOW_BYTES;
  }

  /** Makes a callback that removes each part once it is copied. A kill then loses rows, so it is a last resort. */
  async #releaser(index: RowIndex): Promise<(rows: number[]) => Promise<void>> {
    const { store, run } = this.sink;
    const uses = new Map(index.parts.map((part) => [part, 0]));
    const count = (row: number, change: number) =>
      uses.set(index.partOf(row), (uses.get(index.partOf(row)) ?? 0) + change);
    for await (const slots of runSlots(store, run)) {
      for (const { stamp } of slots) {
        const row = stamp === undefined ? undefined : index.find(stamp).match;
        if (row !== undefined) count(row, 1);
      }
    }
    return async (rows) => {
      for (const row of rows) count(row, -1);
      for (const [part, left] of uses) if (left === 0 && uses.delete(part)) await removeAll(store.path, [part.name]);
    };
  }
}

function placeOfSpool(out: string): { folder: string; tag: string } {
  const parent = dirname(out.includes(SPLIT) ? out.slice(0, out.indexOf(SPLIT)) + SPLIT : out);
  const tag = hash("sha256", resolve(out).slice(resolve(parent).length).replace(/^\//, "")).slice(0, 16);
  return { folder: join(parent, `.${basename(out).slice(0, 48)}.${tag}.spool`), tag };
}

async function removeIdleStores(folder: string, except?: string): Promise<void> {
  for (const name of await namesIn(folder)) {
    if (name !== except && !(await hasLiveRun(join(folder, name)))) await removeAll(folder, [name]);
  }
}

async function hasLiveRun(store: string, except?: string): Promise<boolean> {
  for (const run of await readRuns(store)) if (run.id !== except && (await isAlive(store, run))) return true;
  return false;
}
