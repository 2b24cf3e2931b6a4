// Checksums over every byte of a part. They lie between its last row group and its footer, where no reader of Parquet
// looks:
//   a CRC-32 for each block of what goes before | the number of blocks | a CRC-32 of those and of the footer | MARK
// The parts of release 0.1.0 have none.

import { crc32 } from "node:zlib";
import type { ReadBytes } from "../corpus/parquet/file.js";

/** The footer key of a part that has checksums. Without it, a part with a damaged MARK would pass for an old one. */
export const CHECKSUMS_KEY = "speechtok.checksums";
export const CHECKSUMS_VERSION = "1";

const MARK = Buffer.from("SPTKSUM1");
/** Blocks are small because a scan needs only each row group's keys, but must read whole blocks to check them. */
const BLOCK_BYTES = 16 << 10;
const WORD_BYTES = 4;
const ENDING_BYTES = 2 * WORD_BYTES + MARK.length;
/** The footer's length, then Parquet's magic number. */
const TRAILER_BYTES = 8;
const VERIFIED_AT_ONCE = 256 * BLOCK_BYTES;

export class ChecksumWriter {
  readonly #sums: number[] = [];
  #size = 0;

  add(bytes: Uint8Array): void {
    for (let done = 0; done < bytes.length; ) {
      const used = this.#size % BLOCK_BYTES;
      const piece = bytes.subarray(done, done + BLOCK_BYTES - used);
      this.#sums.push(crc32(piece, used === 0 ? 0 : this.#sums.pop()));
      done += piece.length;
      this.#size += piece.length;
    }
  }

  /** Returns the checksum section, which goes between the bytes added so far and the footer. */
  before(footer: Uint8Array): Buffer {
    const table = new Uint8Array(Uint32Array.from([...this.#sums, this.#sums.length]).buffer);
    return Buffer.concat([table, new Uint8Array(Uint32Array.of(crc32(footer, crc32(table))).buffer), MARK]);
  }
}

export class ChecksumReader {
  private constructor(
    private readonly readUnchecked: ReadBytes,
    private readonly sums: Buffer,
    /** The offset in the file at which the checksummed blocks end. */
    private readonly end: number,
  ) {}

  /** Checks the footer, without parsing it. Resolves to undefined for a part that shows no checksums. */
  static async open(read: ReadBytes, size: number): Promise<ChecksumReader | undefined> {
    const bytesAt = async (offset: number, length: number) => Buffer.from((await read(offset, length)).buffer);
    const footerStart = size - TRAILER_BYTES - (await bytesAt(size - TRAILER_BYTES, WORD_BYTES)).readUInt32LE();
    if (footerStart < ENDING_BYTES) return undefined;
    const ending = await bytesAt(footerStart - ENDING_BYTES, ENDING_BYTES);
    if (!ending.subarray(-MARK.length).equals(MARK)) return undefined;

    const blocks = ending.readUInt32LE();
    const end = footerStart - ENDING_BYTES - blocks * WORD_BYTES;
    if (blocks !== Math.ceil(end / BLOCK_BYTES)) throw new Error("its checksums do not fit its length");
    const table = await bytesAt(end, (blocks + 1) * WORD_BYTES);
    if (crc32(await read(footerStart, size - footerStart), crc32(table)) !== ending.readUInt32LE(WORD_BYTES)) {
      throw new Error("its footer's checksum fails");
    }
    return new ChecksumReader(read, table, end);
  }

  /** Reads from the row groups, and checks every block that it touches. */
  read: ReadBytes = async (offset, length) => {
    if (!(offset >= 0 && length >= 0 && offset + length <= this.end)) throw new Error("a part of it is out of bounds");
    const start = offset - (offset % BLOCK_BYTES);
    const stop = Math.min(Math.ceil((offset + length) / BLOCK_BYTES) * BLOCK_BYTES, this.end);
    const bytes = await this.readUnchecked(start, stop - start);
    for (let at = 0; at < bytes.length; at += BLOCK_BYTES) {
      const expected = this.sums.readUInt32LE(((start + at) / BLOCK_BYTES) * WORD_BYTES);
      if (crc32(bytes.subarray(at, at + BLOCK_BYTES)) !== expected) throw new Error("a checksum fails");
    }
    return bytes.slice(offset - start, offset - start + length);
  };

  async verifyAll(): Promise<void> {
    for (let offset = 0; offset < this.end; offset += VERIFIED_AT_ONCE) {
      await this.read(offset, Math.min(VERIFIED_AT_ONCE, this.end - offset));
    }
  }
}
