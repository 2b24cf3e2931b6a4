import FlatQueue from "flatqueue";
import { Bpe, type Merge, pairKey } from "./bpe.js";
import { characterOf } from "./bpe-file.js";

const NONE = -1;

interface Pair {
  left: number;
  right: number;
  count: number;
  /** The first of its places, which are linked through `nextUse`. */
  head: number;
}

/** All the utterances as linked lists, with the places of each pair of neighbours linked too: 20 bytes a token. */
class PairIndex {
  readonly pairs = new Map<number, Pair>();
  /** The pairs whose count has risen since this set was last cleared. */
  readonly risen = new Set<Pair>();
  readonly #ids: Int32Array;
  readonly #next: Int32Array;
  readonly #previous: Int32Array;
  readonly #nextUse: Int32Array;
  readonly #previousUse: Int32Array;

  constructor(utterances: readonly Int32Array[]) {
    const total = utterances.reduce((sum, { length }) => sum + length, 0);
    const links = () => new Int32Array(total).fill(NONE);
    [this.#ids, this.#next, this.#previous] = [links(), links(), links()];
    [this.#nextUse, this.#previousUse] = [links(), links()];
    let start = 0;
    for (const tokens of utterances) {
      this.#ids.set(tokens, start);
      for (let place = start; place < start + tokens.length - 1; place++) {
        this.#next[place] = place + 1;
        this.#previous[place + 1] = place;
        this.#enter(place);
      }
      start += tokens.length;
    }
  }

  /** Merges every occurrence of a pair, from left to right, which matters where a pair overlaps itself. */
  merge(pair: Pair, merged: number): void {
    const places = new Int32Array(pair.count);
    for (let place = pair.head, found = 0; place !== NONE; place = this.#nextUse[place] as number)
      places[found++] = place;
    for (const place of places.sort()) {
      if (this.#ids[place] === NONE) continue;
      const [before, right] = [this.#previous[place] as number, this.#next[place] as number];
      const after = this.#next[right] as number;
      for (const changed of [before, place, right]) this.#leave(changed);
      this.#ids[place] = merged;
      this.#ids[right] = NONE;
      this.#next[place] = after;
      if (after !== NONE) this.#previous[after] = place;
      this.#enter(before);
      this.#enter(place);
    }
  }

  #pairAt(place: number): Pair | undefined {
    const following = place === NONE ? NONE : (this.#next[place] as number);
    if (following === NONE) return undefined;
    const [left, right] = [this.#ids[place] as number, this.#ids[following] as number];
    let pair = this.pairs.get(pairKey(left, right));
    if (!pair) {
      pair = { left, right, count: 0, head: NONE };
      this.pairs.set(pairKey(left, right), pair);
    }
    return pair;
  }

  #enter(place: number): void {
    const pair = this.#pairAt(place);
    if (!pair) return;
    this.#previousUse[place] = NONE;
    this.#nextUse[place] = pair.head;
    if (pair.head !== NONE) this.#previousUse[pair.head] = place;
    pair.head = place;
    if (++pair.count > 1) this.risen.add(pair);
  }

  #leave(place: number): void {
    const pair = this.#pairAt(place);
    if (!pair) return;
    const [earlier, later] = [this.#previousUse[place] as number, this.#nextUse[place] as number];
    if (earlier === NONE) pair.head = later;
    else this.#nextUse[earlier] = later;
    if (later !== NONE) this.#previousUse[later] = earlier;
    if (--pair.count === 0) this.pairs.delete(pairKey(pair.left, pair.right));
  }
}

/** Merges the most frequent pair until there are `size` ids, or no pair occurs twice. Code c has id c. */
export function trainBpe(utterances: readonly Int32Array[], codes: number, size: number): Bpe {
  const index = new PairIndex(utterances);
  const texts = Array.from({ length: codes }, (_, code) => characterOf(code));
  // Two merges may spell the same token, and the file has one id for each spelling.
  const idOf = new Map<string, number>();
  const merges = new Map<number, Merge>();
  const queue = new FlatQueue<Pair>();
  while (texts.length < size) {
    for (const pair of index.risen) if (pair.count > 1) queue.push(pair, -pair.count);
    index.risen.clear();
    const queued = -(queue.peekValue() ?? 0);
    const pair = queue.pop();
    if (!pair) break;
    if (pair.count !== queued) {
      if (pair.count < queued) index.risen.add(pair);
      continue;
    }
    const { left, right } = pair;
    const text = `${texts[left]}${texts[right]}`;
    const merged = idOf.get(text) ?? texts.push(text) - 1;
    idOf.set(text, merged);
    merges.set(pairKey(left, right), [left, right, merged]);
    index.merge(pair, merged);
  }
  return new Bpe([...Array(codes).keys()], [...merges.values()]);
}
