import { productOf } from "../core/index.js";
import { LIMITS } from "./limits.js";
import { damaged, invalid, overLimit, unsupported } from "./problems.js";
import { type ByteSource, isCount } from "./source.js";

const FLOAT_BYTES = { float64: 8, float32: 4, float16: 2, bfloat16: 2 };
/** Only an exported graph has a use for tensors of these types. */
const OTHER_BYTES = { bool: 1, uint8: 1, int8: 1, int16: 2, int32: 4, int64: 8, complex64: 8, complex128: 16 };

export const ELEMENT_BYTES = { ...FLOAT_BYTES, ...OTHER_BYTES };

export type StoredType = keyof typeof ELEMENT_BYTES;

/** Where a tensor's little-endian elements lie. The engine reads them itself, so they never pass through JavaScript. */
export interface TensorRef {
  /** An absolute path, or the bytes themselves if they had to be decompressed. */
  source: string | Uint8Array;
  byteOffset: number;
  dtype: StoredType;
  shape: number[];
  /** Strides count elements, and none is negative. */
  strides: number[];
}

/** A tensor as its container declares it. Nothing about it is trusted until `locate` has checked it. */
export interface StoredTensor {
  /** A StoredType, or the container's own name for any other type. */
  dtype: string;
  shape: number[];
  strides: number[];
  /** The number of elements from the start of the storage to the tensor. */
  offset: number;
  /** Opens the storage on demand, so that no time goes into finding or inflating a tensor that is never used. */
  storage(): Promise<ByteSource>;
}

/** Tensors by the names that their file gives them. */
export type Weights = ReadonlyMap<string, StoredTensor>;

/** The tensors whose keys start with `prefix`, by the rest of their keys. */
export function under(prefix: string, weights: Weights): Weights {
  const scoped = [...weights].filter(([key]) => key.startsWith(prefix));
  return new Map(scoped.map(([key, tensor]) => [key.slice(prefix.length), tensor]));
}

/** Checks that a value from a file is a valid shape or list of strides. */
export function toAxes(path: string, value: unknown): number[] {
  if (!Array.isArray(value) || value.length > LIMITS.tensorAxes || !value.every(isCount)) {
    throw damaged(path, "a tensor has an impossible shape or strides");
  }
  return [...value];
}

/** Checks that a tensor is of a known type, not empty and wholly inside its storage, so native code can trust it. */
export async function locate(
  path: string,
  name: string,
  tensor: StoredTensor,
  { anyType = false } = {},
): Promise<TensorRef> {
  const { dtype, shape } = tensor;
  if (!isStoredType(dtype) || !(anyType || Object.hasOwn(FLOAT_BYTES, dtype))) {
    throw unsupported(path, `${name} as ${dtype}`, "Save the weights as little-endian float32, float16 or bfloat16");
  }
  const elements = productOf(shape);
  if (shape.includes(0)) throw invalid(path, `has no values in ${name}`, "Check that it is the right file");
  if (elements > LIMITS.tensorElements) throw overLimit(path, `elements in ${name}`, LIMITS.tensorElements);
  if (tensor.strides.length !== shape.length) throw damaged(path, `the strides of ${name} do not fit its shape`);

  // An axis of size 1 may declare any stride, and native code should not have to multiply by it.
  const strides = tensor.strides.map((stride, axis) => (shape[axis] === 1 ? Math.min(stride, elements) : stride));
  const layout = { dtype, shape, strides };
  const span = byteSpan({ ...layout, source: path, byteOffset: 0 });
  if (elements * ELEMENT_BYTES[dtype] > span) throw damaged(path, `${name} declares more elements than it stores`);
  const range = (await tensor.storage()).slice(tensor.offset * ELEMENT_BYTES[dtype], span, name);
  return { source: range.memory ?? range.path, byteOffset: range.start, ...layout };
}

/** The number of bytes from a tensor's first element to the end of its last. */
export function byteSpan({ dtype, shape, strides }: TensorRef): number {
  if (shape.includes(0)) return 0;
  const lastElement = shape.reduce((sum, size, axis) => sum + (size - 1) * (strides[axis] ?? 0), 0);
  return (lastElement + 1) * ELEMENT_BYTES[dtype];
}

export function rowMajorStrides(shape: readonly number[]): number[] {
  return shape.map((_, axis) => productOf(shape.slice(axis + 1)));
}

function isStoredType(dtype: string): dtype is StoredType {
  return Object.hasOwn(ELEMENT_BYTES, dtype);
}
