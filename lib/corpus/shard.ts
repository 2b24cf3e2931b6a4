import { inspect } from "node:util";
import { usageError } from "../core/index.js";

export interface Shard {
  /** Counted from 0. */
  index: number;
  count: number;
}

/** What the shards of a job divide among them. */
export interface Division {
  /** A hash of the ids in order, or of the names of the tar and Parquet files. It must be equal for all the shards. */
  digest: string;
  /** The number of utterances. It is set only if the shards divide utterances, not files or recordings. */
  total?: number;
}

/** Reads "I/N". */
export function parseShard(text: string): Shard {
  const match = typeof text === "string" ? /^(\d{1,15})\/(\d{1,15})$/.exec(text) : null;
  const shard = { index: Number(match?.[1]), count: Number(match?.[2]) };
  if (shard.index < shard.count) return shard;
  throw usageError(`--shard must be "I/N" with I from 0 to N - 1, such as "0/8", but is ${inspect(text)}.`);
}

/** The positions `[start, end)` of a shard among `total`. The order of operations and the rounding are fairseq's. */
export function shardRange({ index, count }: Shard, total: number): [start: number, end: number] {
  const boundary = (rank: number) => roundHalfToEven((total / count) * rank);
  return [boundary(index), boundary(index + 1)];
}

/** The files `[first, end)` that a shard reads, and its part of their rows where there are more shards than files. */
export function shardOfFiles({ index, count }: Shard, files: number): { first: number; end: number; part?: Shard } {
  if (count <= files) {
    const [first, end] = shardRange({ index, count }, files);
    return { first, end };
  }
  const first = Number((BigInt(index) * BigInt(files)) / BigInt(count));
  const firstShardOf = (file: number) => Number((BigInt(file) * BigInt(count) + BigInt(files - 1)) / BigInt(files));
  const part = { index: index - firstShardOf(first), count: firstShardOf(first + 1) - firstShardOf(first) };
  return { first, end: first + 1, part };
}

function roundHalfToEven(value: number): number {
  return value % 1 === 0.5 ? 2 * Math.round(value / 2) : Math.round(value);
}
