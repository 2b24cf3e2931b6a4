import { randomBytes } from "node:crypto";
import type { Shard } from "../corpus/shard.js";
import { namesIn } from "./files.js";

const NAME = /^part-(\d+)-of-(\d+)-([0-9a-f]{12})-(\d+)-[0-9a-f]{12}\.parquet$/;

/** What a part's name says. A name is never used twice, and a part never changes. */
export interface PartName {
  name: string;
  /** The shard that made its rows. */
  shard: Shard;
  /** When its first rows were made, in milliseconds. It makes names sort in the order of the work. */
  time: number;
  /** 0 for a part that a run wrote directly. A rewritten part has one more than the highest of its sources. */
  generation: number;
}

export function newPartName(shard: Shard, time: number, generation: number): string {
  const [index, count] = [shard.index, shard.count].map((value) => String(value).padStart(5, "0"));
  const unique = randomBytes(6).toString("hex");
  return `part-${index}-of-${count}-${time.toString(16).padStart(12, "0")}-${generation}-${unique}.parquet`;
}

/** Lists a store's parts, sorted by name. */
export async function listParts(store: string): Promise<PartName[]> {
  return (await namesIn(store)).sort().flatMap((name) => {
    const [, index, count, time, generation] = NAME.exec(name) ?? [];
    if (time === undefined) return [];
    const shard = { index: Number(index), count: Number(count) };
    return [{ name, shard, time: Number.parseInt(time, 16), generation: Number(generation) }];
  });
}

/** See Note [Removing without locks]. */
export function byRank(a: PartName, b: PartName): number {
  return a.generation - b.generation || (a.name < b.name ? -1 : 1);
}

/** Which of `count` shards looks after a part, whatever the count was when it was written. */
export function keeperOf({ shard }: PartName, count: number): number {
  return Math.floor((shard.index * count) / shard.count);
}
