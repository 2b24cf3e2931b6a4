import { productOf } from "../../core/index.js";
import { numpyTensor } from "../npy-reader.js";
import { damaged, unsupported } from "../problems.js";
import { ByteSource } from "../source.js";
import { type StoredTensor, toAxes } from "../tensor.js";
import { Cursor } from "./cursor.js";
import { member, PyObject } from "./python.js";
import { Unpickler } from "./reader.js";

/** Old scikit-learn had its own copy of joblib, and NumPy 2 renamed `core`. */
const ARRAY_WRAPPER = /(^|\.)joblib\.numpy_pickle\.NumpyArrayWrapper$/;
const SIDE_FILE_WRAPPER = /(^|\.)joblib\.numpy_pickle(_compat)?\.Z?NDArrayWrapper$/;
const RECONSTRUCT = /^numpy\._?core\.multiarray\._reconstruct$/;
const FROM_BUFFER = /^numpy\._?core\.numeric\._frombuffer$/;

/** A saved Python object with NumPy arrays in it, from `joblib.dump` or plain `pickle.dump`. */
export interface PickledArrays {
  root: unknown;
  /** The array that a value within `root` describes, if it describes one. */
  array(value: unknown): StoredTensor | undefined;
}

/** joblib's stream is a pickle, but for the raw bytes of each array, which follow the object that describes it. */
export async function loadJoblib(source: ByteSource): Promise<PickledArrays> {
  const { path } = source;
  const cursor = new Cursor(source);
  const wrapped = new Map<unknown, StoredTensor>();
  let inObjectArray = false;

  const built = async (wrapper: PyObject) => {
    if (SIDE_FILE_WRAPPER.test(wrapper.type)) {
      throw unsupported(path, "arrays kept in other files (joblib before 0.10)", "Save it again with a newer joblib");
    }
    if (inObjectArray || !ARRAY_WRAPPER.test(wrapper.type)) return;
    const { descr, itemBytes } = readDtype(path, member(wrapper, "dtype"));
    if (descr.startsWith("|O")) {
      // An array of objects, such as an estimator's feature names, follows as a plain pickle of its own.
      inObjectArray = true;
      await unpickler.load();
      inObjectArray = false;
      return;
    }
    if (typeof member(wrapper, "numpy_array_alignment_bytes") === "number") {
      cursor.skip((await cursor.bytes(1)).readUInt8(), "an array");
    }
    const shape = toAxes(path, member(wrapper, "shape"));
    const data = cursor.skip(productOf(shape) * itemBytes, "an array");
    wrapped.set(wrapper, numpyTensor(descr, shape, member(wrapper, "order") === "F", data));
  };
  const unpickler = new Unpickler(cursor, { built });
  return { root: await unpickler.load(), array: (value) => wrapped.get(value) ?? plainArray(path, value) };
}

/** An array as NumPy itself pickles it: one way up to protocol 4, another in protocol 5. */
function plainArray(path: string, value: unknown): StoredTensor | undefined {
  if (!(value instanceof PyObject)) return undefined;
  const tensor = (dtype: unknown, shape: unknown, fortranOrder: boolean, data: unknown) =>
    numpyTensor(readDtype(path, dtype).descr, toAxes(path, shape), fortranOrder, bytesOf(path, data));
  if (RECONSTRUCT.test(value.type) && Array.isArray(value.state)) {
    const [, shape, dtype, fortranOrder, data] = value.state;
    return tensor(dtype, shape, fortranOrder === true, data);
  }
  const [data, dtype, shape, order] = value.args;
  const isBuffer = FROM_BUFFER.test(value.type) && (order === "C" || order === "F");
  return isBuffer ? tensor(dtype, shape, order === "F", data) : undefined;
}

function bytesOf(path: string, value: unknown): ByteSource {
  if (value instanceof ByteSource) return value;
  // Protocol 2 has no bytes: they are text with one character for each.
  const text = value instanceof PyObject && value.type === "_codecs.encode" ? value.args[0] : value;
  if (typeof text !== "string") throw damaged(path, "an array has no numeric data");
  return ByteSource.ofBytes(path, Buffer.from(text, "latin1"));
}

/** A dtype is pickled as a code such as `f4`, with the byte order and, for text and records, the size in its state. */
function readDtype(path: string, dtype: unknown): { descr: string; itemBytes: number } {
  const code = dtype instanceof PyObject ? dtype.args[0] : undefined;
  const state = dtype instanceof PyObject && Array.isArray(dtype.state) ? dtype.state : [];
  const [, byteOrder, , , , statedBytes] = state;
  if (typeof code !== "string" || typeof byteOrder !== "string") throw damaged(path, "an array has no type");
  const itemBytes = typeof statedBytes === "number" && statedBytes >= 0 ? statedBytes : Number(code.slice(1, 20));
  return { descr: byteOrder + code, itemBytes };
}
