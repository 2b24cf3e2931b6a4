import { randomBytes } from "node:crypto";
import { closeSync, fsync, openSync, writeFileSync } from "node:fs";
import { promisify } from "node:util";
import type { Shard } from "../corpus/shard.js";
import { writeWhole } from "../io/pending-file.js";
import { outputFailure } from "../io/write-failure.js";
import { type Failure, type Listed, type Run, type RunState, readRuns, runFile, thisHost } from "./runs.js";

const BUFFER_LENGTH = 256 << 10;

/** The writing side of a run's files. */
export class RunLog {
  readonly id = randomBytes(8).toString("hex");
  readonly list: Journal<Listed>;
  readonly failures: Journal<Failure>;
  readonly #store: string;
  #state: RunState;

  private constructor(store: string, shard: Shard, sequence: number) {
    this.#store = store;
    this.list = new Journal(runFile(store, this.id, "list"));
    this.failures = new Journal(runFile(store, this.id, "failures"));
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

  static async start(store: string, shard: Shard, news: Pick<RunState, "division" | "inputs">): Promise<RunLog> {
    const log = new RunLog(store, shard, await nextSequence(store));
    await log.save(news);
    return log;
  }

  /** As it was last saved. */
  get run(): Run {
    return { ...this.#state, id: this.id };
  }

  /** Calls must not overlap. */
  async save(news: Partial<Pick<RunState, "finished" | "total" | "division" | "inputs">>): Promise<void> {
    const sequence = news.finished ? await nextSequence(this.#store) : this.#state.sequence;
    const [listBytes, failureBytes] = await Promise.all([this.list.sync(), this.failures.sync()]);
    const state = { ...this.#state, ...news, sequence, listBytes, failureBytes };
    const path = runFile(this.#store, this.id, "state");
    await writeWhole(path, [`${JSON.stringify(state)}\n`], this.id);
    this.#state = state;
  }

  close(): void {
    this.list.close();
    this.failures.close();
  }
}

async function nextSequence(store: string): Promise<number> {
  return ((await readRuns(store)).at(-1)?.sequence ?? 0) + 1;
}

/** JSON Lines that only grow. Adding is synchronous, so that the listing need not take turns with the results. */
class Journal<Record> {
  readonly #path: string;
  #descriptor: number | undefined;
  #held = "";
  #written = 0;
  #failure: unknown;

  constructor(path: string) {
    this.#path = path;
  }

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
      this.#failure = outputFailure(this.#path, error);
      throw this.#failure;
    }
    return written;
  }

  close(): void {
    try {
      if (this.#descriptor !== undefined) closeSync(this.#descriptor);
    } catch {
      // All that a state vouches for has been synced.
    }
    this.#descriptor = undefined;
  }

  /** After a failure the file may end in half a line, so nothing more is added. */
  #write(): void {
    if (this.#failure) throw this.#failure;
    if (this.#held === "") return;
    try {
      this.#descriptor ??= openSync(this.#path, "wx");
      const bytes = Buffer.from(this.#held);
      writeFileSync(this.#descriptor, bytes);
      this.#written += bytes.length;
      this.#held = "";
    } catch (error) {
      this.#failure = outputFailure(this.#path, error);
      throw this.#failure;
    }
  }
}
