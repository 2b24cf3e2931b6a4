const HASH_WORDS = 3;
/** A slot holds a hash and then its value plus 1, so that 0 marks a free slot. */
const SLOT_WORDS = HASH_WORDS + 1;
const MAX_LOAD = 0.75;

/**
 * Maps strings to whole numbers in a few dozen bytes each: a Map takes hundreds, and holds only 16 million. Keys are
 * kept as 96-bit hashes, of which two among a billion are equal with a chance of about 1e-11.
 */
export class KeyIndex {
  #slots = new Int32Array(1024 * SLOT_WORDS);
  #size = 0;
  readonly #hash = new Int32Array(HASH_WORDS);
  #hashed?: string;

  get(key: string): number | undefined {
    const value = this.#slots[this.#slotOf(key) + HASH_WORDS];
    return value ? (value >>> 0) - 1 : undefined;
  }

  set(key: string, value: number): void {
    const slot = this.#slotOf(key);
    if (this.#slots[slot + HASH_WORDS] === 0) this.#size++;
    this.#place(slot, this.#hash, 0, value + 1);
    if (this.#size * SLOT_WORDS > this.#slots.length * MAX_LOAD) this.#grow();
  }

  #slotOf(key: string): number {
    if (key !== this.#hashed) hashInto(this.#hash, key);
    this.#hashed = key;
    return this.#find(this.#hash, 0);
  }

  /** The slot that holds the hash at `words[at]`, or the free one where it belongs. */
  #find(words: Int32Array, at: number): number {
    const slots = this.#slots;
    const mask = slots.length - 1;
    for (let slot = ((words[at] ?? 0) * SLOT_WORDS) & mask; ; slot = (slot + SLOT_WORDS) & mask) {
      if (slots[slot + HASH_WORDS] === 0) return slot;
      if (slots[slot] === words[at] && slots[slot + 1] === words[at + 1] && slots[slot + 2] === words[at + 2])
        return slot;
    }
  }

  #place(slot: number, words: Int32Array, at: number, value: number): void {
    for (let word = 0; word < HASH_WORDS; word++) this.#slots[slot + word] = words[at + word] ?? 0;
    this.#slots[slot + HASH_WORDS] = value;
  }

  #grow(): void {
    const old = this.#slots;
    this.#slots = new Int32Array(old.length * 2);
    for (let slot = 0; slot < old.length; slot += SLOT_WORDS) {
      const value = old[slot + HASH_WORDS];
      if (value) this.#place(this.#find(old, slot), old, slot, value);
    }
  }
}

/** A 96-bit hash: three words are mixed into each other by reversible steps. node:crypto would dominate a listing. */
function hashInto(hash: Int32Array, key: string): void {
  let a = key.length;
  let b = 0x243f6a88;
  let c = 0x13198a2e;
  // Three extra rounds mix the last characters into every word.
  for (let index = 0; index < key.length + 3; index++) {
    a = Math.imul(a ^ (index < key.length ? key.charCodeAt(index) : 0), 0x85ebca6b);
    a = (a ^ (a >>> 15)) + c;
    b = Math.imul(b ^ a, 0xc2b2ae35);
    b ^= b >>> 13;
    c = Math.imul(c ^ b, 0x27d4eb2f);
    c ^= c >>> 16;
  }
  hash[0] = c;
  hash[1] = b;
  hash[2] = a;
}
