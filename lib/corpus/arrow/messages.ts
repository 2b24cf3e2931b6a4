// Walks the messages of an Arrow stream. The library decodes whole files from memory, so we find each message for it.
// A message is a marker, the length of its header, the header, which is a FlatBuffer, and a body.

import type { ParquetFile } from "../parquet/file.js";

const FILE_MAGIC = "ARROW1\0\0";
const MOST_HEADER_BYTES = 64 << 20;
const MOST_BODY_BYTES = 2 ** 32 - MOST_HEADER_BYTES;
const MOST_NESTING = 64;
const [SCHEMA, DICTIONARY, RECORDS] = [1, 2, 3];
const UNION = 14;

export interface Message {
  kind: "schema" | "dictionary" | "records";
  /** Where it starts in the file. */
  offset: number;
  /** All of it but the body. */
  head: Uint8Array;
  bodyBytes: number;
  rows: number;
  isCompressed: boolean;
}

/** @throws Error where the file is damaged, after the last message that is whole. */
export async function* readMessages({ size, peek }: ParquetFile): AsyncGenerator<Message> {
  const read = async (offset: number, length: number) => {
    if (offset + length > size) throw new Error("it is cut short");
    return Buffer.from((await peek(offset, length)).buffer);
  };
  let offset = (await read(0, FILE_MAGIC.length)).toString("latin1") === FILE_MAGIC ? FILE_MAGIC.length : 0;
  for (;;) {
    const prefix = await read(offset, 8);
    const length = prefix.readInt32LE(4);
    if (prefix.readInt32LE(0) !== -1 || length < 0 || length > MOST_HEADER_BYTES || length % 8 !== 0) {
      throw new Error(`no message starts at byte ${offset}`);
    }
    if (length === 0) return;
    const head = await read(offset, 8 + length);
    const message = { offset, head, ...new Header(head.subarray(8)).describe() };
    offset += head.length + message.bodyBytes;
    if (offset > size) throw new Error("it is cut short");
    yield message;
  }
}

/** Reads a header, and checks the length of each list in it. The library trusts those, and would fill the heap. */
class Header {
  /** No header can have more items in its lists than it has bytes. */
  #itemsLeft: number;

  constructor(private readonly bytes: Buffer) {
    this.#itemsLeft = bytes.length;
  }

  describe(): Omit<Message, "offset" | "head"> {
    const message = this.bytes.readUInt32LE(0);
    const type = this.#byte(message, 1);
    const content = this.#child(message, 2);
    const bodyBytes = this.#long(message, 3);
    if (content === undefined || !(bodyBytes >= 0 && bodyBytes <= MOST_BODY_BYTES))
      throw new Error("a header is wrong");
    this.#items(message, 4);
    if (type === SCHEMA) {
      this.#items(content, 2);
      this.#checkFields(content, 1, 0);
      return { kind: "schema", bodyBytes, rows: 0, isCompressed: false };
    }
    const batch = type === DICTIONARY ? this.#child(content, 1) : type === RECORDS ? content : undefined;
    if (batch === undefined) throw new Error("a message is of no known kind");
    for (const slot of [1, 2, 4]) this.#items(batch, slot);
    const [rows, isCompressed] = [this.#long(batch, 0), this.#child(batch, 3) !== undefined];
    if (!(rows >= 0 && rows <= bodyBytes)) throw new Error("a batch has a wrong count of rows");
    return { kind: type === RECORDS ? "records" : "dictionary", bodyBytes, rows, isCompressed };
  }

  #checkFields(table: number, slot: number, depth: number): void {
    if (depth > MOST_NESTING) throw new Error(`its columns nest deeper than ${MOST_NESTING} levels`);
    const { start, count } = this.#items(table, slot);
    for (let at = start; at < start + 4 * count; at += 4) {
      const field = at + this.bytes.readInt32LE(at);
      const type = this.#child(field, 3);
      if (type !== undefined && this.#byte(field, 2) === UNION) this.#items(type, 1);
      this.#items(field, 6);
      this.#checkFields(field, 5, depth + 1);
    }
  }

  /** Where a table has the value of its nth slot. */
  #place(table: number, slot: number): number | undefined {
    const directory = table - this.bytes.readInt32LE(table);
    const entry = 4 + 2 * slot;
    const offset = entry < this.bytes.readInt16LE(directory) ? this.bytes.readInt16LE(directory + entry) : 0;
    return offset === 0 ? undefined : table + offset;
  }

  #byte(table: number, slot: number): number {
    const at = this.#place(table, slot);
    return at === undefined ? 0 : this.bytes.readUInt8(at);
  }

  #long(table: number, slot: number): number {
    const at = this.#place(table, slot);
    return at === undefined ? 0 : Number(this.bytes.readBigInt64LE(at));
  }

  #child(table: number, slot: number): number | undefined {
    const at = this.#place(table, slot);
    return at === undefined ? undefined : at + this.bytes.readInt32LE(at);
  }

  #items(table: number, slot: number): { start: number; count: number } {
    const list = this.#child(table, slot);
    const count = list === undefined ? 0 : this.bytes.readUInt32LE(list);
    this.#itemsLeft -= count;
    if (this.#itemsLeft < 0) throw new Error("a header has a wrong count");
    return { start: (list ?? 0) + 4, count };
  }
}
