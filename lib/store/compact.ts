// Note [Removing without locks]
// Any number of runs may merge and rewrite the same parts at once. Parts have a fixed order of rank, and a part is
// removed only when each of its rows that is still wanted lies in a whole part of higher rank. So the highest copy of a
// row never goes before a higher one exists. A race or a kill can leave a row twice, never not at all; readers take one
// copy, and the next run to finish removes the other.

import { stat } from "node:fs/promises";
import { join } from "node:path";
import type { Shard } from "../corpus/shard.js";
import { type FieldTypes, widest } from "../formats/field-types.js";
import { Claims, MARK } from "./claims.js";
import type { Store } from "./description.js";
import { isGone, removeAll } from "./files.js";
import { areAlike, NO_FIELDS, neededByAll } from "./part-fields.js";
import { keeperOf, listParts, newPartName, type PartName } from "./part-names.js";
import { PartReader } from "./part-reader.js";
import { PART_BYTES, PartWriter } from "./part-writer.js";
import { RowIndex } from "./row-index.js";
import { currentRuns, readList, readRuns } from "./runs.js";
import { isOutdated } from "./survey.js";

/** Larger parts are left alone. */
const SMALL_BYTES = PART_BYTES / 4;
/** During a run, parts are merged once this many share a generation, so a row is rewritten only a few times. */
const FAN_IN = 8;
const MOST_ROUNDS = 20;

/** Merges a shard's small parts: all of them when the run ends, and before that only generations of FAN_IN or more. */
export async function mergeSmallParts(store: Store, shard: Shard, run: string, atEnd: boolean): Promise<void> {
  const generations = new Map<number, (PartName & { size: number })[]>();
  for (const part of await listParts(store.path)) {
    if (keeperOf(part, shard.count) !== shard.index) continue;
    const size = (await stat(join(store.path, part.name)).catch(() => undefined))?.size ?? SMALL_BYTES;
    const key = atEnd ? 0 : part.generation;
    if (size < SMALL_BYTES) generations.set(key, [...(generations.get(key) ?? []), { ...part, size }]);
  }
  for (const parts of generations.values()) {
    if (!atEnd && parts.length < FAN_IN) continue;
    while (parts.length > 0) {
      let bytes = 0;
      const beyond = parts.findIndex(({ size }) => {
        bytes += size;
        return bytes > PART_BYTES;
      });
      const batch = parts.splice(0, beyond < 0 ? parts.length : beyond);
      if (batch.length > 1) await rewrite(store, batch, run, () => true);
    }
  }
}

/**
 * Removes second copies, and rows that a finished shard has superseded. It goes on until it finds none, so of several
 * runs that do this at once, the last to write leaves each id once.
 * @param suspect - Whether a row may be superseded though its id has no other.
 * @returns The latest index, which speeds up the next scan.
 */
export async function removeSurplus(
  store: Store,
  run: string,
  suspect: boolean,
  known?: RowIndex,
): Promise<RowIndex | undefined> {
  let index = known;
  for (let round = 0; round < MOST_ROUNDS; round++) {
    // Scan before reading the states: a run marks its shard unfinished before it writes any row that we could see.
    index = await RowIndex.scan(store, index);
    if (!index.repeats && !suspect) break;
    const wanted = await wantedRows(store, index).catch((error) => (isGone(error) ? undefined : Promise.reject(error)));
    if (!wanted) continue;
    if (!wanted.includes(0)) break;
    for (const part of index.parts) {
      const own = wanted.subarray(part.start, part.end);
      if (!own.includes(1)) await removeAll(store.path, [part.name]);
      else if (own.includes(0)) await rewrite(store, [part], run, (row) => own[row] === 1);
    }
  }
  return index;
}

/**
 * Gives all the parts the same columns of kept fields, as pyarrow and `datasets` need. It waits for the last shard, so
 * that no part is rewritten more than once.
 */
export async function alignFields(store: Store, run: string, known?: RowIndex): Promise<void> {
  let index = known;
  for (let round = 0; round < MOST_ROUNDS; round++) {
    index = await RowIndex.scan(store, index);
    const wanted = neededByAll(index.parts);
    const odd = index.parts.filter(({ fields }) => !areAlike(fields.written, wanted));
    const runs = odd.length > 0 ? await readRuns(store.path) : [];
    if (currentRuns(runs).filter(({ finished }) => finished).length !== runs.at(-1)?.shard.count) return;
    for (const part of odd) await rewrite(store, [part], run, () => true, wanted);
    // Another shard that ended just now may have made its own copies.
    index = await removeSurplus(store, run, false, index);
  }
}

async function wantedRows(store: Store, index: RowIndex): Promise<Uint8Array> {
  const runs = await readRuns(store.path);
  const finished = currentRuns(runs).filter((run) => run.finished && !isOutdated(run, runs));
  const atRest = finished.length === runs.at(-1)?.shard.count;
  const claims = new Claims(index);
  for (const run of finished) {
    for await (const batch of readList(store.path, run)) for (const entry of batch) claims.claim(...entry);
  }
  return claims.marks.map((mark, row) => {
    if (mark === MARK.current || mark === MARK.superseded) return Number(mark === MARK.current);
    // While any shard is unfinished, keep one copy of every version of an id, since its shard may still want it.
    return Number(atRest ? claims.isLatest(row) : index.find(index.stampOf(row)).match === row);
  });
}

/**
 * Replaces parts by one that holds the rows to keep. Does nothing if another run has removed one of them first.
 * @param fields - The columns of kept fields. By default they are those that the parts have.
 */
async function rewrite(
  store: Store,
  parts: PartName[],
  run: string,
  keeps: (row: number) => boolean,
  fields?: FieldTypes,
): Promise<void> {
  const [{ shard, time }] = parts as [PartName];
  const generation = 1 + parts.reduce((most, part) => Math.max(most, part.generation), 0);
  let writer: PartWriter | undefined;
  try {
    writer = await PartWriter.create(
      store,
      newPartName(shard, time, generation),
      run,
      fields ?? (await writtenIn(store, parts)),
    );
    for (const { name } of parts) {
      const part = await PartReader.open(store, name);
      try {
        for (const group of part.groups) {
          for (const [at, row] of (await part.rows(group)).entries())
            if (keeps(group.start + at)) await writer.write(row);
        }
      } finally {
        await part.close();
      }
    }
    await writer.publish();
    const names = parts.map(({ name }) => name);
    await removeAll(store.path, names);
  } catch (error) {
    if (!isGone(error)) throw error;
  } finally {
    await writer?.discard();
  }
}

async function writtenIn(store: Store, parts: PartName[]): Promise<FieldTypes> {
  let all = NO_FIELDS;
  for (const { name } of parts) {
    const part = await PartReader.open(store, name);
    all = widest(all, part.fields.written);
    await part.close();
  }
  return all;
}
