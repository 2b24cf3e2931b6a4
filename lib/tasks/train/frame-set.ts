import { SpeechError } from "../../core/index.js";
import type { FrameFile } from "../../corpus/frame-file.js";
import { ScratchFile } from "../../corpus/scratch-file.js";
import type { TrainerOptions } from "../../engine/binding.js";
import { ByteSource } from "../../io/source.js";

const COPY_ROWS = 2048;

/** The training frames, kept as byte ranges of files. Frames not stored as float32 are copied to a scratch file. */
export class FrameSet {
  /** The number of frames in each utterance. */
  readonly lengths: number[] = [];
  readonly #files = new Map<string, number>();
  readonly #stretches: [file: number, byteOffset: number, rows: number][] = [];
  #first?: { path: string; width: number };
  #scratch?: ScratchFile;

  get width(): number {
    return this.#first?.width ?? 0;
  }

  get native(): TrainerOptions["frames"] {
    return { files: [...this.#files.keys()], stretches: this.#stretches.flat(), width: this.width };
  }

  async add(file: FrameFile, start: number, rows: number): Promise<void> {
    this.#begin(file.path, file.width, rows);
    const byteOffset = file.byteOffsetOf(start);
    if (byteOffset !== undefined) return this.#place(file.path, byteOffset, rows);
    for (let done = 0; done < rows; done += COPY_ROWS) {
      await this.#copy(file.path, await file.read(start + done, Math.min(COPY_ROWS, rows - done)));
    }
  }

  /** @param path - Where the frames came from, for messages. */
  async addCopy(path: string, frames: Float32Array, width: number): Promise<void> {
    this.#begin(path, width, frames.length / width);
    await this.#copy(path, frames);
  }

  /** Copies some columns of all the frames to a set of their own, which the caller closes. */
  async columns(first: number, width: number): Promise<FrameSet> {
    const part = new FrameSet();
    try {
      const paths = [...this.#files.keys()];
      const rowBytes = 4 * this.width;
      for (const [file, byteOffset, rows] of this.#stretches) {
        const source = await ByteSource.ofFile(paths[file] as string);
        part.#first ??= { path: source.path, width };
        for (let done = 0; done < rows; done += COPY_ROWS) {
          const count = Math.min(COPY_ROWS, rows - done);
          const whole = await source.read(byteOffset + done * rowBytes, count * rowBytes, "the features");
          const frames = new Float32Array(count * width);
          const bytes = Buffer.from(frames.buffer);
          for (let row = 0; row < count; row++) {
            const start = row * rowBytes + 4 * first;
            whole.copy(bytes, 4 * row * width, start, start + 4 * width);
          }
          await part.#copy(source.path, frames);
        }
      }
    } catch (error) {
      part.close();
      throw error;
    }
    for (const length of this.lengths) part.lengths.push(length);
    return part;
  }

  close(): void {
    this.#scratch?.close();
  }

  #begin(path: string, width: number, rows: number): void {
    this.#first ??= { path, width };
    if (width !== this.width) {
      const problem = `${path} has frames of width ${width}, but ${this.#first.path} of ${this.width}.`;
      throw new SpeechError("FEATURES_INVALID", `${problem} Dump them all with the same encoder.`);
    }
    if (rows > 0) this.lengths.push(rows);
  }

  async #copy(path: string, frames: Float32Array): Promise<void> {
    // The trainer checks this too, but its message would name the scratch file instead of the user's.
    if (!Number.isFinite(frames.reduce((sum, value) => sum + value, 0))) {
      const problem = `${path} holds NaN or infinite values.`;
      throw new SpeechError("FEATURES_INVALID", `${problem} Dump the features again, in fp32.`);
    }
    this.#scratch ??= new ScratchFile();
    const byteOffset = await this.#scratch.append(new Uint8Array(frames.buffer, frames.byteOffset, frames.byteLength));
    this.#place(this.#scratch.path, byteOffset, frames.length / this.width);
  }

  #place(path: string, byteOffset: number, rows: number): void {
    if (rows === 0) return;
    const file = this.#files.get(path) ?? this.#files.size;
    this.#files.set(path, file);
    const last = this.#stretches.at(-1);
    if (last?.[0] === file && last[1] + 4 * this.width * last[2] === byteOffset) last[2] += rows;
    else this.#stretches.push([file, byteOffset, rows]);
  }
}
