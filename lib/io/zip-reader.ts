import { crc32 } from "node:zlib";
import { quote } from "../core/wording.js";
import { inflate } from "./inflate.js";
import { LIMITS } from "./limits.js";
import { damaged, overLimit, unsupported } from "./problems.js";
import type { ByteSource } from "./source.js";

const END = { signature: Buffer.from("PK\x05\x06", "latin1"), bytes: 22, longestComment: 0xffff };
const ZIP64_LOCATOR = { signature: 0x07064b50, bytes: 20 };
const ZIP64_END = { signature: 0x06064b50, bytes: 56 };
const DIRECTORY_ENTRY = { signature: 0x02014b50, bytes: 46 };
const LOCAL_HEADER = { signature: 0x04034b50, bytes: 30 };
const ZIP64_EXTRA_ID = 1;
const SEE_ZIP64 = 0xffffffff;
const STORED = 0;
const DEFLATED = 8;
const CHECKSUM_STEP_BYTES = 4 * 2 ** 20;

interface Member {
  method: number;
  encrypted: boolean;
  checksum: number;
  size: number;
  packedSize: number;
  headerOffset: number;
}

/** A zip seen as byte ranges: the engine reads stored members in place, so what it needs is offsets, not streams. */
export class ZipArchive {
  readonly #opened = new Map<string, Promise<ByteSource>>();
  #inflatedBytes = 0;

  private constructor(
    readonly file: ByteSource,
    readonly members: ReadonlyMap<string, Member>,
  ) {}

  static async read(file: ByteSource): Promise<ZipArchive> {
    return new ZipArchive(file, parseDirectory(file.path, await readDirectory(file)));
  }

  /** A member's contents. A deflated one is inflated once, however many tensors share it. */
  open(name: string): Promise<ByteSource> {
    const contents = this.#opened.get(name) ?? this.#open(name);
    this.#opened.set(name, contents);
    return contents;
  }

  /** As `openVerified`, for one of very many members: nothing is kept. */
  async openOnce(name: string): Promise<ByteSource> {
    const contents = await this.openVerified(name);
    this.#opened.delete(name);
    this.#inflatedBytes = 0;
    return contents;
  }

  /** As `open`, and checks the CRC, which means reading it all: for descriptions, not for weights. */
  async openVerified(name: string): Promise<ByteSource> {
    const contents = await this.open(name);
    if (this.#member(name).method === STORED) await this.#verify(name, contents);
    return contents;
  }

  #member(name: string): Member {
    const member = this.members.get(name);
    if (!member) throw damaged(this.file.path, `its member ${quote(name)} is missing`);
    return member;
  }

  async #open(name: string): Promise<ByteSource> {
    const { path } = this.file;
    const { method, encrypted, size, packedSize, headerOffset } = this.#member(name);
    if (encrypted || (method !== STORED && method !== DEFLATED)) {
      const what = encrypted ? "an encrypted zip" : `a zip of compression method ${method}`;
      throw unsupported(path, what, "Use the file as torch.save wrote it");
    }
    const what = `its member ${quote(name)}`;
    const header = await this.file.read(headerOffset, LOCAL_HEADER.bytes, what);
    if (header.readUInt32LE(0) !== LOCAL_HEADER.signature) throw damaged(path, `${what} is not where it should be`);
    const start = headerOffset + LOCAL_HEADER.bytes + header.readUInt16LE(26) + header.readUInt16LE(28);
    const packed = this.file.slice(start, packedSize, what);
    if (method === STORED) return packed;

    this.#inflatedBytes += size;
    if (this.#inflatedBytes > LIMITS.inflatedTotalBytes)
      throw overLimit(path, "inflated bytes", LIMITS.inflatedTotalBytes);
    const contents = await inflate(packed, "raw", size);
    await this.#verify(name, contents);
    return contents;
  }

  async #verify(name: string, contents: ByteSource): Promise<void> {
    const { checksum } = this.#member(name);
    // torch.save writes zero when told not to compute checksums.
    if (checksum === 0) return;
    let actual = 0;
    for (let at = 0; at < contents.size; at += CHECKSUM_STEP_BYTES) {
      actual = crc32(await contents.read(at, Math.min(CHECKSUM_STEP_BYTES, contents.size - at), name), actual);
    }
    if (actual !== checksum) throw damaged(this.file.path, `its member ${quote(name)} fails its checksum`);
  }
}

async function readDirectory(file: ByteSource): Promise<Buffer> {
  const tailBytes = Math.min(file.size, ZIP64_LOCATOR.bytes + END.bytes + END.longestComment);
  const tail = await file.read(file.size - tailBytes, tailBytes, "its end");
  const end = tailBytes < END.bytes ? -1 : tail.lastIndexOf(END.signature, tailBytes - END.bytes);
  if (end < 0) throw damaged(file.path, "the zip directory at its end is missing");
  let size = tail.readUInt32LE(end + 12);
  let offset = tail.readUInt32LE(end + 16);

  const locator = end - ZIP64_LOCATOR.bytes;
  if (locator >= 0 && tail.readUInt32LE(locator) === ZIP64_LOCATOR.signature) {
    const record = await file.read(uint64(tail, locator + 8), ZIP64_END.bytes, "its ZIP64 record");
    if (record.readUInt32LE(0) !== ZIP64_END.signature) throw damaged(file.path, "its ZIP64 record is missing");
    size = uint64(record, 40);
    offset = uint64(record, 48);
  }
  if (size > LIMITS.zipDirectoryBytes) throw overLimit(file.path, "bytes of zip directory", LIMITS.zipDirectoryBytes);
  return file.read(offset, size, "its zip directory");
}

function parseDirectory(path: string, directory: Buffer): Map<string, Member> {
  const malformed = () => damaged(path, "its zip directory is malformed");
  const members = new Map<string, Member>();
  for (let at = 0; at < directory.length; ) {
    const nameAt = at + DIRECTORY_ENTRY.bytes;
    if (nameAt > directory.length || directory.readUInt32LE(at) !== DIRECTORY_ENTRY.signature) throw malformed();
    const extraAt = nameAt + directory.readUInt16LE(at + 28);
    const commentAt = extraAt + directory.readUInt16LE(at + 30);

    // ZIP64 lists only the fields that overflowed, in the order in which they are read below.
    const overflowed = zip64Fields(directory.subarray(extraAt, commentAt));
    const wide = (offset: number) => {
      const narrow = directory.readUInt32LE(at + offset);
      return narrow === SEE_ZIP64 ? (overflowed.shift() ?? narrow) : narrow;
    };
    members.set(directory.toString("utf8", nameAt, extraAt), {
      encrypted: (directory.readUInt16LE(at + 8) & 1) !== 0,
      method: directory.readUInt16LE(at + 10),
      checksum: directory.readUInt32LE(at + 16),
      size: wide(24),
      packedSize: wide(20),
      headerOffset: wide(42),
    });
    at = commentAt + directory.readUInt16LE(at + 32);
    if (at > directory.length) throw malformed();
  }
  return members;
}

function zip64Fields(extra: Buffer): number[] {
  for (let at = 0; at + 4 <= extra.length; at += 4 + extra.readUInt16LE(at + 2)) {
    if (extra.readUInt16LE(at) !== ZIP64_EXTRA_ID) continue;
    const fields = extra.subarray(at + 4, at + 4 + extra.readUInt16LE(at + 2));
    return Array.from({ length: Math.floor(fields.length / 8) }, (_, index) => uint64(fields, 8 * index));
  }
  return [];
}

function uint64(bytes: Buffer, offset: number): number {
  return Number(bytes.readBigUInt64LE(offset));
}
