import { quote } from "../../core/index.js";
import { Cursor } from "../pickle/cursor.js";
import { Unpickler } from "../pickle/reader.js";
import { damaged } from "../problems.js";
import type { ByteSource } from "../source.js";
import { TorchStorage } from "./tensors.js";

/** The number that the first pickle holds, as it is stored. */
export const LEGACY_MAGIC = Buffer.from("6cfc9c46f9206aa85019", "hex");
const COUNT_BYTES = 8;

/**
 * Reads what `torch.save` wrote before PyTorch 1.6: five pickles (magic number, version, system, the object, storage
 * keys), then each storage's element count and its little-endian elements.
 */
export async function loadTorchLegacy(file: ByteSource): Promise<unknown> {
  const storages = new Map<unknown, TorchStorage>();
  const records = new Map<string, ByteSource>();

  const open = async ({ key, elements, bytes }: TorchStorage) => {
    const what = `storage ${quote(key)}`;
    const record = records.get(key);
    if (!record) throw damaged(file.path, `${what} is missing`);
    // The counts are the format's only redundancy: a wrong one means that bytes were lost or added before it.
    const count = (await record.head(COUNT_BYTES)).readBigUInt64LE();
    if (count !== BigInt(elements)) throw damaged(file.path, `${what} is not where it should be`);
    return record.slice(COUNT_BYTES, bytes, what);
  };
  const persistent = (id: unknown) => {
    // A module that was saved whole refers to its class together with the source code.
    if (Array.isArray(id) && id[0] === "module") return id[1];
    const storage = new TorchStorage(file.path, id, open);
    if (!storages.has(storage.key)) storages.set(storage.key, storage);
    return storage;
  };

  const cursor = new Cursor(file);
  const unpickler = new Unpickler(cursor, { persistent });
  for (let preamble = 0; preamble < 3; preamble++) await unpickler.load();
  const saved = await unpickler.load();
  const keys = await unpickler.load();
  if (!Array.isArray(keys)) throw damaged(file.path, "its list of storages is missing");
  for (const key of keys) {
    const storage = storages.get(key);
    if (!storage) throw damaged(file.path, "it lists a storage that nothing uses");
    records.set(storage.key, cursor.skip(COUNT_BYTES + storage.bytes, `storage ${quote(storage.key)}`));
  }
  return saved;
}
