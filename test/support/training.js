import { writeFileSync } from "node:fs";
import { arrayHeader } from "../../dist/io/npy-writer.js";
import { WHOLE } from "./golden.js";

export const ENCODER = { encoder: WHOLE.options.encoder, layer: WHOLE.options.layer };

/** Returns the path of the .npy. */
export function writeDump(stem, frames, width, lengths = [frames.length / width]) {
  const header = arrayHeader("features", [frames.length / width, width]);
  writeFileSync(`${stem}.npy`, Buffer.concat([header, new Uint8Array(frames.buffer)]));
  writeFileSync(`${stem}.len`, `${lengths.join("\n")}\n`);
  return `${stem}.npy`;
}
