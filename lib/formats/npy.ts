import { existsSync } from "node:fs";
import { parse } from "node:path";
import type { Codes } from "../engine/binding.js";
import { readLines } from "../io/lines.js";
import { NPY_MAGIC, readNpy } from "../io/npy-reader.js";
import { arrayBlocks, arrayHeader } from "../io/npy-writer.js";
import type { ByteSource } from "../io/source.js";
import { frameCount, frameSize } from "../tokens/layout.js";
import { invalidTokens, type TokenEntry } from "./entry.js";
import type { Format } from "./format.js";
import { withExtension } from "./names.js";

const INTEGER_ARRAYS = {
  "<i8": BigInt64Array,
  "<u8": BigUint64Array,
  "<i4": Int32Array,
  "<u4": Uint32Array,
  "<i2": Int16Array,
  "<u2": Uint16Array,
  "|u1": Uint8Array,
};

/** fairseq's features: the frames of all utterances stacked, and each utterance's count of them in FILE.len. */
export const npy: Format = {
  extension: ".npy",
  companion: ".len",
  holds: ["tokens", "features"],
  positional: true,
  recognises: (head) => head.startsWith(NPY_MAGIC),
  read: npyEntries,
  async write(file, layout, sidecar) {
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

async function* npyEntries(file: ByteSource): AsyncGenerator<TokenEntry> {
  const lengths = withExtension(file.path, ".len");
  if (existsSync(lengths)) yield* stackedFrames(file, lengths);
  else yield { id: parse(file.path).name, read: () => readArray(file) };
}

/** All the utterances' frames end to end, `[frames]` or `[frames, codebooks]`. */
async function* stackedFrames(file: ByteSource, lengths: string): AsyncGenerator<TokenEntry> {
  const { shape, strides, values } = await openIntegers(file);
  const [total = 0, codebooks = 1] = shape;
  if (shape.length > 2) throw invalidTokens(`${file.path} has an array of shape [${shape.join(", ")}]`);
  if (total > 1 && codebooks > 1 && strides[1] !== 1) throw invalidTokens(`${file.path} is in Fortran order`);
  let next = 0;
  for await (const { number, text } of readLines(lengths)) {
    if (text.trim() === "") continue;
    const [first, frames] = [next, Number(text)];
    next += frames;
    // A wrong length would shift the tokens of every later utterance.
    if (!/^\s*\d+\s*$/.test(text) || next > total)
      throw invalidTokens(`${lengths}, line ${number}, is not a number of frames that ${file.path} has left`);
    const read = async () =>
      gather(await values(first * codebooks, frames * codebooks), [codebooks, frames], [1, codebooks]);
    yield { id: String(number - 1), unnamed: true, read };
  }
}

/** The tokens of one utterance, as an array of their own. */
export async function readArray(file: ByteSource): Promise<Codes> {
  const { shape, strides, values } = await openIntegers(file);
  // Toolkits leave axes of size 1 in front, for the batch and the chunk.
  const [codebooks = 1, frames = 0] = [1, ...shape].slice(-2);
  if (shape.slice(0, -2).some((size) => size !== 1))
    throw invalidTokens(`${file.path} has an array of shape [${shape.join(", ")}]`);
  return gather(await values(0, codebooks * frames), [codebooks, frames], [0, ...strides].slice(-2));
}

async function openIntegers(file: ByteSource) {
  const { dtype, shape, strides, storage } = await readNpy(file);
  const [, Integers] = Object.entries(INTEGER_ARRAYS).find(([descr]) => dtype.includes(`"${descr}"`)) ?? [];
  if (!Integers) throw invalidTokens(`${file.path} holds ${dtype}, not integers`);
  const values = async (first: number, count: number) => {
    const size = Integers.BYTES_PER_ELEMENT;
    const bytes = await (await storage()).read(first * size, count * size, "its data");
    return new Integers(new Uint8Array(bytes).buffer);
  };
  return { shape, strides, values };
}

function gather(
  values: ArrayLike<number | bigint>,
  shape: [number, number],
  [rowStride = 0, frameStride = 1]: number[],
): Codes {
  const at = (index: number) => Math.floor(index / shape[1]) * rowStride + (index % shape[1]) * frameStride;
  return { tokens: Float64Array.from({ length: values.length }, (_, index) => Number(values[at(index)])), shape };
}
