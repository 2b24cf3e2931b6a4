import { isBadInput, type Samples, SpeechError, throwIfAborted } from "../../core/index.js";
import { readBlocks, SampleQueue } from "../../engine/long-audio.js";
import { KeyIndex } from "../key-index.js";
import { ScratchFile } from "../scratch-file.js";
import type { Recording } from "./recording.js";

/** The memory for decoded recordings, not counting the one in use. */
const MOST_HELD_BYTES = 64 << 20;
const MOST_SPILLED_BYTES = 64 * 2 ** 30;
/** The size that a cached error counts as, so that the errors of a million missing files don't pile up. */
const ERROR_BYTES = 16 << 10;
const SAMPLE_BYTES = Float32Array.BYTES_PER_ELEMENT;

type Range = (length: number, sampleRate: number) => [first: number, end: number];

/** Where segments get their samples. `position` is the segment's place in its listing. */
export interface SampleSource {
  read(recording: Recording, position: number, range: Range, signal?: AbortSignal): Promise<Samples>;
}

/**
 * Decodes each recording once for all its segments. The latest recordings stay in memory. An older one moves to a
 * temporary file if a later segment needs it. To know that, the corpus is listed again when memory first runs short.
 * A long recording goes to that file as it is decoded.
 */
export class RecordingCache implements SampleSource {
  /** The recordings in memory, least recently used first. */
  readonly #held = new Map<unknown, Samples | SpeechError>();
  readonly #spilled = new Map<unknown, { offset: number; length: number; sampleRate: number }>();
  #heldBytes = 0;
  #file?: ScratchFile;
  /** The last position that needs the file. */
  #spilledUntil = -1;
  #lastUses?: KeyIndex;
  #queue: Promise<unknown> = Promise.resolve();

  /** @param survey - Lists each segment's recording and position. Without it, any recording may be needed again. */
  constructor(private readonly survey?: () => AsyncIterable<[Recording, number]>) {}

  /** Returns a copy of the samples in `range`, since a view would keep the whole recording alive. */
  read(recording: Recording, position: number, range: Range, signal?: AbortSignal): Promise<Samples> {
    const reading = this.#queue.then(async () => {
      const isKnown = this.#spilled.has(recording.key) || this.#held.has(recording.key);
      const decoded = isKnown ? undefined : await this.#decode(recording, position, signal);
      const spilled = this.#spilled.get(recording.key);
      if (spilled) {
        const [first, end] = range(spilled.length, spilled.sampleRate);
        const samples = new Float32Array(end - first);
        this.#file?.readInto(bytesOf(samples), spilled.offset + first * SAMPLE_BYTES);
        return { samples, sampleRate: spilled.sampleRate };
      }
      const held = (this.#held.get(recording.key) ?? decoded) as Samples | SpeechError;
      this.#held.delete(recording.key);
      this.#held.set(recording.key, held);
      if (held instanceof SpeechError) throw held;
      const { samples, sampleRate } = held;
      return { samples: samples.slice(...range(samples.length, sampleRate)), sampleRate };
    });
    const forget = () => {};
    this.#queue = reading.then(forget, forget);
    return reading;
  }

  /** Frees the temporary file now. Otherwise it stays until garbage collection. */
  release(): void {
    this.#file?.close();
    this.#file = undefined;
    this.#spilled.clear();
  }

  /** Resolves to undefined if the samples have gone to the file. */
  async #decode(
    recording: Recording,
    position: number,
    signal?: AbortSignal,
  ): Promise<Samples | SpeechError | undefined> {
    if (position > this.#spilledUntil) this.release();
    await this.#makeRoom(position, signal);
    const decoded = await this.#decodeOrSpill(recording, signal).catch((error) => {
      if (error instanceof SpeechError && isBadInput(error)) return error;
      throw error;
    });
    if (decoded) this.#heldBytes += sizeOf(decoded);
    return decoded;
  }

  async #decodeOrSpill(recording: Recording, signal?: AbortSignal): Promise<Samples | undefined> {
    const { soleTrack: track, key } = recording;
    if (!track || typeof key !== "string" || !this.survey) return recording.decode(signal);
    const waiting = new SampleQueue();
    let [offset, length, sampleRate]: [number | undefined, number, number] = [undefined, 0, 0];
    for await (const block of readBlocks(track.source, track, signal)) {
      waiting.add(block.samples);
      [length, sampleRate] = [length + block.samples.length, block.sampleRate];
      if (length * SAMPLE_BYTES <= MOST_HELD_BYTES) continue;
      // If the disk is full, the recording is held in memory after all.
      const at = await this.#append(waiting.take()).catch(() => undefined);
      if (at === undefined) return recording.decode(signal);
      offset ??= at;
    }
    if (offset === undefined) return { samples: waiting.take(), sampleRate };
    this.#spilled.set(key, { offset, length, sampleRate });
    this.#spilledUntil = Math.max(this.#spilledUntil, await this.#lastUseOf(key, signal));
    return undefined;
  }

  /** Resolves to the offset in the temporary file, or to undefined if that has no room. */
  async #append(samples: Float32Array): Promise<number | undefined> {
    this.#file ??= new ScratchFile();
    const { size, freeBytes } = this.#file;
    if (size + samples.byteLength > Math.min(MOST_SPILLED_BYTES, (size + freeBytes) / 2)) return undefined;
    return this.#file.append(bytesOf(samples));
  }

  async #makeRoom(position: number, signal?: AbortSignal): Promise<void> {
    for (const [key, held] of this.#held) {
      if (this.#heldBytes <= MOST_HELD_BYTES) return;
      if (!(held instanceof SpeechError)) {
        const lastUse = await this.#lastUseOf(key, signal);
        // If the disk is full, the recording is decoded again later, which only costs time.
        if (lastUse > position) await this.#spill(key, held, lastUse).catch(() => {});
      }
      this.#held.delete(key);
      this.#heldBytes -= sizeOf(held);
    }
  }

  async #lastUseOf(key: unknown, signal?: AbortSignal): Promise<number> {
    if (!this.survey) return Number.POSITIVE_INFINITY;
    if (!this.#lastUses) {
      const lastUses = new KeyIndex();
      for await (const [recording, position] of this.survey()) {
        throwIfAborted(signal);
        lastUses.set(String(recording.key), position);
      }
      this.#lastUses = lastUses;
    }
    return this.#lastUses.get(String(key)) ?? -1;
  }

  async #spill(key: unknown, { samples, sampleRate }: Samples, lastUse: number): Promise<void> {
    // A key that is not a string is the caller's own audio, which the cache must not keep alive.
    if (typeof key !== "string") return;
    const offset = await this.#append(samples);
    if (offset === undefined) return;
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
