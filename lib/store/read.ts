import { SpeechError } from "../core/index.js";
import type { Row } from "../formats/sink.js";
import { frameSize } from "../tokens/layout.js";
import { Claims } from "./claims.js";
import type { Store } from "./description.js";
import { isGone } from "./files.js";
import { PartReader } from "./part-reader.js";
import type { PartRow } from "./part-writer.js";
import { RowIndex } from "./row-index.js";
import { type Failure, type Listed, type Run, readList } from "./runs.js";
import type { Survey } from "./survey.js";

/** Rows are fetched in windows of this size, part by part, so reading is quick even if the parts have another order. */
const WINDOW = { rows: 16_384, values: 8 << 20 };
export const WINDOW_BYTES = 4 * WINDOW.values;
const ATTEMPTS = 8;

/** One place in the output. `stamp` is set if the row's data must be fetched from a part. */
export interface Slot {
  row?: Partial<Row>;
  stamp?: string;
}

/** The rows of a store in the order of its latest listing. What is not done yet is left out. */
export function readRows(survey: Survey, isWanted?: (split: string) => boolean): AsyncGenerator<Row, void> {
  const rows = fillSlots(survey.store, survey.index, surveyedSlots(survey, isWanted));
  return isWanted ? only(isWanted, rows) : rows;
}

/** The split of a row that no list names is known only once that row is fetched. */
async function* only(isWanted: (split: string) => boolean, rows: AsyncIterable<Row>): AsyncGenerator<Row, void> {
  for await (const row of rows) if (isWanted(row.split)) yield row;
}

/** The rows of one finished run, in which an id may repeat. */
export async function* runSlots(store: Store, run: Run): AsyncGenerator<Slot[]> {
  for await (const batch of readList(store.path, run)) {
    yield batch.map(([entry, failure]) => slotOf(entry, failure, !failure && entry[4] !== "dropped"));
  }
}

async function* surveyedSlots(
  { store, index, shards }: Survey,
  isWanted?: (split: string) => boolean,
): AsyncGenerator<Slot[]> {
  const claims = new Claims(index);
  for (const { run, unlisted } of shards) {
    for await (const batch of run ? readList(store.path, run) : []) {
      yield batch.flatMap(([entry, failure]) => {
        const fate = claims.claim(entry, failure);
        if (fate === "missing" || isWanted?.(entry[1]) === false) return [];
        return slotOf(entry, fate === "repeated" ? repetition(entry) : failure, typeof fate === "number");
      });
    }
    for (const row of unlisted) yield [{ stamp: index.stampOf(row) }];
  }
}

export function repetition([id, split, ordinal]: Listed): Failure {
  const message = `The id "${id}" is already that of an utterance in an earlier shard. Rename one of them.`;
  return { id, split, ordinal, code: "DUPLICATE_ID", message };
}

function slotOf([id, split, ordinal, stamp, , source]: Listed, failure: Failure | undefined, done: boolean): Slot {
  if (!failure) return { row: { id, split, ordinal, source }, stamp: done ? stamp : undefined };
  const { code, message, ...labels } = failure;
  return { row: { ...labels, source: source ?? labels.source, error: new SpeechError(code, message) } };
}

/** @param onFetched - Called with the row numbers of each window, once the caller has consumed that window. */
export async function* fillSlots(
  store: Store,
  first: RowIndex,
  batches: AsyncIterable<Slot[]>,
  onFetched?: (rows: number[]) => Promise<void>,
): AsyncGenerator<Row, void> {
  let index = first;
  for await (const window of windowsOf(store, first, batches)) {
    let found: Map<number, PartRow> | undefined;
    let numbers: (number | undefined)[] = [];
    for (let attempt = 1; !found; attempt++) {
      numbers = window.map(({ stamp }) => (stamp === undefined ? undefined : numberOf(store, index, stamp)));
      try {
        found = await fetchRows(store, index, numbers);
      } catch (error) {
        if (!isGone(error) || attempt === ATTEMPTS) throw error;
        // A run has merged that part into another.
        index = await RowIndex.scan(store, index);
      }
    }
    for (const [position, slot] of window.entries()) {
      // A new object, since a slot lives as long as its batch, which may span many windows.
      const row = Object.assign({}, slot.row, found.get(numbers[position] ?? -1)) as Row;
      if (row.duration !== undefined) row.samples = Math.round(row.duration * store.sampleRate);
      yield row;
    }
    await onFetched?.(numbers.filter((number) => number !== undefined));
  }
}

async function* windowsOf(store: Store, index: RowIndex, batches: AsyncIterable<Slot[]>): AsyncGenerator<Slot[]> {
  let [window, values]: [Slot[], number] = [[], 0];
  for await (const batch of batches) {
    for (const slot of batch) {
      window.push(slot);
      const match = slot.stamp === undefined ? undefined : index.find(slot.stamp).match;
      if (match !== undefined) values += index.framesOf(match) * frameSize(store.layout);
      if (window.length < WINDOW.rows && values < WINDOW.values) continue;
      yield window;
      [window, values] = [[], 0];
    }
  }
  yield window;
}

function numberOf(store: Store, index: RowIndex, stamp: string): number {
  const { match } = index.find(stamp);
  if (match !== undefined) return match;
  throw new SpeechError("STORE_UNFINISHED", `A row has left ${store.path} while it was read. Run the job again.`);
}

/** Reads each row group once. */
async function fetchRows(store: Store, index: RowIndex, numbers: (number | undefined)[]) {
  const found = new Map<number, PartRow>();
  const wanted = Uint32Array.from(new Set(numbers.filter((number) => number !== undefined))).sort();
  let next = 0;
  const nextWanted = () => wanted[next] ?? Number.POSITIVE_INFINITY;
  while (next < wanted.length) {
    const { name, start } = index.partOf(nextWanted());
    const part = await PartReader.open(store, name);
    try {
      for (const group of part.groups) {
        if (nextWanted() >= start + group.end) continue;
        const rows = await part.rows(group);
        for (; nextWanted() < start + group.end; next++) {
          const row = rows[nextWanted() - start - group.start] as PartRow;
          // Copied, because a view would keep its whole group alive.
          if (rows.length > 1) row.data = row.data.slice();
          row.runLengths &&= row.runLengths.slice();
          found.set(nextWanted(), row);
        }
      }
    } finally {
      await part.close();
    }
  }
  return found;
}
