import { quote } from "../core/wording.js";
import type { ByteSource } from "./source.js";
import type { StoredTensor } from "./tensor.js";
import { rowMajorStrides } from "./tensor.js";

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
