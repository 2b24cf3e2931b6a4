// Steps through a protobuf message in a file. A decoder would hold the whole gigabyte of a model in memory, whereas
// this reads the fields' headers and leaves their contents where they lie.

import { BinaryReader, WireType } from "@bufbuild/protobuf/wire";
import { LIMITS } from "./limits.js";
import { damaged, overLimit } from "./problems.js";
import { ByteSource } from "./source.js";

const BLOCK_BYTES = 1 << 16;
/** A tag of 5 bytes, and a number of 10. */
const LONGEST_HEADER = 15;

export interface Field {
  number: number;
  /** The value of a field that is an integer. */
  integer?: number;
  /** The contents of a field that is text, bytes, a packed list or a message. */
  contents?: ByteSource;
}

/** Reads the messages of one file, and counts their fields against the limit. */
export class ProtobufFile {
  #fields = 0;

  async *fieldsOf(message: ByteSource): AsyncGenerator<Field> {
    const { path, size } = message;
    let [block, blockStart]: [Buffer, number] = [Buffer.alloc(0), 0];
    for (let offset = 0; offset < size; ) {
      this.#count(path);
      if (Math.min(size, offset + LONGEST_HEADER) > blockStart + block.length) {
        [block, blockStart] = [await message.read(offset, Math.min(BLOCK_BYTES, size - offset), "a field"), offset];
      }
      const { number, integer, length, headerBytes } = readHeader(path, block.subarray(offset - blockStart));
      offset += headerBytes;
      if (length === undefined) {
        yield { number, integer };
        continue;
      }
      const inFile = message.slice(offset, length, "a field");
      const isInBlock = !message.memory && offset + length <= blockStart + block.length;
      const contents = isInBlock
        ? ByteSource.ofBytes(path, block).slice(offset - blockStart, length, "a field")
        : inFile;
      yield { number, contents };
      offset += length;
    }
  }

  /** The values of a repeated integer field, which a writer may pack into one or give one by one. */
  async integersOf({ integer, contents }: Field): Promise<number[]> {
    if (!contents) return integer === undefined ? [] : [integer];
    const reader = new BinaryReader(await smallContents(contents));
    const integers: number[] = [];
    while (reader.pos < reader.len) {
      this.#count(contents.path);
      integers.push(orDamaged(contents.path, () => Number(reader.int64())));
    }
    return integers;
  }

  #count(path: string): void {
    if (++this.#fields > LIMITS.protobufFields) throw overLimit(path, "fields", LIMITS.protobufFields);
  }
}

export async function textOf({ contents }: Field): Promise<string> {
  return contents ? (await smallContents(contents)).toString("utf8") : "";
}

function smallContents(contents: ByteSource): Promise<Buffer> {
  if (contents.size > BLOCK_BYTES) throw overLimit(contents.path, "bytes in a name or a list", BLOCK_BYTES);
  return contents.read(0, contents.size, "a field");
}

function readHeader(path: string, bytes: Buffer): Omit<Field, "contents"> & { length?: number; headerBytes: number } {
  const reader = new BinaryReader(bytes.subarray(0, LONGEST_HEADER));
  return orDamaged(path, () => {
    const [number, type] = reader.tag();
    if (type === WireType.Varint) return { number, integer: Number(reader.int64()), headerBytes: reader.pos };
    if (type === WireType.LengthDelimited) return { number, length: Number(reader.int64()), headerBytes: reader.pos };
    reader.skip(type, number);
    return { number, headerBytes: reader.pos };
  });
}

function orDamaged<Value>(path: string, read: () => Value): Value {
  try {
    return read();
  } catch {
    throw damaged(path, "one of its fields is not protobuf");
  }
}
