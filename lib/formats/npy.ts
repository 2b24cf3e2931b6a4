import { arrayBlocks, arrayHeader } from "../io/npy-writer.js";
import { type Format, frameCount, frameSize } from "./format.js";
import { withExtension } from "./names.js";

/** fairseq's features: the frames of all utterances stacked, and each utterance's count of them in FILE.len. */
export const npy: Format = {
  holds: ["tokens", "features"],
  positional: true,
  async open(file, layout, sidecar) {
    const lengths = await sidecar(withExtension(file.path, ".len"));
    const flat = layout.kind === "tokens" && layout.codebooks === 1;
    let total = 0;
    const header = () => arrayHeader(layout.kind, flat ? [total] : [total, frameSize(layout)]);
    await file.append(header());
    return {
      async write(row) {
        const frames = frameCount(row, layout);
        const data = row.data instanceof Int32Array && !flat ? byFrame(row.data, frames) : row.data;
        for (const block of arrayBlocks(data)) await file.append(block);
        await lengths.append(`${frames}\n`);
        total += frames;
      },
      finish: () => file.overwrite(0, header()),
    };
  },
};

/** Turns `[codebooks, frames]` into `[frames, codebooks]`. */
function byFrame(tokens: Int32Array, frames: number): Int32Array {
  const codebooks = tokens.length / frames;
  const turned = new Int32Array(tokens.length);
  tokens.forEach((token, index) => {
    turned[(index % frames) * codebooks + Math.floor(index / frames)] = token;
  });
  return turned;
}
