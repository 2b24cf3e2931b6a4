import { hash } from "node:crypto";
import FlatQueue from "flatqueue";
import { SpeechError } from "../core/index.js";

/** Ids stay below this, so that a pair of them is one exact number. */
export const MOST_BPE_IDS = 2 ** 20;
const POSITIONS = 2 ** 31;
const GONE = -1;

export type Merge = readonly [left: number, right: number, merged: number];

export const pairKey = (left: number, right: number): number => left * MOST_BPE_IDS + right;

/** Byte-pair encoding over the codes of one codebook (Sennrich, Haddow and Birch, 2016). */
export class Bpe {
  /** One more than the largest id. */
  readonly size: number;
  readonly #ranks = new Map<number, number>();
  readonly #codeOf: Map<number, number>;
  readonly #mergeOf = new Map<number, Merge>();

  /** @param codeIds - The id of each code. */
  constructor(
    readonly codeIds: readonly number[],
    readonly merges: readonly Merge[],
  ) {
    this.#codeOf = new Map(codeIds.map((id, code) => [id, code]));
    for (const [rank, merge] of merges.entries()) {
      this.#ranks.set(pairKey(merge[0], merge[1]), rank);
      this.#mergeOf.set(merge[2], merge);
    }
    this.size = 1 + [...codeIds, ...this.#mergeOf.keys()].reduce((most, id) => Math.max(most, id), -1);
  }

  get fingerprint(): string {
    return hash("sha256", JSON.stringify([this.codeIds, this.merges]));
  }

  /** As Hugging Face's tokenizers does it: always the earliest merge that applies, at its leftmost place. */
  encode(codes: Int32Array): Int32Array {
    const ids = codes.map((code) => this.codeIds[code] ?? this.#refuse("code", code));
    const next = ids.map((_, place) => place + 1);
    const previous = ids.map((_, place) => place - 1);
    const queue = new FlatQueue<number>();
    const rankAt = (place: number) => {
      const [left = GONE, right = GONE] = [ids[place], ids[next[place] ?? GONE]];
      return left === GONE || right === GONE ? undefined : this.#ranks.get(pairKey(left, right));
    };
    const offer = (place: number) => {
      const rank = rankAt(place);
      if (rank !== undefined) queue.push(place, rank * POSITIONS + place);
    };
    for (const place of ids.keys()) offer(place);
    while (queue.length > 0) {
      const rank = Math.floor((queue.peekValue() as number) / POSITIONS);
      const place = queue.pop() as number;
      if (rankAt(place) !== rank) continue;
      const right = next[place] as number;
      const after = next[right] as number;
      ids[place] = (this.merges[rank] as Merge)[2];
      ids[right] = GONE;
      next[place] = after;
      if (after < ids.length) previous[after] = place;
      offer(previous[place] as number);
      offer(place);
    }
    return ids.filter((id) => id !== GONE);
  }

  decode(ids: ArrayLike<number>): Int32Array {
    const codes: number[] = [];
    const pending = Array.from(ids).reverse();
    for (let id = pending.pop(); id !== undefined; id = pending.pop()) {
      const merge = this.#mergeOf.get(id);
      if (merge) pending.push(merge[1], merge[0]);
      else codes.push(this.#codeOf.get(id) ?? this.#refuse("id", id));
    }
    return Int32Array.from(codes);
  }

  #refuse(kind: string, value: number): never {
    const cure = "Use the one that belongs to these tokens.";
    throw new SpeechError("TOKENS_INVALID", `The BPE has no ${kind} ${value}. ${cure}`);
  }
}
