import { isJsonObject, productOf, quote } from "../core/index.js";
import { LIMITS } from "./limits.js";
import { damaged, overLimit } from "./problems.js";
import type { ByteSource } from "./source.js";
import { ELEMENT_BYTES, rowMajorStrides, type StoredTensor, type StoredType, toAxes, type Weights } from "./tensor.js";
import { readJson } from "./text.js";

const LENGTH_BYTES = 8;
const FLOAT_TYPES = new Map<string, StoredType>([
  ["F64", "float64"],
  ["F32", "float32"],
  ["F16", "float16"],
  ["BF16", "bfloat16"],
]);

/** Reads the header: its length, then JSON that gives each tensor's type, shape and byte range in what follows. */
export async function readSafetensors(file: ByteSource): Promise<Weights> {
  const { path } = file;
  const headerBytes = Number((await file.read(0, LENGTH_BYTES, "its header")).readBigUInt64LE());
  if (headerBytes > LIMITS.safetensorsHeaderBytes) {
    throw overLimit(path, "bytes of safetensors header", LIMITS.safetensorsHeaderBytes);
  }
  const header = await readJson(file.slice(LENGTH_BYTES, headerBytes, "its header"), "header JSON");

  const weights = new Map<string, StoredTensor>();
  for (const [name, entry] of Object.entries(header)) {
    if (name === "__metadata__") continue;
    const what = `tensor ${quote(name)}`;
    if (!isJsonObject(entry) || typeof entry.dtype !== "string") throw damaged(path, `${what} has no type`);
    const shape = toAxes(path, entry.shape);
    const [begin, end] = toAxes(path, entry.data_offsets);
    if (begin === undefined || end === undefined) throw damaged(path, `${what} has no place`);
    // Checked for every tensor, used or not: a file that is cut short is refused whatever the layer.
    const storage = file.slice(LENGTH_BYTES + headerBytes + begin, end - begin, what);
    const floatType = FLOAT_TYPES.get(entry.dtype);
    if (floatType && productOf(shape) * ELEMENT_BYTES[floatType] !== storage.size) {
      throw damaged(path, `the size of ${what} does not fit its shape`);
    }
    const dtype = floatType ?? quote(entry.dtype);
    weights.set(name, { dtype, shape, strides: rowMajorStrides(shape), offset: 0, storage: async () => storage });
  }
  return weights;
}
