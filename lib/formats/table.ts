import type { Format } from "./format.js";
import { jsonl } from "./jsonl.js";
import { km } from "./km.js";
import { megatron } from "./megatron.js";
import { npy } from "./npy.js";
import { npz } from "./npz.js";
import { parquet } from "./parquet.js";

/** By extension. */
export const FORMATS: ReadonlyMap<string, Format> = new Map([
  [".jsonl", jsonl],
  [".km", km],
  [".npz", npz],
  [".npy", npy],
  [".parquet", parquet],
  [".bin", megatron],
]);
