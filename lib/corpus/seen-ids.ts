import { deflateRawSync, inflateRawSync } from "node:zlib";
import { KeyIndex } from "./key-index.js";

const PATHS_PER_BLOCK = 256;

/** Remembers where each id first appeared, in a few dozen bytes. */
export class SeenIds {
  readonly #index = new KeyIndex();
  readonly #paths = new PackedStrings();

  /** Records `id` as that of `path`. If it is taken already, returns the path that has it. */
  claim(id: string, path: string): string | undefined {
    const owner = this.#index.get(id);
    if (owner !== undefined) return this.#paths.at(owner);
    this.#index.set(id, this.#paths.length);
    this.#paths.push(path);
    return undefined;
  }
}

/** A list of strings, compressed in blocks. Neighbouring paths differ little, so each costs only a few bytes. */
class PackedStrings {
  readonly #blocks: Uint8Array[] = [];
  #latest: string[] = [];

  get length(): number {
    return this.#blocks.length * PATHS_PER_BLOCK + this.#latest.length;
  }

  push(text: string): void {
    this.#latest.push(text);
    if (this.#latest.length < PATHS_PER_BLOCK) return;
    // Copied, because zlib returns a view of a far larger buffer.
    this.#blocks.push(new Uint8Array(deflateRawSync(JSON.stringify(this.#latest), { level: 1 })));
    this.#latest = [];
  }

  at(index: number): string | undefined {
    const block = this.#blocks[Math.floor(index / PATHS_PER_BLOCK)];
    const texts: string[] = block ? JSON.parse(inflateRawSync(block).toString()) : this.#latest;
    return texts[index % PATHS_PER_BLOCK];
  }
}
