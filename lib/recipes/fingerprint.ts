import { createHash, type Hash } from "node:crypto";
import { createReadStream } from "node:fs";
import { isJsonObject } from "../core/index.js";
import type { ModelSpec } from "../engine/spec.js";
import { byteSpan, type TensorRef } from "../io/tensor.js";

const BLOCK_BYTES = 1 << 20;

const known = new WeakMap<ModelSpec, string>();

/** SHA-256 over the tensors that run, so it depends neither on the file's name and container nor on unused layers. */
export async function hashWeights(spec: ModelSpec, signal?: AbortSignal): Promise<string> {
  // The hash is cached, because a job needs it twice and gigabytes take seconds.
  const hash = known.get(spec) ?? (await readAndHash(spec, signal));
  known.set(spec, hash);
  return hash;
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
