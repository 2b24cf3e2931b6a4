import { crc32 } from "node:zlib";
import { messageOf, quote } from "../core/index.js";
import { inflate } from "./inflate.js";
import { LIMITS } from "./limits.js";
import { damaged, FileError, overLimit, unsupported } from "./problems.js";
import type { ByteSource } from "./source.js";

const END = { signature: Buffer.from("PK\x05\x06", "latin1"), bytes: 22, longestComment: 0xffff };
const READ_AHEAD_BYTES = 256 << 10;
const LOCAL_HEADER = { signature: 0x04034b50, bytes: 30 };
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
    return new ZipArchive(file, await readDirectory(file));
  }

  /** A member's contents. A deflated one is inflated once, however many tensors share it. */
  open(name: string): Promise<ByteSource> {
    const contents = this.#opened.get(name) ?? this.#open(name);
    this.#opened.set(name, contents);
    return contents;
  }

  /** Like `openVerified`, but caches nothing and resets the total of inflated bytes. It suits a zip of many members. */
  async openOnce(name: string): Promise<ByteSource> {
    const contents = await this.openVerified(name);
    this.#opened.delete(name);
    this.#inflatedBytes = 0;
    return contents;
  }

  /** Like `open`, but also checks the CRC. That reads the whole member, so use it for metadata and not for weights. */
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

async function readDirectory(file: ByteSource): Promise<Map<string, Member>> {
  // Loaded only here, so that a command which reads no zip does not pay for it.
  const { fromRandomAccessReaderPromise, RandomAccessReader } = (await import("yauzl")).default;
  const reader = new (class extends RandomAccessReader {
    override read = readingAhead(file);
  })();
  const members = new Map<string, Member>();
  let directoryBytes = 0;
  try {
    // Names are never used as paths, so yauzl need not refuse any.
    const options = { decodeStrings: false, validateEntrySizes: false };
    for await (const entry of (await fromRandomAccessReaderPromise(reader, await endOf(file), options)).eachEntry()) {
      directoryBytes += 46 + entry.fileNameLength + entry.extraFieldLength + entry.fileCommentLength;
      if (directoryBytes > LIMITS.zipDirectoryBytes)
        throw overLimit(file.path, "bytes of zip directory", LIMITS.zipDirectoryBytes);
      members.set(entry.fileName.toString(), {
        encrypted: entry.isEncrypted(),
        method: entry.compressionMethod,
        checksum: entry.crc32,
        size: entry.uncompressedSize,
        packedSize: entry.compressedSize,
        headerOffset: entry.relativeOffsetOfLocalHeader,
      });
    }
  } catch (error) {
    if (error instanceof FileError) throw error;
    throw damaged(file.path, `its zip directory is malformed (${messageOf(error)})`);
  }
  return members;
}

/** Finds where the archive ends. PyTorch and NumPy accept stray bytes after that point, but yauzl would not. */
async function endOf(file: ByteSource): Promise<number> {
  const start = Math.max(0, file.size - END.bytes - END.longestComment);
  const tail = await file.read(start, file.size - start, "its end");
  const at = tail.length < END.bytes ? -1 : tail.lastIndexOf(END.signature, tail.length - END.bytes);
  if (at < 0) throw damaged(file.path, "the zip directory at its end is missing");
  return start + at + END.bytes + tail.readUInt16LE(at + 20);
}

type ReadCallback = (error: Error | null, read?: number) => void;

/** Makes yauzl's `read` function. yauzl makes two small reads for each member, so serve them from one large read. */
function readingAhead(file: ByteSource) {
  let [window, start]: [Buffer, number] = [Buffer.alloc(0), 0];
  const copy = async (target: Buffer, offset: number, length: number, position: number) => {
    if (position < start || position + length > start + window.length) {
      const ahead = Math.min(READ_AHEAD_BYTES, file.size - position);
      window = await file.read(position, Math.max(length, ahead), "its zip directory");
      start = position;
    }
    return window.copy(target, offset, position - start, position - start + length);
  };
  return (target: Buffer, offset: number, length: number, position: number, done: ReadCallback) =>
    void copy(target, offset, length, position).then((read) => done(null, read), done);
}
