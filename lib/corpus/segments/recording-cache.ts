import { isBadInput, type Samples, SpeechError, throwIfAborted } from "../../core/index.js";
import { KeyIndex } from "../key-index.js";
import { ScratchFile } from "../scratch-file.js";
import type { Recording } from "./recording.js";

/** Beside the recording that is in use. */
const MOST_HELD_BYTES = 64 << 20;
const MOST_SPILLED_BYTES = 64 * 2 ** 30;
/** What is counted for an error, so that those of a million missing files don't pile up. */
const ERROR_BYTES = 16 << 10;
const SAMPLE_BYTES = Float32Array.BYTES_PER_ELEMENT;

/** Lists the corpus once more, and gives the recording and the position of each segment. */
export type Survey = () => AsyncIterable<[Recording, number]>;

type Range = (length: number, sampleRate: number) => [first: number, end: number];

/**
 * Has each recording decoded once for all its segments. The latest recordings stay in memory. An older one moves to a
 * temporary file if a later segment needs it, which a survey tells when memory first runs short.
 */
export class RecordingCache {
  readonly #survey?: Survey;
  /** Least recently used first. */
  readonly #held = new Map<unknown, Samples | SpeechError>();
  readonly #spilled = new Map<unknown, { offset: number; length: number; sampleRate: number }>();
  #heldBytes = 0;
  #file?: ScratchFile;
  /** The last position that needs the file. */
  #spilledUntil = -1;
  #lastUses?: KeyIndex;
  #queue: Promise<unknown> = Promise.resolve();

  /** Without a survey, any recording may be needed again. */
  constructor(survey?: Survey) {
    this.#survey = survey;
  }

  /** Gives a copy, since a view would keep its whole recording alive. */
  read(recording: Recording, position: number, range: Range, signal?: AbortSignal): Promise<Samples> {
    const reading = this.#queue.then(async () => {
      const spilled = this.#spilled.get(recording.key);
      if (spilled) {
        const [first, end] = range(spilled.length, spilled.sampleRate);
        const samples = new Float32Array(end - first);
        this.#file?.readInto(bytesOf(samples), spilled.offset + first * SAMPLE_BYTES);
        return { samples, sampleRate: spilled.sampleRate };
      }
      const held = this.#held.get(recording.key) ?? (await this.#decode(recording, position, signal));
      this.#held.delete(recording.key);
      this.#held.set(recording.key, held);
      if (held instanceof SpeechError) throw held;
      return {
        samples: held.samples.slice(...range(held.samples.length, held.sampleRate)),
        sampleRate: held.sampleRate,
      };
    });
    this.#queue = reading.then(
      () => {},
      () => {},
    );
    return reading;
  }

  /** Frees the disk now, which otherwise waits for garbage collection. */
  release(): void {
    this.#file?.close();
    this.#file = undefined;
    this.#spilled.clear();
  }

  async #decode(recording: Recording, position: number, signal?: AbortSignal): Promise<Samples | SpeechError> {
    if (position > this.#spilledUntil) this.release();
    await this.#makeRoom(position, signal);
    const decoded = await recording.decode(signal).catch((error) => {
      if (error instanceof SpeechError && isBadInput(error)) return error;
      throw error;
    });
    this.#heldBytes += sizeOf(decoded);
    return decoded;
  }

  async #makeRoom(position: number, signal?: AbortSignal): Promise<void> {
    for (const [key, held] of this.#held) {
      if (this.#heldBytes <= MOST_HELD_BYTES) return;
      if (!(held instanceof SpeechError)) {
        const lastUse = await this.#lastUseOf(key, signal);
        // Without room on the disk it is decoded again, which costs time alone.
        if (lastUse > position) await this.#spill(key, held, lastUse).catch(() => {});
      }
      this.#held.delete(key);
      this.#heldBytes -= sizeOf(held);
    }
  }

  async #lastUseOf(key: unknown, signal?: AbortSignal): Promise<number> {
    if (!this.#survey) return Number.POSITIVE_INFINITY;
    if (!this.#lastUses) {
      const lastUses = new KeyIndex();
      for await (const [recording, position] of this.#survey()) {
        throwIfAborted(signal);
        lastUses.set(String(recording.key), position);
      }
      this.#lastUses = lastUses;
    }
    return this.#lastUses.get(String(key)) ?? -1;
  }

  async #spill(key: unknown, { samples, sampleRate }: Samples, lastUse: number): Promise<void> {
    // A key that is no name is the caller's audio itself, which must not be kept alive.
    if (typeof key !== "string") return;
    this.#file ??= new ScratchFile();
    const { size, freeBytes } = this.#file;
    if (size + samples.byteLength > Math.min(MOST_SPILLED_BYTES, (size + freeBytes) / 2)) return;
    const offset = await this.#file.append(bytesOf(samples));
    this.#spilled.set(key, { offset, length: samples.length, sampleRate });
    this.#spilledUntil = Math.max(this.#spilledUntil, lastUse);
  }
}

function sizeOf(held: Samples | SpeechError): number {
  return held instanceof SpeechError ? ERROR_BYTES : held.samples.byteLength;
}

function bytesOf(samples: Float32Array): Uint8Array {
  return new Uint8Array(samples.buffer, samples.byteOffset, samples.byteLength);
}
