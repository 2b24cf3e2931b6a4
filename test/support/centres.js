import { readFileSync } from "node:fs";
import { readQuantizer } from "./checkpoints.js";

/** The float32 centres of a k-means file, flat. */
export async function centresIn(path) {
  const { byteOffset, shape } = (await readQuantizer(path)).tensors["codebook.0"];
  return new Float32Array(
    new Uint8Array(readFileSync(path).subarray(byteOffset, byteOffset + 4 * shape[0] * shape[1])).buffer,
  );
}

/** The code of each frame, by a plain search in float64. Centres and frames are flat, in rows of `width`. */
export function nearestCentres(centres, frames, width) {
  return Array.from({ length: frames.length / width }, (_, frame) => {
    const distances = Array.from({ length: centres.length / width }, (_, code) => {
      let sum = 0;
      for (let at = 0; at < width; at++) sum += (frames[frame * width + at] - centres[code * width + at]) ** 2;
      return sum;
    });
    return distances.indexOf(Math.min(...distances));
  });
}
