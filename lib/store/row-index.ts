import type { Store } from "./description.js";
import { isGone } from "./files.js";
import type { PartFields } from "./part-fields.js";
import { byRank, listParts, type PartName } from "./part-names.js";
import { DamagedPart, PartReader } from "./part-reader.js";
import { ID_WORDS, STAMP_WORDS } from "./stamp.js";

/** Each row takes this many 32-bit words in the index: its stamp, then its number of frames. */
const ROW_WORDS = STAMP_WORDS + 1;

/** A part and the numbers `[start, end)` that its rows have in the index. */
export interface IndexedPart extends PartName, Contents {
  start: number;
  end: number;
}

interface Contents {
  keys: Uint32Array;
  fields: PartFields;
}

export type Verified = Pick<Set<string>, "has">;

/** Finds the rows of a store by stamp, in under 50 bytes each. Rows are numbered through the parts in order of rank. */
export class RowIndex {
  readonly parts: IndexedPart[] = [];
  /** The names of the parts that can't be read, whose rows count as not done. */
  readonly damaged: string[];
  readonly size: number;
  /** Whether any id has several rows. */
  readonly repeats: boolean = false;
  /** A hash table by id, with open addressing. A slot holds 1 plus the number of that id's highest-ranked row. */
  readonly #slots: Uint32Array;
  /** For each row, 1 plus the number of the next lower row with the same id, or 0 if there is none. */
  readonly #earlier: Uint32Array;
  readonly #wanted = new Uint32Array(STAMP_WORDS);
  readonly #wantedBytes = Buffer.from(this.#wanted.buffer);

  private constructor(parts: (PartName & Contents)[], damaged: string[]) {
    this.damaged = damaged;
    let size = 0;
    for (const part of parts.sort(byRank)) {
      const start = size;
      size += part.keys.length / ROW_WORDS;
      this.parts.push({ ...part, start, end: size });
    }
    this.size = size;
    this.#slots = new Uint32Array(2 * size + 1);
    this.#earlier = new Uint32Array(size);
    for (const { start, end, keys } of this.parts) {
      for (let row = start; row < end; row++) {
        const slot = this.#slotOf(keys, (row - start) * ROW_WORDS);
        const earlier = this.#slots[slot] ?? 0;
        if (earlier > 0) this.repeats = true;
        this.#earlier[row] = earlier;
        this.#slots[slot] = row + 1;
      }
    }
  }

  /**
   * @param known - An earlier index, whose parts need not be read again.
   * @param verified - Says which parts are read whole, and not just for their keys, so that any damage shows.
   */
  static async scan(store: Store, known?: RowIndex, verified?: Verified): Promise<RowIndex> {
    const read = new Map<string, Contents | "damaged" | "gone">(
      known?.parts.map(({ name, keys, fields }) => [name, { keys, fields }]),
    );
    for (;;) {
      // List twice: a listing made during a merge may miss both the merged parts and their result.
      const listed = [...(await listParts(store.path)), ...(await listParts(store.path))];
      const parts = [...new Map(listed.map((part) => [part.name, part])).values()];
      let complete = true;
      for (const { name } of parts) {
        if (read.has(name)) continue;
        read.set(name, await readKeys(store, name, verified?.has(name)));
        if (read.get(name) === "gone") complete = false;
      }
      if (!complete) continue;
      const whole = parts.flatMap((part) => {
        const contents = read.get(part.name);
        return typeof contents === "object" ? [{ ...part, ...contents }] : [];
      });
      const damaged = parts.map(({ name }) => name).filter((name) => read.get(name) === "damaged");
      const names = new Set(known?.parts.map(({ name }) => name));
      const same = whole.length === names.size && whole.every(({ name }) => names.has(name));
      if (known && same && damaged.length + known.damaged.length === 0) return known;
      return new RowIndex(whole, damaged);
    }
  }

  /** The rows of a stamp's id, highest rank first, and among them the first with that very stamp. */
  find(stamp: string): { rows: number[]; match: number | undefined } {
    this.#wantedBytes.write(stamp, "hex");
    const rows = this.#chain(this.#slotOf(this.#wanted, 0));
    return { rows, match: rows.find((row) => this.#agrees(row, this.#wanted, 0, STAMP_WORDS)) };
  }

  stampOf(row: number): string {
    const { keys, start } = this.partOf(row);
    return Buffer.from(keys.buffer, 4 * (row - start) * ROW_WORDS, 4 * STAMP_WORDS).toString("hex");
  }

  framesOf(row: number): number {
    const { keys, start } = this.partOf(row);
    return keys[(row - start) * ROW_WORDS + STAMP_WORDS] ?? 0;
  }

  partOf(row: number): IndexedPart {
    let [low, high] = [0, this.parts.length - 1];
    while (low < high) {
      const middle = (low + high) >>> 1;
      if (row < (this.parts[middle] as IndexedPart).end) high = middle;
      else low = middle + 1;
    }
    return this.parts[low] as IndexedPart;
  }

  #chain(slot: number): number[] {
    const rows = [];
    for (let next = this.#slots[slot]; next; next = this.#earlier[next - 1]) rows.push(next - 1);
    return rows;
  }

  /** The slot of the id at `words[at]`, or the free one where it belongs. */
  #slotOf(words: Uint32Array, at: number): number {
    const slots = this.#slots;
    for (let slot = (words[at] ?? 0) % slots.length; ; slot = (slot + 1) % slots.length) {
      const held = slots[slot];
      if (!held || this.#agrees(held - 1, words, at, ID_WORDS)) return slot;
    }
  }

  #agrees(row: number, words: Uint32Array, at: number, count: number): boolean {
    const { keys, start } = this.partOf(row);
    const base = (row - start) * ROW_WORDS;
    for (let word = 0; word < count; word++) if (keys[base + word] !== words[at + word]) return false;
    return true;
  }
}

async function readKeys(store: Store, name: string, verifies = false): Promise<Contents | "damaged" | "gone"> {
  let part: PartReader | undefined;
  try {
    part = await PartReader.open(store, name);
    if (verifies) await part.verify();
    const blocks = [];
    for (const group of part.groups) {
      const { stamps, frames } = await part.keys(group);
      const block = Buffer.alloc(4 * ROW_WORDS * stamps.length);
      for (const [row, stamp] of stamps.entries()) {
        block.write(stamp, 4 * ROW_WORDS * row, 4 * STAMP_WORDS, "hex");
        block.writeUInt32LE(frames[row] ?? 0, 4 * (ROW_WORDS * row + STAMP_WORDS));
      }
      blocks.push(block);
    }
    return { keys: new Uint32Array(new Uint8Array(Buffer.concat(blocks)).buffer), fields: part.fields };
  } catch (error) {
    if (error instanceof DamagedPart) return "damaged";
    if (isGone(error)) return "gone";
    throw error;
  } finally {
    await part?.close();
  }
}
