import { execFileSync } from "node:child_process";
import { mkdirSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { parquetWriteBuffer } from "hyparquet-writer";
import { listCorpus } from "../../dist/corpus/index.js";
import { openCorpus } from "../../dist/index.js";
import { collect } from "./collect.js";
import { scratch } from "./files.js";

/** A new folder of files, given as paths or as `[path, text]`. Listing never opens audio, so it may be empty. */
export function tree(...files) {
  const root = scratch();
  for (const [path, text = ""] of files.map((file) => [file].flat())) {
    mkdirSync(dirname(join(root, path)), { recursive: true });
    writeFileSync(join(root, path), text);
  }
  return root;
}

/** Goes through the public API, unless there is one of the two options that only `voicecraft` can give. */
export const list = (inputs, options) =>
  collect((options?.config || options?.downloadTo ? listCorpus : openCorpus)(inputs, options));

export const idsOf = async (inputs, options) => (await list(inputs, options)).map(({ id }) => id);

export async function inFolder(folder, work) {
  const before = process.cwd();
  process.chdir(folder);
  try {
    return await work();
  } finally {
    process.chdir(before);
  }
}

const optional = (name, rest) => ({ name, repetition_type: "OPTIONAL", ...rest });
const text = (name) => optional(name, { type: "BYTE_ARRAY", converted_type: "UTF8" });

function schemaOf(name, value) {
  if (typeof value === "string") return [text(name)];
  if (typeof value === "number") return [optional(name, { type: Number.isInteger(value) ? "INT32" : "DOUBLE" })];
  if (value instanceof Uint8Array) return [optional(name, { type: "BYTE_ARRAY" })];
  return [optional(name, { num_children: 2 }), optional("bytes", { type: "BYTE_ARRAY" }), text("path")];
}

/** A Parquet file of rows, typed by the first. An object is a file as `datasets` stores it: `{ bytes, path }`. */
export function parquetBytes(rows, options) {
  const names = Object.keys(rows[0]);
  const columnData = names.map((name) => ({ name, data: rows.map((row) => row[name]) }));
  const schema = [
    { name: "root", num_children: names.length },
    ...names.flatMap((name) => schemaOf(name, rows[0][name])),
  ];
  return Buffer.from(parquetWriteBuffer({ columnData, schema, statistics: true, ...options }));
}

/** Rows with these ids, whose audio is the id's own bytes. */
export const rowsOf = (...ids) => ids.map((id) => ({ id, audio: { bytes: Buffer.from(id), path: null } }));

/** Lists one file, in a folder of its own. */
export const listFile = (name, content, options) => list(join(tree([name, content]), name), options);

export const jsonl = (...rows) => rows.map((row) => `${JSON.stringify(row)}\n`).join("");

/** Written by the system's tar, with the members in the order given. */
export function tarOf(members, format = "gnu") {
  const names = members.map((member) => [member].flat()[0]);
  return execFileSync("tar", ["-c", `--format=${format}`, "-C", tree(...members), "-f", "-", ...names], {
    maxBuffer: 2 ** 28,
  });
}

/** Lists as a job does, and gives what it would tell the user beside the rows. */
export async function listAndHear(inputs, options) {
  const [warnings, leftOut] = [[], []];
  const listeners = { onWarning: (message) => warnings.push(message), onLeftOut: (name) => leftOut.push(name) };
  return { rows: await collect(listCorpus(inputs, { ...options, ...listeners })), warnings, leftOut };
}

/** The given properties of each row, or its error's message. */
export const pluck = (rows, ...names) => rows.map((row) => row.error?.message ?? names.map((name) => row[name]));
