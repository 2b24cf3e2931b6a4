import { KeyIndex } from "./key-index.js";
import { ScratchFile } from "./scratch-file.js";

/** Values are gathered in memory up to this size, and then moved to a temporary file. */
const MOST_HELD_BYTES = 16 << 20;

/** Maps strings to strings in a few dozen bytes of memory each, however long they are. */
export class StringMap {
  /** The number of different keys. */
  size = 0;
  readonly #index = new KeyIndex();
  readonly #values = new Spool();

  has(key: string): boolean {
    return this.size > 0 && this.#index.get(key) !== undefined;
  }

  get(key: string): string | undefined {
    const index = this.size > 0 ? this.#index.get(key) : undefined;
    return index === undefined ? undefined : this.#values.at(index);
  }

  set(key: string, value: string): void {
    if (!this.has(key)) this.size++;
    this.#index.set(key, this.#values.push(value));
  }

  /** Call this now and then while filling the map: it is what moves the values out of memory. */
  settle(): Promise<void> {
    return this.#values.settle();
  }

  /** Frees the temporary file now. Otherwise it stays until garbage collection. */
  close(): void {
    this.#values.close();
  }
}

/** A list of strings that only grows. */
class Spool {
  length = 0;
  #starts = new Float64Array(1024);
  #held = Buffer.alloc(0);
  #file?: ScratchFile;

  /** Returns the string's index. */
  push(text: string): number {
    const start = this.#starts[this.length] ?? 0;
    const at = start - (this.#file?.size ?? 0);
    const room = at + 3 * text.length;
    if (room > this.#held.length) this.#held = Buffer.concat([this.#held], Math.ceil(1.5 * room));
    if (this.length + 1 === this.#starts.length) {
      const starts = new Float64Array(2 * this.#starts.length);
      starts.set(this.#starts);
      this.#starts = starts;
    }
    this.#starts[this.length + 1] = start + this.#held.write(text, at);
    return this.length++;
  }

  at(index: number): string {
    const start = this.#starts[index] ?? 0;
    const end = this.#starts[index + 1] ?? 0;
    const moved = this.#file?.size ?? 0;
    if (start >= moved) return this.#held.toString("utf8", start - moved, end - moved);
    const bytes = Buffer.allocUnsafe(end - start);
    this.#file?.readInto(bytes, start);
    return bytes.toString();
  }

  /** Moves the strings in memory to the disk once they reach `MOST_HELD_BYTES`. */
  async settle(): Promise<void> {
    const held = (this.#starts[this.length] ?? 0) - (this.#file?.size ?? 0);
    if (held < MOST_HELD_BYTES) return;
    this.#file ??= new ScratchFile();
    await this.#file.append(this.#held.subarray(0, held));
  }

  close(): void {
    this.#file?.close();
  }
}
