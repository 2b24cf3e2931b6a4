// `speechtok train` puts JSON into its files, where the original programs pass over it.

import { isJsonObject, type JsonObject, parseJson, productOf } from "../../core/index.js";
import { LIMITS } from "../../io/limits.js";
import { member } from "../../io/pickle/python.js";
import { damaged } from "../../io/problems.js";
import { ELEMENT_BYTES, type StoredTensor, type TensorRef } from "../../io/tensor.js";

/** A key of a checkpoint, an attribute of an estimator, or the first word after the array of a .npy. */
export const NOTES_KEY = "speechtok";

export function pickledNotes(path: string, root: unknown): JsonObject | undefined {
  const text = member(root, NOTES_KEY);
  return typeof text === "string" ? parseNotes(path, text) : undefined;
}

export async function trailingNotes(
  path: string,
  array: StoredTensor,
  ref: TensorRef,
): Promise<JsonObject | undefined> {
  const storage = await array.storage();
  const end = productOf(ref.shape) * ELEMENT_BYTES[ref.dtype];
  if (storage.size <= end || storage.size > end + LIMITS.jsonBytes) return undefined;
  const text = (await storage.read(end, storage.size - end, "its notes")).toString();
  return text.startsWith(NOTES_KEY) ? parseNotes(path, text.slice(NOTES_KEY.length)) : undefined;
}

function parseNotes(path: string, text: string): JsonObject {
  const notes = parseJson(text);
  if (isJsonObject(notes)) return notes;
  throw damaged(path, "the record of its training is not JSON");
}
