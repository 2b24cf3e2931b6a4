import { quote } from "../core/index.js";
import { LIMITS } from "./limits.js";
import { damaged, overLimit, unsupported } from "./problems.js";
import type { ByteSource } from "./source.js";
import { rowMajorStrides, type StoredTensor, toAxes, type Weights } from "./tensor.js";
import type { ZipArchive } from "./zip-reader.js";

export const NPY_MAGIC = "\x93NUMPY";
const LENGTH_AT = NPY_MAGIC.length + 2;

/** Reads an .npy header of version 1, 2 or 3: a Python dict, of which only the three fixed keys are looked for. */
export async function readNpy(file: ByteSource): Promise<StoredTensor> {
  const { path } = file;
  const preamble = await file.read(0, LENGTH_AT + 4, "its header");
  const version = preamble.readUInt8(NPY_MAGIC.length);
  if (version < 1 || version > 3) throw unsupported(path, `.npy version ${version}`, "Save it with numpy.save");
  const lengthBytes = version === 1 ? 2 : 4;
  const headerBytes = preamble.readUIntLE(LENGTH_AT, lengthBytes);
  if (headerBytes > LIMITS.npyHeaderBytes) throw overLimit(path, "bytes of .npy header", LIMITS.npyHeaderBytes);
  const header = (await file.read(LENGTH_AT + lengthBytes, headerBytes, "its header")).toString("latin1");

  const field = (key: string, value: RegExp) => {
    const found = new RegExp(`['"]${key}['"]\\s*:\\s*${value.source}`).exec(header)?.[1];
    if (found === undefined) throw damaged(path, `its header has no valid ${key}`);
    return found;
  };
  if (field("descr", /(\S)/) === "[") throw unsupported(path, "an array of records", "Save a plain array of floats");
  const descr = field("descr", /['"]([^'"]*)['"]/);
  const fortranOrder = field("fortran_order", /(True|False)/) === "True";
  // Python 2 wrote an L after each size.
  const sizes = field("shape", /\(([\d\s,L]*)\)/).match(/\d+/g) ?? [];

  const dataAt = LENGTH_AT + lengthBytes + headerBytes;
  const data = file.slice(dataAt, file.size - dataAt, "its data");
  return numpyTensor(descr, toAxes(path, sizes.map(Number)), fortranOrder, data);
}

/** Reads the named arrays from an .npz, and skips any that it lacks. */
export async function readNpzArrays(zip: ZipArchive, names: string[]): Promise<Weights> {
  const arrays = new Map<string, StoredTensor>();
  for (const name of names) {
    if (zip.members.has(`${name}.npy`)) arrays.set(name, await readNpy(await zip.openVerified(`${name}.npy`)));
  }
  return arrays;
}

const FLOAT_TYPES = new Map([
  ["<f8", "float64"],
  ["<f4", "float32"],
  ["<f2", "float16"],
]);

/** A dense NumPy array. `descr` is the byte order, kind and size of its type, as in `<f4`. */
export function numpyTensor(descr: string, shape: number[], fortranOrder: boolean, data: ByteSource): StoredTensor {
  return {
    dtype: FLOAT_TYPES.get(descr) ?? `NumPy type ${quote(descr)}`,
    shape,
    strides: fortranOrder ? rowMajorStrides(shape.toReversed()).reverse() : rowMajorStrides(shape),
    offset: 0,
    storage: async () => data,
  };
}
