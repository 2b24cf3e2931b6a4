import { ByteSource } from "../io/source.js";
import { invalid, type TokenEntry } from "./entry.js";
import { HEADER_BYTES, INT32, MAGIC, UINT16 } from "./megatron.js";
import { withExtension } from "./names.js";

export async function* megatronEntries(file: ByteSource): AsyncGenerator<TokenEntry> {
  const index = await ByteSource.ofFile(withExtension(file.path, ".idx"));
  const header = await index.read(0, HEADER_BYTES, "its header");
  const Values = [UINT16, INT32].find(({ code }) => code === header[MAGIC.length + 8])?.Values;
  if (!header.toString("latin1").startsWith(MAGIC) || !Values) throw invalid(`${index.path} is not an index of tokens`);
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
