import { createHash } from "node:crypto";
import { deflateRawSync, inflateRawSync } from "node:zlib";

const HASH_WORDS = 3;
/** A hash, then the number of its entry counted from 1; 0 there marks a free slot. */
const SLOT_WORDS = HASH_WORDS + 1;
const MAX_LOAD = 0.75;
const PATHS_PER_BLOCK = 256;

/**
 * Remembers where each id first appeared, in a few dozen bytes: a Map of strings takes hundreds, and holds only 16
 * million. Ids are kept as 96-bit hashes, of which two among a billion are equal with a chance of 1e-11.
 */
export class SeenIds {
  #slots = new Uint32Array(1024 * SLOT_WORDS);
  readonly #paths = new PackedStrings();

  /** Records `id` as that of `path`. If it is taken already, returns the path that has it. */
  claim(id: string, path: string): string | undefined {
    const digest = createHash("sha256").update(id).digest();
    const hash = Uint32Array.of(digest.readUInt32LE(0), digest.readUInt32LE(4), digest.readUInt32LE(8));
    const slot = this.#find(hash);
    const owner = this.#slots[slot + HASH_WORDS];
    if (owner) return this.#paths.at(owner - 1);

    this.#paths.push(path);
    this.#slots.set(hash, slot);
    this.#slots[slot + HASH_WORDS] = this.#paths.length;
    if (this.#paths.length * SLOT_WORDS > this.#slots.length * MAX_LOAD) this.#grow();
    return undefined;
  }

  /** The slot that holds `hash`, or the free one where it belongs. */
  #find([first = 0, second, third]: Uint32Array): number {
    const slots = this.#slots;
    for (let slot = (first * SLOT_WORDS) % slots.length; ; slot = (slot + SLOT_WORDS) % slots.length) {
      if (slots[slot + HASH_WORDS] === 0) return slot;
      if (slots[slot] === first && slots[slot + 1] === second && slots[slot + 2] === third) return slot;
    }
  }

  #grow(): void {
    const old = this.#slots;
    this.#slots = new Uint32Array(old.length * 2);
    for (let slot = 0; slot < old.length; slot += SLOT_WORDS) {
      const entry = old.subarray(slot, slot + SLOT_WORDS);
      if (entry[HASH_WORDS] !== 0) this.#slots.set(entry, this.#find(entry));
    }
  }
}

/** A list of strings, compressed in blocks. Neighbouring paths differ by a few bytes, and that is what they cost. */
class PackedStrings {
  readonly #blocks: Uint8Array[] = [];
  #latest: string[] = [];

  get length(): number {
    return this.#blocks.length * PATHS_PER_BLOCK + this.#latest.length;
  }

  push(text: string): void {
    this.#latest.push(text);
    if (this.#latest.length < PATHS_PER_BLOCK) return;
    // Copied, because zlib returns a view of a far larger buffer.
    this.#blocks.push(new Uint8Array(deflateRawSync(JSON.stringify(this.#latest))));
    this.#latest = [];
  }

  at(index: number): string | undefined {
    const block = this.#blocks[Math.floor(index / PATHS_PER_BLOCK)];
    const texts: string[] = block ? JSON.parse(inflateRawSync(block).toString()) : this.#latest;
    return texts[index % PATHS_PER_BLOCK];
  }
}
