import { arrayBlocks, arrayHeader, DTYPES, HEADER_BYTES } from "../io/npy-writer.js";
import { ZipWriter } from "../io/zip-writer.js";
import { type Format, frameCount } from "./format.js";
import type { Layout, Row } from "./sink.js";

/** What `numpy.savez(file, *arrays)` writes: one array per utterance, named by its position. */
export const npz: Format = {
  holds: ["tokens", "features"],
  positional: true,
  async open(file, layout) {
    const zip = new ZipWriter(file, (index) => `arr_${index}.npy`);
    const { itemBytes } = DTYPES[layout.kind];
    return {
      write: (row) => zip.add(HEADER_BYTES + (row.data?.length ?? 0) * itemBytes, member(row, layout)),
      finish: () => zip.finish(),
    };
  },
};

function* member(row: Row, layout: Layout): Generator<Uint8Array> {
  yield arrayHeader(layout.kind, shapeOf(frameCount(row, layout), layout));
  yield* arrayBlocks(row.data);
}

function shapeOf(frames: number, layout: Layout): number[] {
  if (layout.kind === "features") return [frames, layout.width];
  return layout.codebooks === 1 ? [frames] : [layout.codebooks, frames];
}
