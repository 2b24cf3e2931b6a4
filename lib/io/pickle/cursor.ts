import { damaged } from "../problems.js";
import type { ByteSource } from "../source.js";

const WINDOW_BYTES = 64 * 1024;
/** Enough for any opcode with its fixed arguments, and for the two lines that name a class. */
const LOOKAHEAD_BYTES = 2048;

/**
 * Reads a stream of unknown length in order, a window at a time, so that weights behind or within it are never loaded.
 * The synchronous methods read from the window: `refill` it first whenever it `isLow`.
 */
export class Cursor {
  position = 0;
  #window: Buffer = Buffer.alloc(0);
  #windowStart = 0;

  constructor(readonly source: ByteSource) {}

  get isLow(): boolean {
    const windowEnd = this.#windowStart + this.#window.length;
    return windowEnd - this.position < LOOKAHEAD_BYTES && windowEnd < this.source.size;
  }

  async refill(): Promise<void> {
    const length = Math.min(WINDOW_BYTES, this.source.size - this.position);
    this.#window = await this.source.read(this.position, length, "its pickle");
    this.#windowStart = this.position;
  }

  /** Reads a little-endian unsigned integer. A value above 2^53 is inexact, and then fails every range check. */
  unsigned(width: 1 | 2 | 4 | 8): number {
    const at = this.#advance(width);
    return width === 8 ? Number(this.#window.readBigUInt64LE(at)) : this.#window.readUIntLE(at, width);
  }

  int32(): number {
    return this.#window.readInt32LE(this.#advance(4));
  }

  bigEndianDouble(): number {
    return this.#window.readDoubleBE(this.#advance(8));
  }

  line(): string {
    const from = this.position - this.#windowStart;
    const end = this.#window.indexOf("\n", from);
    if (end < 0) throw damaged(this.source.path, "a line of its pickle has no end");
    this.position += end + 1 - from;
    return this.#window.toString("utf8", from, end);
  }

  /** Steps over `length` bytes and says where they lie. */
  skip(length: number, what: string): ByteSource {
    const range = this.source.slice(this.position, length, what);
    this.position += length;
    return range;
  }

  async bytes(length: number): Promise<Buffer> {
    const from = this.position - this.#windowStart;
    const range = this.skip(length, "its pickle");
    return from + length <= this.#window.length ? this.#window.subarray(from, from + length) : range.head(length);
  }

  #advance(length: number): number {
    const at = this.position - this.#windowStart;
    if (at + length > this.#window.length) throw damaged(this.source.path, "its pickle stops before its end");
    this.position += length;
    return at;
  }
}
