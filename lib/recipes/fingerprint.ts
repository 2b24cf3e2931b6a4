import { createHash, type Hash } from "node:crypto";
import { createReadStream } from "node:fs";
import { stat } from "node:fs/promises";
import { resolve } from "node:path";
import { cachePath, isJsonObject } from "../core/index.js";
import type { ModelSpec } from "../engine/spec.js";
import { readNote, writeNote } from "../io/cache-note.js";
import { byteSpan, type TensorRef } from "../io/tensor.js";

const BLOCK_BYTES = 1 << 20;
/** Smaller files are hashed too quickly to be worth a note in the cache. */
const LEAST_NOTED_BYTES = 16 << 20;
/** A disk's clock may tick this slowly, so a file that is newer could change again and keep its times. */
const SETTLED_MS = 2000;

const known = new WeakMap<ModelSpec, Promise<string>>();

/** SHA-256 over the tensors that run, so it depends neither on the file's name and container nor on unused layers. */
export function hashWeights(spec: ModelSpec, signal?: AbortSignal): Promise<string> {
  const hash = known.get(spec) ?? recallOrHash(spec, signal);
  known.set(spec, hash);
  return hash;
}

/** Gigabytes take seconds, so the cache notes each hash for as long as the files stay as they are. */
async function recallOrHash(spec: ModelSpec, signal: AbortSignal | undefined): Promise<string> {
  const note = await noteOf(spec);
  const noted = note && (await readNote(note));
  if (note && typeof noted === "string") return noted;
  const hash = await readAndHash(spec, signal);
  if (note && note === (await noteOf(spec))) await writeNote(note, hash);
  return hash;
}

/** Where the hash is noted, if it can be. The name holds each file's time of change, which no program can set back. */
async function noteOf({ isProgram, graph, path, tensors, parts }: ModelSpec): Promise<string | undefined> {
  const sources = new Set([...(isProgram ? [path] : []), ...Object.values(tensors).map(({ source }) => source)]);
  const files: unknown[] = [];
  let bytes = 0;
  for (const source of sources) {
    if (typeof source !== "string") return undefined;
    const found = await stat(source).catch(() => undefined);
    if (!found || Date.now() - found.ctimeMs < SETTLED_MS) return undefined;
    files.push([resolve(source), found.ino, found.size, found.mtimeMs, found.ctimeMs]);
    bytes += found.size;
  }
  return parts || bytes < LEAST_NOTED_BYTES ? undefined : cachePath("hashes", hashJson({ files, graph, tensors }));
}

async function readAndHash(
  { isProgram, graph, path, tensors, parts = [] }: ModelSpec,
  signal: AbortSignal | undefined,
): Promise<string> {
  const hash = createHash("sha256");
  for (const part of parts) hash.update(hashJson([part.family, part.settings, await hashWeights(part, signal)]));
  if (graph) hash.update(graph);
  if (isProgram) {
    for await (const block of createReadStream(path, { highWaterMark: BLOCK_BYTES, signal })) hash.update(block);
  }
  for (const [name, tensor] of sortedEntries(tensors)) {
    // The stride of an axis of size 1 means nothing, and containers differ in it.
    const strides = tensor.strides.map((stride, axis) => (tensor.shape[axis] === 1 ? 0 : stride));
    hash.update(JSON.stringify([name, tensor.dtype, tensor.shape, strides]));
    await addElements(hash, tensor, signal);
  }
  return hash.digest("hex");
}

/** SHA-256 of a JSON value, whatever the order of its keys. */
export function hashJson(value: unknown): string {
  const sortKeys = (_key: string, item: unknown) =>
    isJsonObject(item) ? Object.fromEntries(sortedEntries(item)) : item;
  return createHash("sha256").update(JSON.stringify(value, sortKeys)).digest("hex");
}

async function addElements(hash: Hash, tensor: TensorRef, signal: AbortSignal | undefined): Promise<void> {
  const { source, byteOffset: start } = tensor;
  const end = start + byteSpan(tensor);
  if (typeof source !== "string") hash.update(source.subarray(start, end));
  else if (end > start) {
    const blocks = createReadStream(source, { start, end: end - 1, highWaterMark: BLOCK_BYTES, signal });
    for await (const block of blocks) hash.update(block);
  }
}

function sortedEntries<Value>(record: Record<string, Value> | object): [string, Value][] {
  return Object.entries(record).sort(([a], [b]) => (a < b ? -1 : 1));
}
