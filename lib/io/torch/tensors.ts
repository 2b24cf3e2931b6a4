import { membersOf, PyName, PyObject } from "../pickle/python.js";
import { damaged } from "../problems.js";
import { type ByteSource, isCount } from "../source.js";
import { type StoredTensor, toAxes, type Weights } from "../tensor.js";

/** Every class has its size here, because in a legacy file one storage can only be found by stepping over the others. */
const STORAGE_CLASSES = new Map<string, [dtype: string, elementBytes: number]>([
  ["DoubleStorage", ["float64", 8]],
  ["FloatStorage", ["float32", 4]],
  ["HalfStorage", ["float16", 2]],
  ["BFloat16Storage", ["bfloat16", 2]],
  ["LongStorage", ["int64", 8]],
  ["IntStorage", ["int32", 4]],
  ["ShortStorage", ["int16", 2]],
  ["CharStorage", ["int8", 1]],
  ["ByteStorage", ["uint8", 1]],
  ["BoolStorage", ["bool", 1]],
  ["ComplexFloatStorage", ["complex64", 8]],
  ["ComplexDoubleStorage", ["complex128", 16]],
  ["QInt32Storage", ["qint32", 4]],
]);
/** The remaining classes are untyped or quantized, and count bytes. */
const OTHER_STORAGE: [string, number] = ["a type that is not floating point", 1];

const TENSOR_BUILDERS = /^torch\._utils\._rebuild_tensor(_v[23])?$/;
const PARAMETER_BUILDERS = /^torch\._utils\._rebuild_parameter(_with_state)?$/;
const SUBCLASS_BUILDERS = /^torch\._tensor\._rebuild_from_type(_v2)?$/;

/** What a persistent id of `torch.save` stands for. */
export class TorchStorage {
  readonly key: string;
  readonly dtype: string;
  readonly elements: number;
  readonly bytes: number;
  /** The offset in elements. Before PyTorch 0.4 a storage could be a view into another. */
  readonly viewOffset: number;

  /** @param id - ("storage", class, key, device, element count), then the view in a legacy file. */
  constructor(
    path: string,
    id: unknown,
    readonly open: (storage: TorchStorage) => Promise<ByteSource>,
  ) {
    const [tag, type, key, , elements, view] = Array.isArray(id) ? id : [];
    const viewOffset: unknown = Array.isArray(view) ? view[1] : 0;
    if (tag !== "storage" || !(type instanceof PyName) || typeof key !== "string") {
      throw damaged(path, "it has a malformed reference to a storage");
    }
    if (!isCount(elements) || !isCount(viewOffset)) throw damaged(path, "a storage has an impossible size");
    const [dtype, elementBytes] = STORAGE_CLASSES.get(type.name.slice(type.name.lastIndexOf(".") + 1)) ?? OTHER_STORAGE;
    this.key = key;
    this.dtype = dtype;
    this.elements = elements;
    this.bytes = elements * elementBytes;
    this.viewOffset = viewOffset;
  }
}

/** The tensor that a pickled value describes, if it describes one. */
export function torchTensor(path: string, value: unknown): StoredTensor | undefined {
  const data = value instanceof PyObject && PARAMETER_BUILDERS.test(value.type) ? value.args[0] : value;
  const args = builderArguments(data);
  if (!args) return undefined;
  const [storage, offset, shape, strides] = args;
  if (!(storage instanceof TorchStorage) || !isCount(offset)) throw damaged(path, "a tensor has no storage");
  return {
    dtype: storage.dtype,
    shape: toAxes(path, shape),
    strides: toAxes(path, strides),
    offset: storage.viewOffset + offset,
    storage: () => storage.open(storage),
  };
}

function builderArguments(value: unknown): readonly unknown[] | undefined {
  if (!(value instanceof PyObject)) return undefined;
  if (TENSOR_BUILDERS.test(value.type)) return value.args;
  // A tensor that was given attributes is saved as (builder, class, the builder's arguments, attributes).
  const [builder, , args] = value.args;
  const wrapsTensor =
    SUBCLASS_BUILDERS.test(value.type) && builder instanceof PyName && TENSOR_BUILDERS.test(builder.name);
  return wrapsTensor && Array.isArray(args) ? args : undefined;
}

/** The tensors of a state dict. Anything else in it, such as data2vec's nested teacher, is left out. */
export function stateDict(path: string, value: unknown): Weights {
  const weights = new Map<string, StoredTensor>();
  for (const [key, item] of membersOf(value) ?? []) {
    const tensor = torchTensor(path, item);
    if (tensor && typeof key === "string") weights.set(key, tensor);
  }
  return weights;
}
