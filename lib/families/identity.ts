import type { EncoderSpec } from "../engine/spec.js";

/**
 * Stands in the encoder's place in an engine whose inputs are features already.
 * @param path - Where the features come from, for messages.
 */
export function identityEncoder(width: number, path = "the input"): EncoderSpec {
  return { family: "identity", settings: { width }, tensors: {}, path, warnings: [], layer: "final" };
}
