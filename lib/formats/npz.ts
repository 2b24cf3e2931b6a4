import { arrayBlocks, arrayHeader, DTYPES, HEADER_BYTES } from "../io/npy-writer.js";
import type { ByteSource } from "../io/source.js";
import { ZipArchive } from "../io/zip-reader.js";
import { ZipWriter } from "../io/zip-writer.js";
import { frameCount, type Layout } from "../tokens/layout.js";
import type { TokenEntry } from "./entry.js";
import type { Format } from "./format.js";
import { readArray } from "./npy.js";
import type { Row } from "./sink.js";

/** What `numpy.savez(file, *arrays)` writes: one array per utterance, named by its position. */
export const npz: Format = {
  extension: ".npz",
  holds: ["tokens", "features"],
  positional: true,
  recognises: (head) => head.startsWith("PK"),
  read: npzEntries,
  async write(file, layout) {
    const zip = new ZipWriter(file, (index) => `arr_${index}.npy`);
    return {
      write: (row) => zip.add(arrayBytes(row, layout), arrayOf(row, layout)),
      finish: () => zip.finish(),
    };
  },
};

/** The size of what `arrayOf` gives. */
export function arrayBytes({ data }: Row, { kind }: Layout): number {
  return HEADER_BYTES + (data?.length ?? 0) * DTYPES[kind].itemBytes;
}

/** The content of a .npy that holds this row alone. */
export function* arrayOf(row: Row, layout: Layout): Generator<Uint8Array> {
  yield arrayHeader(layout.kind, shapeOf(frameCount(row, layout), layout));
  yield* arrayBlocks(row.data);
}

function shapeOf(frames: number, layout: Layout): number[] {
  if (layout.kind === "features") return [frames, layout.width];
  return layout.codebooks === 1 ? [frames] : [layout.codebooks, frames];
}

async function* npzEntries(file: ByteSource): AsyncGenerator<TokenEntry> {
  const zip = await ZipArchive.read(file);
  for (const member of zip.members.keys()) {
    const id = member.replace(/\.npy$/, "");
    yield { id, unnamed: /^arr_\d+$/.test(id), read: async () => readArray(await zip.openOnce(member)) };
  }
}
