import { SpeechError } from "../core/index.js";
import { NPY_MAGIC, readNpy } from "../io/npy-reader.js";
import { withCodes } from "../io/problems.js";
import { ByteSource } from "../io/source.js";

/** A long utterance is converted in pieces, so that it is not held twice. */
const BLOCK_VALUES = 1 << 20;

interface FloatType {
  bytes: number;
  decode(buffer: ArrayBufferLike, byteOffset: number, count: number): ArrayLike<number>;
}

const FLOAT_TYPES = new Map<string, FloatType>([
  ["float16", { bytes: 2, decode: (...view) => widenHalves(new Uint16Array(...view)) }],
  ["float32", { bytes: 4, decode: (...view) => new Float32Array(...view) }],
  ["float64", { bytes: 8, decode: (...view) => new Float64Array(...view) }],
]);

/** A .npy of floats `[rows, width]`, read a few rows at a time. */
export class FrameFile {
  private constructor(
    readonly path: string,
    readonly rows: number,
    readonly width: number,
    private readonly type: FloatType,
    private readonly byColumn: boolean,
    private readonly data: ByteSource,
  ) {}

  /** @throws {@link SpeechError} `NO_INPUT` or `FEATURES_INVALID`. */
  static open(given: string | ByteSource): Promise<FrameFile> {
    return FrameFile.#open(given).catch(rethrowForFeatures);
  }

  static async #open(given: string | ByteSource): Promise<FrameFile> {
    const file = typeof given === "string" ? await ByteSource.ofFile(given) : given;
    const { path } = file;
    const refuse = (cause: string, cure = "Dump the shard again") =>
      new SpeechError("FEATURES_INVALID", `${path} ${cause}. ${cure}.`);
    if ((await file.head(NPY_MAGIC.length)).toString("latin1") !== NPY_MAGIC) throw refuse("is not a .npy file");
    const { dtype, shape, strides, storage } = await readNpy(file);
    const type = FLOAT_TYPES.get(dtype);
    if (!type) throw refuse(`holds ${dtype}`, "Features must be little-endian float16, float32 or float64");
    const [rows = 0, width = 0] = shape;
    if (shape.length !== 2 || width === 0) {
      throw refuse(`has the shape [${shape.join(", ")}]`, "Features must be [frames, width]");
    }
    const data = await storage();
    // Extra bytes at the end are ignored, as NumPy ignores them.
    const lack = rows * width * type.bytes - data.size;
    if (lack > 0) throw refuse(`is cut short: it lacks the last ${lack} bytes of its ${rows} frames`);
    return new FrameFile(path, rows, width, type, rows > 1 && strides[1] !== 1, data);
  }

  /** Where a row starts in the file, if the rows lie there as float32 and can be read in place. */
  byteOffsetOf(row: number): number | undefined {
    const inPlace = this.type.bytes === 4 && !this.byColumn && !this.data.memory;
    return inPlace ? this.data.start + 4 * row * this.width : undefined;
  }

  /** Returns `[count, width]` values in row-major order, whatever order the file has. */
  async read(start: number, count: number): Promise<Float32Array> {
    const { rows, width } = this;
    const frames = new Float32Array(count * width);
    if (this.byColumn) {
      for (let column = 0; column < width && count > 0; column++) {
        const values = await this.#values(column * rows + start, count);
        for (let row = 0; row < count; row++) frames[row * width + column] = values[row] as number;
      }
    } else {
      for (let done = 0; done < frames.length; done += BLOCK_VALUES) {
        frames.set(await this.#values(start * width + done, Math.min(BLOCK_VALUES, frames.length - done)), done);
      }
    }
    return frames;
  }

  async #values(first: number, count: number): Promise<ArrayLike<number>> {
    const { bytes, decode } = this.type;
    // Node aligns even a pooled buffer to 8 bytes.
    const block = await this.data.read(first * bytes, count * bytes, "its data").catch(rethrowForFeatures);
    return decode(block.buffer, block.byteOffset, count);
  }
}

const rethrowForFeatures = withCodes({
  absent: "NO_INPUT",
  invalid: "FEATURES_INVALID",
  unsupported: "FEATURES_INVALID",
});

let halfValues: Float32Array | undefined;

/** Converts float16 to float32 by a lookup table, since Node 20 has no Float16Array. */
function widenHalves(halves: Uint16Array): Float32Array {
  halfValues ??= Float32Array.from({ length: 1 << 16 }, (_, bits) => halfValue(bits));
  const values = new Float32Array(halves.length);
  for (let index = 0; index < halves.length; index++) values[index] = halfValues[halves[index] as number] as number;
  return values;
}

function halfValue(bits: number): number {
  const [sign, exponent, fraction] = [bits >> 15 ? -1 : 1, (bits >> 10) & 31, (bits & 1023) / 1024];
  if (exponent === 31) return fraction === 0 ? sign * Number.POSITIVE_INFINITY : Number.NaN;
  return sign * (exponent === 0 ? fraction * 2 ** -14 : (1 + fraction) * 2 ** (exponent - 15));
}
