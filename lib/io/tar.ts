// Walks the headers of a tar file and seeks past its members. The `tar` package would stream through all their bytes,
// and its decoder of single headers takes four times as long as this one.

/** The size of a header, and what every member is padded to. */
export const BLOCK = 512;
/** The read size after a large member. It is enough for a transcript and the next header. */
const SHORT_READ = 4 << 10;
/** Among small members, one read serves many headers. */
const LONG_READ = 256 << 10;
const MAX_EXTENDED_HEADER = 1 << 20;

export interface Member {
  name: string;
  kind: "file" | "link" | "other";
  /** Where the member's data starts in the file. */
  offset: number;
  length: number;
}

/** A member's name, without the "./" that `tar -c .` puts before it. */
export function memberName({ name }: Pick<Member, "name">): string {
  return name.startsWith("./") ? name.slice(2) : name;
}

/** Its message completes "The tar file ". */
export class DamagedTar extends Error {}

export function isTarHeader(block: Buffer): boolean {
  if (block.length < BLOCK) return false;
  // The checksum's own field counts as spaces.
  let sum = 8 * 0x20;
  for (let at = 0; at < 148; at++) sum += block[at] as number;
  for (let at = 156; at < BLOCK; at++) sum += block[at] as number;
  return sum === numberAt(block, 148, 8);
}

/** Reads ustar, GNU and pax archives. Several may read one handle at once. */
export class TarReader {
  #window = Buffer.alloc(0);
  #windowStart = 0;
  #smallInARow = 0;

  constructor(
    private readonly file: {
      read(target: Buffer, at: number, length: number, position: number): Promise<{ bytesRead: number }>;
    },
    private readonly size: number,
  ) {}

  /**
   * Yields the members in batches, one for each read. The last member's data may run past the end of the file.
   * A caller who reads their data in order, before asking for the next batch, never makes the file go backwards.
   * @throws {@link DamagedTar} after the last member that can be found.
   */
  async *members(): AsyncGenerator<Member[]> {
    let batch: Member[] = [];
    let extended: Record<string, string> = {};
    let ended = false;
    for (let at = 0; ; ) {
      let header = this.#cached(at, BLOCK);
      if (!header) {
        if (batch.length > 0) yield batch;
        batch = [];
        header = await this.read(at, BLOCK);
      }
      if (!isTarHeader(header)) {
        // Archives that were joined with cat have their end marks in the middle.
        if (header.length === BLOCK && header.every((byte) => byte === 0)) {
          [ended, at] = [true, at + BLOCK];
          this.#smallInARow++;
          continue;
        }
        yield batch;
        if (ended && header.every((byte) => byte === 0)) return;
        throw new DamagedTar(header.length < BLOCK ? "is cut short" : `has no valid header at byte ${at}`);
      }
      ended = false;
      const type = String.fromCharCode(header[156] ?? 0);
      const describesNext = type === "L" || type === "x";
      const length = !describesNext && extended.size ? Number(extended.size) : numberAt(header, 124, 12);
      if (!Number.isSafeInteger(length) || length < 0 || (describesNext && length > MAX_EXTENDED_HEADER)) {
        yield batch;
        throw new DamagedTar(`has an impossible size at byte ${at}`);
      }
      const offset = at + BLOCK;
      if (describesNext) {
        if (batch.length > 0 && !this.#cached(offset, length)) yield batch.splice(0);
        const data = this.#cached(offset, length) ?? (await this.read(offset, length));
        extended = { ...extended, ...(type === "L" ? { path: textAt(data, 0, length) } : paxFields(data)) };
      } else if (type !== "K" && type !== "g") {
        const kind = "0\x007".includes(type) ? "file" : "12".includes(type) ? "link" : "other";
        batch.push({ name: extended.path ?? nameIn(header), kind, offset, length });
        extended = {};
      }
      this.#smallInARow = length > SHORT_READ ? 0 : this.#smallInARow + 1;
      at = offset + Math.ceil(length / BLOCK) * BLOCK;
    }
  }

  /** Returns fewer bytes at the end of the file. Later reads do not overwrite the returned buffer. */
  async read(offset: number, length: number): Promise<Buffer> {
    const cached = this.#cached(offset, length);
    if (cached || offset >= this.size) return cached ?? Buffer.alloc(0);
    const window = Buffer.allocUnsafe(Math.max(length, this.#smallInARow > 16 ? LONG_READ : SHORT_READ));
    const { bytesRead } = await this.file.read(window, 0, window.length, offset);
    [this.#window, this.#windowStart] = [window.subarray(0, bytesRead), offset];
    return this.#window.subarray(0, length);
  }

  #cached(offset: number, length: number): Buffer | undefined {
    const start = offset - this.#windowStart;
    const isInside = start >= 0 && start + length <= this.#window.length;
    return isInside ? this.#window.subarray(start, start + length) : undefined;
  }
}

function nameIn(header: Buffer): string {
  // GNU's format has other fields where ustar has the name's prefix.
  const prefixed = header[345] !== 0 && header.toString("latin1", 257, 263) === "ustar\0";
  return prefixed ? `${textAt(header, 345, 155)}/${textAt(header, 0, 100)}` : textAt(header, 0, 100);
}

function textAt(bytes: Buffer, offset: number, width: number): string {
  let end = offset;
  while (end < offset + width && bytes[end]) end++;
  return bytes.toString("utf8", offset, end);
}

/** Reads a numeric field, which is octal, or base 256 after a first byte of 0x80. */
function numberAt(header: Buffer, offset: number, width: number): number {
  if (header[offset] === 0x80)
    return header.subarray(offset + 1, offset + width).reduce((sum, byte) => sum * 256 + byte, 0);
  let value = 0;
  for (let at = offset; at < offset + width; at++) {
    const byte = header[at] ?? 0;
    if (byte >= 0x30 && byte <= 0x37) value = value * 8 + byte - 0x30;
    else if (byte !== 0 && byte !== 0x20) return Number.NaN;
  }
  return value;
}

/** Records are "LENGTH key=value\n". */
function paxFields(data: Buffer): Record<string, string> {
  const fields: Record<string, string> = {};
  for (let at = 0; at < data.length; ) {
    const length = Number.parseInt(data.toString("latin1", at, at + 8), 10);
    if (!(length > 0)) break;
    const [, key, value] = /^\d+ (path|size)=(.*)\n$/s.exec(data.toString("utf8", at, at + length)) ?? [];
    if (key && value) fields[key] = value;
    at += length;
  }
  return fields;
}
