import { ByteSource } from "../io/source.js";
import { invalidTokens, type TokenEntry } from "./entry.js";
import { type Format, requireOneCodebook } from "./format.js";
import { withExtension } from "./names.js";

const MAGIC = "MMIDIDX\0\0";
const VERSION = 1;
const HEADER_BYTES = 34;
const UINT16 = { code: 8, Values: Uint16Array };
const INT32 = { code: 4, Values: Int32Array };
/** Megatron's own bound for 16 bits, which leaves room for a few special tokens. */
const SMALL_VOCABULARY = 65_500;

/** Megatron's indexed dataset: all tokens end to end, and FILE.idx. Each utterance is a sequence, each row a document. */
export const megatron: Format = {
  extension: ".bin",
  companion: ".idx",
  holds: ["tokens"],
  positional: true,
  checkLayout: (layout, out) => requireOneCodebook(".bin", layout, out),
  recognises: (_head, path) => /\.bin$/i.test(path),
  read: megatronEntries,
  async write(file, layout, sidecar) {
    const index = await sidecar(withExtension(file.path, ".idx"));
    const vocabulary = layout.kind === "tokens" ? layout.codebookSize : undefined;
    const { code, Values } = vocabulary !== undefined && vocabulary < SMALL_VOCABULARY ? UINT16 : INT32;
    const lengths: number[] = [];
    const documentStarts = [0];
    return {
      async write({ data = new Int32Array(), packed }) {
        for (const length of packed?.lengths ?? [data.length]) lengths.push(length);
        documentStarts.push(lengths.length);
        await file.append(new Uint8Array(new Values(data).buffer));
      },
      async finish() {
        // Megatron maps the file into memory, which fails for an empty one, so that gets a filler. Its merging script
        // would copy the filler and shift all later tokens, but refuses a file of another type than the others.
        const isEmpty = file.size === 0;
        const other = code === UINT16.code ? INT32 : UINT16;
        if (isEmpty) await file.append(new Uint8Array(other.Values.BYTES_PER_ELEMENT));
        await index.append(header(isEmpty ? other.code : code, lengths.length, documentStarts.length));
        const [int32, int64] = [Buffer.alloc(4), Buffer.alloc(8)];
        for (const length of lengths) {
          int32.writeInt32LE(length);
          await index.append(int32);
        }
        const appendInt64 = (value: number) => {
          int64.writeBigInt64LE(BigInt(value));
          return index.append(int64);
        };
        let byteOffset = 0;
        for (const length of lengths) {
          await appendInt64(byteOffset);
          byteOffset += length * Values.BYTES_PER_ELEMENT;
        }
        for (const start of documentStarts) await appendInt64(start);
      },
    };
  },
};

function header(typeCode: number, sequences: number, boundaries: number): Buffer {
  const bytes = Buffer.alloc(HEADER_BYTES);
  let at = bytes.writeBigUInt64LE(BigInt(VERSION), bytes.write(MAGIC, "latin1"));
  at = bytes.writeUInt8(typeCode, at);
  at = bytes.writeBigUInt64LE(BigInt(sequences), at);
  // Megatron's "document count" is really the number of document boundaries.
  bytes.writeBigUInt64LE(BigInt(boundaries), at);
  return bytes;
}

async function* megatronEntries(file: ByteSource): AsyncGenerator<TokenEntry> {
  const index = await ByteSource.ofFile(withExtension(file.path, ".idx"));
  const header = await index.read(0, HEADER_BYTES, "its header");
  const Values = [UINT16, INT32].find(({ code }) => code === header[MAGIC.length + 8])?.Values;
  if (!header.toString("latin1").startsWith(MAGIC) || !Values)
    throw invalidTokens(`${index.path} is not an index of tokens`);
  const count = Number(header.readBigUInt64LE(MAGIC.length + 9));
  const lengths = await index.read(HEADER_BYTES, 4 * count, "its lengths");
  for (let place = 0, next = 0; place < count; place++) {
    const [offset, length] = [next, lengths.readInt32LE(4 * place)];
    next += length * Values.BYTES_PER_ELEMENT;
    const read = async () => {
      const bytes = await file.read(offset, length * Values.BYTES_PER_ELEMENT, "an utterance");
      return { tokens: new Values(new Uint8Array(bytes).buffer), shape: [1, length] as const };
    };
    yield { id: String(place), unnamed: true, read };
  }
}
