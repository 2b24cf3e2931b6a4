import { resolve } from "node:path";
import { productOf } from "../core/index.js";
import type { ModelSpec } from "../engine/spec.js";
import { openContainer } from "../io/container.js";
import { invalid } from "../io/problems.js";
import { bareWeights } from "./common/huggingface-folder.js";
import { asModelError } from "./common/refusals.js";
import { Selection } from "./common/selection.js";

const CURE = "Statistics are a .pt or an .npz with `mean` and either `var` or `std`, one value for each dimension";

/** Describes the statistics that standardise an encoder's frames. */
export function readStats(path: string): Promise<ModelSpec> {
  return statsSpec(resolve(path)).catch(asModelError);
}

async function statsSpec(path: string): Promise<ModelSpec> {
  const container = await openContainer(path);
  const weights =
    container.kind === "npz" ? await container.read(["mean", "var", "std"]) : bareWeights(path, container);
  const selection = new Selection(path, weights, (cause) => invalid(path, cause, CURE));
  const shape = weights.get("mean")?.shape ?? [];
  selection.take("mean", "mean", shape);
  // Axes of size 1, as a mean with keepdims leaves them, do no harm.
  if (!shape.includes(productOf(shape))) throw selection.disagreement(`has a mean of shape [${shape.join(", ")}]`);
  const spread = weights.has("std") ? "std" : "var";
  selection.take(spread, spread, shape);
  const tensors = await selection.locate();
  return { family: "stats", settings: {}, tensors, path, width: productOf(shape), warnings: [] };
}
