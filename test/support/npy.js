// Reads and writes NumPy's files for the tests. It shares no code with lib/, so that it can judge lib/.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { buffer } from "node:stream/consumers";
import { promisify } from "node:util";
import { crc32 } from "node:zlib";
import yauzl from "yauzl";
import { fixtures, goldenCodec } from "./files.js";

const DECODERS = {
  "<i8": (bytes) => Array.from(new BigInt64Array(bytes), Number),
  "<i4": (bytes) => Array.from(new Int32Array(bytes)),
  "<f4": (bytes) => new Float32Array(bytes),
  "<f8": (bytes) => new Float64Array(bytes),
};

/** Only a file of expected results may be in Fortran's order. What speechtok writes never is. */
function parseNpy(bytes, { isExpected = false } = {}) {
  assert.equal(bytes.toString("latin1", 0, 6), "\x93NUMPY");
  const lengthBytes = bytes[6] === 1 ? 2 : 4;
  const start = 8 + lengthBytes + bytes.readUIntLE(8, lengthBytes);
  const header = bytes.toString("latin1", 8 + lengthBytes, start);
  if (!isExpected) assert.match(header, /'fortran_order': False/);
  const dtype = /'descr': '(.*?)'/.exec(header)[1];
  const shape = (/'shape': \((.*?)\)/.exec(header)[1].match(/\d+/g) ?? []).map(Number);
  const data = DECODERS[dtype](new Uint8Array(bytes.subarray(start)).buffer);
  const count = shape.reduce((product, size) => product * size, 1);
  assert.equal(data.length, count, "the data must fill the shape");
  if (header.includes("'fortran_order': False")) return { dtype, shape, data };
  assert.equal(shape.length, 2);
  return { dtype, shape, data: data.map((_, at) => data[(at % shape[1]) * shape[0] + Math.floor(at / shape[1])]) };
}

/** `{ dtype, shape, data }`. `dtype` is like "<i8"; `data` is flat, with integers as a plain array. */
export function readNpy(path) {
  return parseNpy(readFileSync(path));
}

/** The arrays of an .npz in order, each as from `readNpy` and with its `name`, such as "arr_0". */
export async function readNpz(path) {
  const zip = await promisify(yauzl.fromBuffer)(readFileSync(path), { lazyEntries: false });
  const entries = [];
  await new Promise((resolve, reject) => {
    zip.on("entry", (entry) => entries.push(entry));
    zip.on("end", resolve).on("error", reject);
  });
  const openMember = promisify(zip.openReadStream.bind(zip));
  const isExpected = [goldenCodec(), fixtures()].some((folder) => path.startsWith(folder));
  const arrays = [];
  for (const entry of entries) {
    const bytes = await buffer(await openMember(entry));
    assert.equal(crc32(bytes), entry.crc32, `checksum of ${entry.fileName}`);
    arrays.push({ name: entry.fileName.replace(/\.npy$/, ""), ...parseNpy(bytes, { isExpected }) });
  }
  return arrays;
}

/** An .npy file of a typed array, whose bytes are taken as they lie. */
export function npyBytes(values, shape, { version = 1, descr = "<f4", fortran = false } = {}) {
  const order = fortran ? "True" : "False";
  const header = `{'descr': '${descr}', 'fortran_order': ${order}, 'shape': (${shape.join(", ")},), }\n`;
  const length = (version === 1 ? Uint16Array : Uint32Array).of(header.length);
  return Buffer.concat([
    Buffer.from("\x93NUMPY", "latin1"),
    Uint8Array.of(version, 0),
    Buffer.from(length.buffer),
    Buffer.from(header),
    Buffer.from(values.buffer, values.byteOffset, values.byteLength),
  ]);
}
