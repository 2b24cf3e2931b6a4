import { SpeechError, usageError } from "../../core/index.js";
import type { Layer } from "../../engine/spec.js";

/** Checks the layer against a model of `total` blocks, and tells how many of them run for it. */
export function chooseLayer(path: string, layer: Layer | undefined, total: number): { layer: Layer; blocks: number } {
  const cure = `Give --layer from 1 to ${total}, or final.`;
  if (layer === undefined) throw usageError(`${path} has ${total} layers and none was chosen. ${cure}`);
  if (layer === "final") return { layer, blocks: total };
  if (layer < 1 || layer > total) {
    const problem = `${path} has no layer ${layer}: it has ${total}, counted from 1.`;
    throw new SpeechError("LAYER_OUT_OF_RANGE", `${problem} ${cure}`);
  }
  return { layer, blocks: layer };
}
