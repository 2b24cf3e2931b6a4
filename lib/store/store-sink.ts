import { existsSync } from "node:fs";
import { rename, rmdir, stat } from "node:fs/promises";
import { join } from "node:path";
import { counted, placeOf, SpeechError, usageError } from "../core/index.js";
import type { Division, Shard } from "../corpus/shard.js";
import { widest } from "../formats/field-types.js";
import { placeForFairseq } from "../formats/hubert-labels.js";
import type { Candidate, Row, Sink, Ticket } from "../formats/sink.js";
import { STORE_BPE, STORE_RECIPE } from "../recipes/recipe.js";
import { AudioDigests } from "./audio-digests.js";
import { alignFields, mergeSmallParts, removeSurplus } from "./compact.js";
import { type Description, ensureStore, isStore, type Store } from "./description.js";
import { EarlierRows } from "./earlier-rows.js";
import { FAILURES, updateFailureList } from "./failure-list.js";
import { removeAll } from "./files.js";
import { inputsOf, leftOverWarning, movedWarning, replacedWarning, unverifiedWarning } from "./left-out.js";
import { removeLeftovers, removeReplacedRuns } from "./leftovers.js";
import { NO_FIELDS, neededBy } from "./part-fields.js";
import { keeperOf, listParts, newPartName } from "./part-names.js";
import { PartWriter } from "./part-writer.js";
import { RowIndex } from "./row-index.js";
import { RunLog } from "./run-log.js";
import { currentRuns, type Listed, RUNS, type Run, readRuns, removeRun } from "./runs.js";
import { type Stamped, Stamper } from "./stamp.js";
import { surveyStore } from "./survey.js";

const DEFAULT_SAVE_SECONDS = 20;
/** The most bytes that a run verifies at its start. Larger stores hold features, as slow to read as to make. */
const MOST_VERIFIED_BYTES = 4e9;

/** What a run finds and makes at its start. */
interface RunStart {
  log: RunLog;
  index: RowIndex;
  digests: AudioDigests;
  /** The latest run before this one. */
  previous: Run | undefined;
  /** Whether this run made the store, and its folder. */
  made: { store: boolean; folder: boolean };
}

export interface StoreOptions extends Description {
  /** The inputs as the user gave them. They are used to warn of earlier rows that this run leaves out. */
  inputs?: readonly string[];
  shard?: Shard;
  /** Returns how the latest listing was divided into shards. */
  division?: () => Division | undefined;
  /** What --keep names. */
  keep?: string[];
  warn: (message: string) => void;
  inform?: (message: string) => void;
}

/** One run of one shard into a store. */
export class StoreSink implements Sink {
  readonly #log: RunLog;
  readonly #index: RowIndex;
  readonly #stamper: Stamper;
  readonly #timer: NodeJS.Timeout;
  #lastFound: { stamp: string; found: ReturnType<RowIndex["find"]> } | undefined;
  #listed = 0;
  #written = 0;
  /** Counts the listed utterances that have an earlier row, that replace one, and that match one of release 0.1.0. */
  readonly #earlier = { rows: 0, replaced: 0, unverified: 0 };
  readonly #earlierRows: EarlierRows;
  /** Counts the rows that got new labels, and those among them whose split changed. */
  readonly #relabelled: { rows: number; moved: number; example?: string } = { rows: 0, moved: 0 };
  /** The columns of kept fields that this run's rows have needed so far. */
  #fields = NO_FIELDS;
  #listedFailureBytes = 0;
  #part: PartWriter | undefined;
  /** The tail of the queue that runs writes and saves one at a time. Once one fails, so do all after it. */
  #turn: Promise<void> = Promise.resolve();
  #saveDue = false;
  #merging: Promise<void> | undefined;
  #mergeFailure: unknown;
  #ended = false;
  /** Whether it ended with all its rows saved, and not by `suspend`. */
  #savedAll = false;

  private constructor(
    readonly store: Store,
    private readonly options: StoreOptions,
    private readonly start: RunStart,
    saveMs: number,
  ) {
    const { log, index, digests } = start;
    this.#log = log;
    this.#index = index;
    this.#earlierRows = new EarlierRows(store, index);
    this.#stamper = new Stamper({ digests, hasRow: (stamp) => this.#find(stamp).match !== undefined });
    // Save on a timer and not after so many rows, since the next row may be a recording of hours.
    this.#timer = setInterval(() => this.#saveSoon(), saveMs).unref();
  }

  static async open(path: string, options: StoreOptions): Promise<StoreSink> {
    const saveMs = 1000 * saveSeconds();
    const { shard = { index: 0, count: 1 } } = options;
    const made = { store: !isStore(path), folder: !existsSync(path) };
    const store = await ensureStore(path, options);
    // Clean up first, since that may free a full disk.
    await removeLeftovers(path);
    await removeReplacedRuns(path, { keepFinished: true });
    const index = await RowIndex.scan(store, undefined, await partsToVerify(path, shard));
    for (const name of index.damaged) {
      const aside = join(path, `_${name}.damaged`);
      await Promise.allSettled([rename(join(path, name), aside)]);
      const problem = `${join(path, name)} is damaged, so its rows are done anew.`;
      options.warn(`${problem} It is now ${aside}, and can be deleted.`);
    }
    const previous = (await readRuns(path)).at(-1);
    const inputs = inputsOf(options.inputs, previous);
    const log = await RunLog.start(path, shard, { division: options.division?.(), inputs, keep: options.keep });
    const digests = await AudioDigests.open(path, log.id);
    return new StoreSink(store, options, { log, index, digests, previous, made }, saveMs);
  }

  get run(): Run {
    return this.#log.run;
  }

  /** Whether the store holds no row at all. */
  get empty(): boolean {
    return this.#index.size + this.#written === 0;
  }

  counted(total: number): void {
    // If it fails, the next write reports that.
    this.#inTurn(async () => (this.#ended ? undefined : this.#log.save({ total }))).catch(() => {});
  }

  admit(utterance: Candidate): Ticket | "done" | Promise<Ticket | "done"> {
    const stamped = this.#stamper.stamp(utterance);
    const { rows, match } = this.#find(stamped.stamp);
    const mayBeRelabelled =
      rows.length > 0 && match === undefined && stamped.found && !utterance.dropped && !utterance.error;
    return mayBeRelabelled ? this.#relabel(utterance, stamped, rows) : this.#list(utterance, stamped);
  }

  /** Copies an earlier row under new labels, if it is of the same audio. */
  async #relabel(utterance: Candidate, stamped: Stamped, rows: number[]): Promise<Ticket | "done"> {
    for (const row of rows) {
      const earlier = await this.#earlierRows.withStamp(this.#index.stampOf(row));
      const stamp = earlier && stamped.relabel?.(earlier);
      if (!stamp) continue;
      this.#list(utterance, { stamp, found: true }, true);
      // Copied, because a view would keep its whole group alive.
      const [data, runLengths] = [earlier.data.slice(), earlier.runLengths?.slice()];
      await this.#write({ ...utterance, data, runLengths, duration: earlier.duration }, stamp);
      this.#relabelled.rows++;
      if (earlier.split !== utterance.split && this.#relabelled.moved++ === 0) {
        this.#relabelled.example = `${utterance.id}, from ${earlier.split} to ${utterance.split}`;
      }
      return "done";
    }
    return this.#list(utterance, stamped);
  }

  #list(utterance: Candidate, { stamp, found, lacksContent }: Stamped, isRelabelled = false): Ticket | "done" {
    const { id, split, ordinal, dropped, error, source } = utterance;
    const note = dropped ? "dropped" : error || !found ? "unseen" : null;
    const entry: Listed = [id, split, ordinal, stamp];
    const place = placeForFairseq(source);
    if (place !== undefined) entry.push(note, place);
    else if (note) entry.push(note);
    if (!this.#ended) this.#log.list.add(entry);
    this.#listed++;

    const { rows, match } = this.#find(stamp);
    if (rows.length > 0 && !error) this.#earlier.rows++;
    if (lacksContent) this.#earlier.unverified++;
    if (!note && (match !== undefined || isRelabelled)) return "done";
    if (!note && rows.length > 0) this.#earlier.replaced++;
    return { write: (row) => this.#write(row, stamp) };
  }

  #write(row: Row, stamp: string): Promise<void> {
    const {
      id,
      split,
      ordinal = -1,
      start,
      end,
      text,
      speaker,
      fields,
      source,
      data,
      runLengths,
      duration,
      error,
    } = row;
    return this.#inTurn(async () => {
      if (this.#ended) return;
      if (this.#mergeFailure) throw this.#mergeFailure;
      if (error) {
        const { code, message } = error;
        const place = source && placeOf(source);
        this.#log.failures.add({ id, split, ordinal, code, message, source: place, start, end, text, speaker });
      } else if (data) {
        if (fields) this.#fields = widest(this.#fields, neededBy(row));
        // A part's columns are fixed, so a row with a new field or a wider type starts another.
        if (this.#part && this.#part.fields !== this.#fields) await this.#save();
        this.#part ??= await PartWriter.create(
          this.store,
          newPartName(this.run.shard, Date.now(), 0),
          this.#log.id,
          this.#fields,
        );
        await this.#part.write({ id, split, start, end, text, speaker, fields, duration, data, runLengths, stamp });
        this.#written++;
        if (this.#part.full) await this.#save();
      }
    });
  }

  destinations(): string[] {
    return this.#index.size > 0 ? [this.store.path] : [];
  }

  /** Saves every row. Resolves to the index from the start of the run, which speeds up the next scan. */
  async finish(finished: boolean): Promise<RowIndex> {
    await this.#end(async () => {
      await this.#save({ finished, total: this.#listed });
      this.#savedAll = true;
    });
    if (!this.#savedAll)
      throw new SpeechError("ABORTED", `The run into ${this.store.path} was stopped before its end.`);
    await this.#merging;
    return this.#index;
  }

  async commit(): Promise<string[]> {
    const { path } = this.store;
    const { id, shard } = this.run;
    await this.finish(true);
    const repeats = await updateFailureList(this.store, id);
    if (repeats > 0) {
      this.options.warn(`Ids that an earlier shard has too were set aside (${repeats}). See ${join(path, FAILURES)}.`);
    }
    await mergeSmallParts(this.store, shard, id, true);
    await alignFields(this.store, id, await removeSurplus(this.store, id, this.#earlier.replaced > 0, this.#index));
    await removeLeftovers(path);
    await removeReplacedRuns(path);
    const { rows, moved, example } = this.#relabelled;
    if (rows > 0) this.options.inform?.(`${counted(rows, "utterance")} got new labels, without being done again.`);
    if (example !== undefined) this.options.warn(movedWarning(this.store, moved, example));
    if (this.options.inputs) await this.#warnOfEarlierRows();
    return [path];
  }

  async suspend(): Promise<boolean> {
    try {
      await this.#end(async () => {
        await this.#save();
        await updateFailureList(this.store, this.#log.id);
      });
    } catch {
      // What was saved before stands, and the error that led here is the one to report.
      await this.#part?.discard();
      this.#log.close();
    }
    return !this.empty;
  }

  async discard(): Promise<void> {
    await Promise.allSettled([this.#end(async () => {}), this.#merging]);
    await this.#part?.discard();
    await removeRun(this.store.path, this.#log.id);
    await Promise.allSettled([updateFailureList(this.store, this.#log.id)]);
    await this.#removeIfUnused();
  }

  /** Removes an empty store that this run made, as it would pass for a result. Not with shards, which may share it. */
  async #removeIfUnused(): Promise<void> {
    const { path } = this.store;
    const { made } = this.start;
    if (!made.store || !this.empty || this.run.shard.count > 1 || (await readRuns(path)).length > 0) return;
    await removeAll(path, [RUNS, STORE_BPE, STORE_RECIPE]);
    if (made.folder) await Promise.allSettled([rmdir(path)]);
  }

  async #warnOfEarlierRows(): Promise<void> {
    const { store, run } = this;
    const { warn } = this.options;
    const { previous } = this.start;
    const { rows, replaced, unverified } = this.#earlier;
    const hasNewInputs = run.inputs?.earlier.some((input) => previous?.inputs?.own.includes(input));
    if (run.inputs && hasNewInputs && replaced > 0) warn(replacedWarning(store, replaced, run.inputs));
    if (hasNewInputs && unverified > 0) warn(unverifiedWarning(store, unverified));

    // A survey reads every list, so skip it if nothing can be left over or the user has been warned already.
    const alone = run.shard.count === 1;
    if (!previous || (alone && rows >= this.#index.size)) return;
    const grew = alone && previous.inputs && this.#listed >= (previous.total ?? 0);
    if (grew && run.inputs?.earlier.length === 0) return;
    const finished = currentRuns(await readRuns(store.path)).filter((each) => each.finished);
    const leftOver = finished.length === run.shard.count ? (await surveyStore(store)).leftOver : 0;
    if (leftOver > 0) warn(leftOverWarning(store, leftOver, run.inputs));
  }

  /** Caches the last lookup, because the stamper and `admit` look up the same stamp for each of millions of rows. */
  #find(stamp: string): ReturnType<RowIndex["find"]> {
    if (this.#lastFound?.stamp !== stamp) this.#lastFound = { stamp, found: this.#index.find(stamp) };
    return this.#lastFound.found;
  }

  /** Ends the run with `lastStep`. Only the first call has any effect. */
  #end(lastStep: () => Promise<void>): Promise<void> {
    clearInterval(this.#timer);
    return this.#inTurn(async () => {
      if (this.#ended) return;
      this.#ended = true;
      await lastStep().finally(() => this.#log.close());
    });
  }

  #inTurn(step: () => Promise<void>): Promise<void> {
    this.#turn = this.#turn.then(step);
    return this.#turn;
  }

  #saveSoon(): void {
    if (this.#saveDue) return;
    this.#saveDue = true;
    // If it fails, the next write reports that.
    this.#inTurn(() => (this.#ended ? Promise.resolve() : this.#save())).then(
      () => {
        this.#saveDue = false;
      },
      () => {},
    );
  }

  async #save(news: { finished?: boolean; total?: number } = {}): Promise<void> {
    this.start.digests.save();
    const part = this.#part;
    await part?.publish();
    this.#part = undefined;
    await this.#log.save({ division: this.options.division?.(), ...news });
    if (this.#ended) return;
    if (part) this.#merge();
    // failures.jsonl is rewritten in full, so wait until it has grown by a tenth.
    if (this.run.failureBytes <= 1.1 * this.#listedFailureBytes) return;
    this.#listedFailureBytes = this.run.failureBytes;
    await updateFailureList(this.store, this.#log.id);
  }

  /** Merges small parts in the background. */
  #merge(): void {
    this.#merging ??= mergeSmallParts(this.store, this.run.shard, this.#log.id, false)
      .catch((error) => {
        this.#mergeFailure = error;
      })
      .finally(() => {
        this.#merging = undefined;
      });
  }
}

/** Picks the shard's parts to verify in full: as many as can be read in a few seconds. */
async function partsToVerify(path: string, shard: Shard): Promise<Set<string>> {
  const names = new Set<string>();
  let bytes = 0;
  for (const part of (await listParts(path)).filter((each) => keeperOf(each, shard.count) === shard.index)) {
    bytes += (await stat(join(path, part.name)).catch(() => undefined))?.size ?? 0;
    if (bytes > MOST_VERIFIED_BYTES) break;
    names.add(part.name);
  }
  return names;
}

function saveSeconds(): number {
  const given = process.env.SPEECHTOK_SAVE_SECONDS;
  const seconds = given ? Number(given) : DEFAULT_SAVE_SECONDS;
  if (seconds > 0 && seconds <= 60) return seconds;
  throw usageError(`SPEECHTOK_SAVE_SECONDS must be above 0 and at most 60, not ${given}.`);
}
