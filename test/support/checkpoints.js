import assert from "node:assert/strict";
import { createHash } from "node:crypto";
import { cpSync, readFileSync, writeFileSync } from "node:fs";
import { open } from "node:fs/promises";
import { join } from "node:path";
import { crc32, deflateRawSync } from "node:zlib";
import { SpeechError } from "../../dist/core/errors.js";
import { readModel } from "../../dist/families/read.js";
import { openContainer } from "../../dist/io/container.js";
import { ByteSource } from "../../dist/io/source.js";
import { locate } from "../../dist/io/tensor.js";
import { stateDict } from "../../dist/io/torch/tensors.js";
import { ZipArchive } from "../../dist/io/zip-reader.js";
import { fixtures, scratch } from "./files.js";

export const readEncoder = (path, layer) => readModel("encoder", path, { layer });
export const readQuantizer = (path, config) => readModel("quantizer", path, { config });
export const readCodec = (path, codebooks) => readModel("codec", path, { codebooks });

export const fixture = (...parts) => fixtures("checkpoints", ...parts);

export const expected = JSON.parse(readFileSync(fixture("expected.json"), "utf8"));

/** A scratch copy of a folder, with fields of its JSON files replaced: `{ "config.json": { hidden_size: 9 } }`. */
export function copyFolder(source, edits = {}) {
  const folder = join(scratch(), "model");
  cpSync(source, folder, { recursive: true });
  for (const [name, fields] of Object.entries(edits)) {
    const path = join(folder, name);
    writeFileSync(path, JSON.stringify({ ...JSON.parse(readFileSync(path, "utf8")), ...fields }));
  }
  return folder;
}

/** Expects a SpeechError of this code, or a FileError of this fault, whose message has every part: text or a pattern. */
export function refuses(promise, code, ...parts) {
  return assert.rejects(promise, (error) => {
    assert.ok(error instanceof SpeechError, error);
    assert.equal(error.fault ?? error.code, code, error.message);
    for (const part of parts) {
      assert.ok(typeof part === "string" ? error.message.includes(part) : part.test(error.message), error.message);
    }
    return true;
  });
}

function readHalf(bytes, at) {
  const bits = bytes.readUInt16LE(at);
  const [exponent, fraction] = [(bits >> 10) & 31, (bits & 1023) / 1024];
  return (bits >> 15 ? -1 : 1) * (exponent ? (1 + fraction) * 2 ** (exponent - 15) : fraction * 2 ** -14);
}

const ELEMENTS = {
  float64: [8, (bytes, at) => bytes.readDoubleLE(at)],
  float32: [4, (bytes, at) => bytes.readFloatLE(at)],
  float16: [2, readHalf],
  bfloat16: [2, (bytes, at) => Buffer.from([0, 0, bytes[at], bytes[at + 1]]).readFloatLE()],
};

/** Follows a TensorRef as the engine does, and gives its values in row-major order. */
export async function valuesOf({ source, byteOffset, dtype, shape, strides }) {
  const [size, read] = ELEMENTS[dtype];
  let offsets = [0];
  for (const [axis, length] of shape.entries()) {
    offsets = offsets.flatMap((base) => Array.from({ length }, (_, index) => base + index * strides[axis] * size));
  }
  const span = offsets.at(-1) + size;
  const bytes =
    typeof source === "string" ? await readAt(source, byteOffset, span) : Buffer.from(source).subarray(byteOffset);
  return Float32Array.from(offsets, (at) => read(bytes, at));
}

async function readAt(path, position, length) {
  const file = await open(path);
  const { buffer: bytes, bytesRead } = await file.read(Buffer.alloc(length), 0, length, position);
  await file.close();
  return bytes.subarray(0, bytesRead);
}

/** The float tensors of a state dict or a safetensors file, as a Map from each key to `{ shape, values }`. */
export async function tensorsOf(path, { under } = {}) {
  const { root, weights = stateDict(path, under ? root.get(under) : root) } = await openContainer(path);
  const tensors = new Map();
  for (const [key, tensor] of weights) {
    tensors.set(key, { shape: tensor.shape, values: await valuesOf(await locate(path, key, tensor)) });
  }
  return tensors;
}

/** A new folder with these tensors in `model.safetensors`, and these fields in `config.json`. */
export function folderOf(tensors, config) {
  const [header, blocks] = [{}, []];
  let offset = 0;
  for (const [key, { shape, values }] of tensors) {
    header[key] = { dtype: "F32", shape, data_offsets: [offset, offset + values.byteLength] };
    blocks.push(Buffer.from(values.buffer));
    offset += values.byteLength;
  }
  const [folder, text] = [scratch(), Buffer.from(JSON.stringify(header))];
  const length = Buffer.from(BigUint64Array.of(BigInt(text.length)).buffer);
  writeFileSync(join(folder, "model.safetensors"), Buffer.concat([length, text, ...blocks]));
  if (config) writeFileSync(join(folder, "config.json"), JSON.stringify(config));
  return folder;
}

export const configOf = (folder) => JSON.parse(readFileSync(join(folder, "config.json"), "utf8"));

/** As make_fixtures.py computes it. */
export async function digest(ref) {
  const hash = createHash("sha256").update(await valuesOf(ref));
  return `${ref.shape.join("x")}:${hash.digest("hex").slice(0, 12)}`;
}

export async function digests(tensors) {
  return Object.fromEntries(
    await Promise.all(Object.entries(tensors).map(async ([name, ref]) => [name, await digest(ref)])),
  );
}

/** The bytes of each member of a zip, by name. */
export async function membersOf(path) {
  const zip = await ZipArchive.read(await ByteSource.ofFile(path));
  const members = {};
  for (const name of zip.members.keys()) members[name] = await (await zip.open(name)).head(2 ** 30);
  return members;
}

const uint16 = (...values) => Buffer.from(Uint16Array.from(values).buffer);
const uint32 = (...values) => Buffer.from(Uint32Array.from(values).buffer);

/** The plainest zip of these members, by name. */
export function zipOf(members, { compress = false } = {}) {
  const [body, directory] = [[], []];
  let offset = 0;
  for (const [name, contents] of Object.entries(members)) {
    const bytes = Buffer.from(contents);
    const packed = compress ? deflateRawSync(bytes) : bytes;
    const sizes = uint32(crc32(bytes), packed.length, bytes.length);
    const fields = Buffer.concat([uint16(20, 0, compress ? 8 : 0, 0, 0), sizes, uint16(name.length, 0)]);
    directory.push(uint32(0x02014b50), uint16(20), fields, uint16(0, 0, 0), uint32(0, offset), Buffer.from(name));
    body.push(uint32(0x04034b50), fields, Buffer.from(name), packed);
    offset += 4 + fields.length + Buffer.byteLength(name) + packed.length;
  }
  const count = Object.keys(members).length;
  const place = uint32(Buffer.concat(directory).length, offset);
  return Buffer.concat([...body, ...directory, uint32(0x06054b50), uint16(0, 0, count, count), place, uint16(0)]);
}
