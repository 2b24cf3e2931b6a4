import type { Format } from "./format.js";
import { jsonl } from "./jsonl.js";
import { km } from "./km.js";
import { npy } from "./npy.js";
import { npz } from "./npz.js";

/** By extension. */
export const FORMATS: ReadonlyMap<string, Format> = new Map([
  [".jsonl", jsonl],
  [".km", km],
  [".npz", npz],
  [".npy", npy],
]);
