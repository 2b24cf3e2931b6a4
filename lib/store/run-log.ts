import { randomBytes } from "node:crypto";
import { closeSync, fsync, openSync, writeFileSync } from "node:fs";
import { promisify } from "node:util";
import { thisHost } from "../../bin/lock.js";
import type { Shard } from "../corpus/shard.js";
import { writeWhole } from "../io/pending-file.js";
import { outputFailure } from "../io/write-failure.js";
import { type Failure, type Listed, type Run, type RunState, readRuns, removeRun, runFile } from "./runs.js";

const BUFFER_LENGTH = 256 << 10;

/** The writing side of a run's files. */
export class RunLog<Entry = Listed> {
  readonly id = randomBytes(8).toString("hex");
  readonly list: Journal<Entry>;
  readonly failures: Journal<Failure>;
  #state: RunState;

  private constructor(
    private readonly folder: string,
    shard: Shard,
    sequence: number,
  ) {
    this.list = new Journal(runFile(folder, this.id, "list"));
    this.failures = new Journal(runFile(folder, this.id, "failures"));
    this.#state = {
      sequence,
      shard,
      host: thisHost(),
      pid: process.pid,
      finished: false,
      listBytes: 0,
      failureBytes: 0,
    };
  }

  static async start<Entry = Listed>(
    folder: string,
    shard: Shard,
    news: Pick<RunState, "division" | "inputs" | "keep">,
  ): Promise<RunLog<Entry>> {
    const log = new RunLog<Entry>(folder, shard, await nextSequence(folder));
    await log.save(news);
    return log;
  }

  /** Starts a run of the job that `digest` names, in place of the shard's earlier runs. */
  static async replace<Entry>(folder: string, shard: Shard, digest: string): Promise<RunLog<Entry>> {
    for (const { id, finished, shard: its } of await readRuns(folder)) {
      // A shard of another count may be running just now.
      if (its.index === shard.index && (finished || its.count === shard.count)) await removeRun(folder, id);
    }
    return RunLog.start(folder, shard, { division: { digest } });
  }

  /** The run as it was last saved. */
  get run(): Run {
    return { ...this.#state, id: this.id };
  }

  /** Calls must not overlap. */
  async save(
    news: Partial<Pick<RunState, "finished" | "total" | "division" | "inputs" | "keep" | "setAside">>,
  ): Promise<void> {
    const sequence = news.finished ? await nextSequence(this.folder) : this.#state.sequence;
    const [listBytes, failureBytes] = await Promise.all([this.list.sync(), this.failures.sync()]);
    const state = { ...this.#state, ...news, sequence, listBytes, failureBytes };
    const path = runFile(this.folder, this.id, "state");
    await writeWhole(path, [`${JSON.stringify(state)}\n`], this.id);
    this.#state = state;
  }

  close(): void {
    this.list.close();
    this.failures.close();
  }

  /** Leaves no trace of the run. */
  async discard(): Promise<void> {
    this.close();
    await removeRun(this.folder, this.id);
  }
}

async function nextSequence(folder: string): Promise<number> {
  return ((await readRuns(folder)).at(-1)?.sequence ?? 0) + 1;
}

/** An append-only JSON Lines file. `add` is synchronous, so the listing need not queue behind the results. */
class Journal<Record> {
  #descriptor: number | undefined;
  #held = "";
  #written = 0;
  #failure: unknown;

  constructor(private readonly path: string) {}

  add(record: Record): void {
    this.#held += `${JSON.stringify(record)}\n`;
    if (this.#held.length >= BUFFER_LENGTH) this.#write();
  }

  /** Resolves to the number of bytes that are safely on the disk. */
  async sync(): Promise<number> {
    this.#write();
    const written = this.#written;
    try {
      if (this.#descriptor !== undefined) await promisify(fsync)(this.#descriptor);
    } catch (error) {
      this.#failure = outputFailure(this.path, error);
      throw this.#failure;
    }
    return written;
  }

  close(): void {
    try {
      if (this.#descriptor !== undefined) closeSync(this.#descriptor);
    } catch {
      // Nothing is lost: every byte that a saved state counts has been synced.
    }
    this.#descriptor = undefined;
  }

  /** After a failure the file may end in half a line, so nothing more is added. */
  #write(): void {
    if (this.#failure) throw this.#failure;
    if (this.#held === "") return;
    try {
      this.#descriptor ??= openSync(this.path, "wx");
      const bytes = Buffer.from(this.#held);
      writeFileSync(this.#descriptor, bytes);
      this.#written += bytes.length;
      this.#held = "";
    } catch (error) {
      this.#failure = outputFailure(this.path, error);
      throw this.#failure;
    }
  }
}
