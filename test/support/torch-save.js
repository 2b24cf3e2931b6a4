import { zipOf } from "./checkpoints.js";
import { saved } from "./files.js";

const STORAGE_ELEMENTS = 1024;

/** Opcodes to be written as they are, one character for each byte. */
class Opcodes {
  constructor(text) {
    this.text = text;
  }
}

function int32(value) {
  return Buffer.from(Int32Array.of(value).buffer).toString("latin1");
}

function encode(value) {
  if (value instanceof Opcodes) return value.text;
  if (value === null) return "N";
  if (typeof value === "boolean") return value ? "\x88" : "\x89";
  if (typeof value === "number") return `J${int32(value)}`;
  if (typeof value === "string") return `X${int32(value.length)}${value}`;
  if (Array.isArray(value)) return `(${value.map(encode).join("")}t`;
  return `}(${Object.entries(value).flat().map(encode).join("")}u`;
}

export const pickle = (value) => Buffer.from(`\x80\x02${encode(value)}.`, "latin1");

export const call = (module, name, ...args) => new Opcodes(`c${module}\n${name}\n${encode(args)}R`);

export const instance = (module, name, state) => new Opcodes(`c${module}\n${name}\n)\x81${encode(state)}b`);

export const namespace = (fields) => instance("argparse", "Namespace", fields);

/** A view of the one storage that `torchSave` writes. */
export function tensor(
  shape,
  { offset = 0, strides, type = "FloatStorage", key = "0", elements = STORAGE_ELEMENTS } = {},
) {
  const storage = new Opcodes(`${encode(["storage", new Opcodes(`ctorch\n${type}\n`), key, "cpu", elements])}Q`);
  const rowMajor = shape.map((_, axis) => shape.slice(axis + 1).reduce((product, size) => product * size, 1));
  return call("torch._utils", "_rebuild_tensor_v2", storage, offset, shape, strides ?? rowMajor, false, {});
}

/** Writes a checkpoint for a case that no real tool would produce on request. Element i of its storage is i. */
export function torchSave(value, members = {}) {
  const storage = Float32Array.from({ length: STORAGE_ELEMENTS }, (_, index) => index).buffer;
  const extras = Object.entries(members).map(([name, contents]) => [`archive/${name}`, contents]);
  const zip = zipOf({
    "archive/data.pkl": pickle(value),
    "archive/data/0": storage,
    ...Object.fromEntries(extras),
  });
  return saved("checkpoint.pt", zip);
}
