// NumPy's encoding of one array, shared by .npy and .npz. Tokens are int64 there, and features float32.

/** NumPy's own header size for one or two dimensions. It leaves room for the row count to grow in place. */
export const HEADER_BYTES = 128;
const MAGIC_AND_VERSION = "\x93NUMPY\x01\x00";
const BLOCK_ITEMS = 1 << 20;

export const DTYPES = {
  tokens: { descr: "<i8", itemBytes: 8 },
  features: { descr: "<f4", itemBytes: 4 },
} as const;

export function arrayHeader(kind: keyof typeof DTYPES, shape: readonly number[]): Buffer {
  const tuple = shape.length === 1 ? `(${shape[0]},)` : `(${shape.join(", ")})`;
  const header = Buffer.alloc(HEADER_BYTES, " ");
  const lengthAt = header.write(MAGIC_AND_VERSION, "latin1");
  const textAt = header.writeUInt16LE(HEADER_BYTES - lengthAt - 2, lengthAt);
  header.write(`{'descr': '${DTYPES[kind].descr}', 'fortran_order': False, 'shape': ${tuple}, }`, textAt);
  header.write("\n", HEADER_BYTES - 1);
  return header;
}

/** The bytes of an array, a few megabytes at a time. Features are views, not copies. */
export function* arrayBlocks(data: Int32Array | Float32Array | undefined): Generator<Uint8Array> {
  for (let start = 0; data && start < data.length; start += BLOCK_ITEMS) {
    const items = data.subarray(start, start + BLOCK_ITEMS);
    const block = items instanceof Int32Array ? widen(items) : items;
    yield new Uint8Array(block.buffer, block.byteOffset, block.byteLength);
  }
}

/** Converts to little-endian int64 as pairs of 32-bit halves, which is many times faster than using BigInt. */
function widen(values: Int32Array): Int32Array {
  const halves = new Int32Array(values.length * 2);
  values.forEach((value, index) => {
    halves[2 * index] = value;
    halves[2 * index + 1] = value >> 31;
  });
  return halves;
}
