import { readFileSync, writeFileSync } from "node:fs";
import { readQuantizer } from "../../dist/checkpoints/index.js";
import { arrayHeader } from "../../dist/output/numpy.js";
import { WHOLE } from "../support/golden.js";

export const ENCODER = { encoder: WHOLE.options.encoder, layer: WHOLE.options.layer };

export async function centresIn(path) {
  const { byteOffset, shape } = (await readQuantizer(path)).tensors["codebook.0"];
  return new Float32Array(
    new Uint8Array(readFileSync(path).subarray(byteOffset, byteOffset + 4 * shape[0] * shape[1])).buffer,
  );
}

/** Returns the path of the .npy. */
export function writeDump(stem, frames, width, lengths = [frames.length / width]) {
  const header = arrayHeader("features", [frames.length / width, width]);
  writeFileSync(`${stem}.npy`, Buffer.concat([header, new Uint8Array(frames.buffer)]));
  writeFileSync(`${stem}.len`, `${lengths.join("\n")}\n`);
  return `${stem}.npy`;
}
