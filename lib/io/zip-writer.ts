import { crc32 } from "node:zlib";
import type { PendingFile } from "./pending-file.js";

/** In a field of 16 or 32 bits, the largest number means that the true one is in a ZIP64 record. */
const MAX_16 = 0xffff;
const MAX_32 = 0xffffffff;
const ZIP64_VERSION = 45;
const MADE_ON_UNIX = 3 << 8;
/** Every member is dated 1 January 1980, so that equal results give identical files. */
const DOS_DATE = (1 << 5) | 1;
const UNIX_FILE_MODE = 0o100644;

/**
 * Streams an uncompressed zip of any size. Zip libraries keep an object of some hundred bytes per member until the
 * end; this keeps two numbers, and works out names and offsets again.
 */
export class ZipWriter {
  readonly #sizes: number[] = [];
  readonly #checksums: number[] = [];

  /** Names must be ASCII. */
  constructor(
    private readonly file: Pick<PendingFile, "size" | "append" | "overwrite">,
    private readonly nameOf: (index: number) => string,
  ) {}

  /** Adds a member whose `blocks` come to `size` bytes. */
  async add(size: number, blocks: Iterable<Uint8Array>): Promise<void> {
    const member = { name: this.nameOf(this.#sizes.length), size, checksum: 0 };
    const offset = this.file.size;
    await this.file.append(localHeader(member));
    for (const block of blocks) {
      member.checksum = crc32(block, member.checksum);
      await this.file.append(block);
    }
    await this.file.overwrite(offset, localHeader(member));
    this.#sizes.push(size);
    this.#checksums.push(member.checksum);
  }

  async finish(): Promise<void> {
    const start = this.file.size;
    let offset = 0;
    for (const [index, size] of this.#sizes.entries()) {
      const member = { name: this.nameOf(index), size, checksum: this.#checksums[index] ?? 0 };
      await this.file.append(directoryEntry(member, offset));
      offset += localHeader(member).length + size;
    }
    await this.file.append(directoryEnd(this.#sizes.length, start, this.file.size - start));
  }
}

interface Member {
  name: string;
  size: number;
  checksum: number;
}

type Field = readonly [bytes: 2 | 4 | 8, value: number] | string;

const u16 = (value: number): Field => [2, Math.min(value, MAX_16)];
const u32 = (value: number): Field => [4, Math.min(value, MAX_32)];
const u64 = (value: number): Field => [8, value];

function sizeOf(fields: readonly Field[]): number {
  return fields.reduce((sum, field) => sum + (typeof field === "string" ? field.length : field[0]), 0);
}

function pack(fields: readonly Field[]): Buffer {
  const record = Buffer.allocUnsafe(sizeOf(fields));
  let at = 0;
  for (const field of fields) {
    if (typeof field === "string") at += record.write(field, at, "latin1");
    else if (field[0] === 8) at = record.writeBigUInt64LE(BigInt(field[1]), at);
    else at = record.writeUIntLE(field[1], at, field[0]);
  }
  return record;
}

/** The extra field for those of `values` that overflow 32 bits. */
function zip64Extra(...values: number[]): Field[] {
  const large = values.filter((value) => value >= MAX_32).map(u64);
  return large.length > 0 ? [u16(1), u16(sizeOf(large)), ...large] : [];
}

/** What a member's header and its directory entry have in common. */
function description({ name, size, checksum }: Member, extra: readonly Field[]): Field[] {
  const [flags, method, time] = [u16(0), u16(0), u16(0)];
  const lengths = [u32(size), u32(size), u16(name.length), u16(sizeOf(extra))];
  return [u16(ZIP64_VERSION), flags, method, time, u16(DOS_DATE), u32(checksum), ...lengths];
}

function localHeader(member: Member): Buffer {
  const extra = zip64Extra(member.size, member.size);
  return pack(["PK\x03\x04", ...description(member, extra), member.name, ...extra]);
}

function directoryEntry(member: Member, offset: number): Buffer {
  const extra = zip64Extra(member.size, member.size, offset);
  const [commentLength, disk, textFlag] = [u16(0), u16(0), u16(0)];
  const place = [commentLength, disk, textFlag, u32(UNIX_FILE_MODE * 0x10000), u32(offset)];
  const madeBy = u16(MADE_ON_UNIX | ZIP64_VERSION);
  return pack(["PK\x01\x02", madeBy, ...description(member, extra), ...place, member.name, ...extra]);
}

function directoryEnd(count: number, start: number, size: number): Buffer {
  const [disk, commentLength] = [u16(0), u16(0)];
  const end = ["PK\x05\x06", disk, disk, u16(count), u16(count), u32(size), u32(start), commentLength];
  if (count < MAX_16 && start < MAX_32 && size < MAX_32) return pack(end);

  const [version, wideDisk, diskCount] = [u16(ZIP64_VERSION), u32(0), u32(1)];
  const wideEnd = [version, version, wideDisk, wideDisk, u64(count), u64(count), u64(size), u64(start)];
  const locator = ["PK\x06\x07", wideDisk, u64(start + size), diskCount];
  return pack(["PK\x06\x06", u64(sizeOf(wideEnd)), ...wideEnd, ...locator, ...end]);
}
