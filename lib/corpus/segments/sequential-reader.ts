import { placeOf, type Samples, SpeechError, throwIfAborted } from "../../core/index.js";
import { readBlocks, SampleQueue } from "../../engine/long-audio.js";
import type { Track } from "./recording.js";
import type { SampleSource } from "./recording-cache.js";

interface Open {
  track: Track;
  blocks: AsyncGenerator<Samples, void>;
  held: SampleQueue;
  /** The position of the first sample that is held. */
  start: number;
}

/**
 * Cuts segments out of recordings as those are decoded, and holds no more than the segment in hand. It is quick if the
 * segments come in order. Going back in a recording, or to another, starts the decoding again.
 */
export class SequentialReader {
  #open?: Open;
  #queue: Promise<unknown> = Promise.resolve();

  /** @param shape - The recording's length in samples and its rate, and how many segments it has. */
  of(track: Track, shape: { length: number; rate: number; segments: number }): SampleSource {
    let unread = shape.segments;
    return {
      read: (_, __, range, signal) => {
        const reading = this.#queue.then(async () => {
          const samples = await this.#read(track, ...range(shape.length, shape.rate), signal);
          if (--unread === 0) await this.#close();
          return { samples, sampleRate: shape.rate };
        });
        this.#queue = reading.catch(() => this.#close());
        return reading;
      },
    };
  }

  async #read(track: Track, first: number, end: number, signal?: AbortSignal): Promise<Float32Array> {
    if (this.#open?.track !== track || first < this.#open.start) await this.#close();
    this.#open ??= { track, blocks: readBlocks(track.source, track), held: new SampleQueue(), start: 0 };
    const open = this.#open;
    for (;;) {
      throwIfAborted(signal);
      open.start += open.held.drop(first - open.start);
      if (open.start + open.held.length >= end) return open.held.peek(end - first);
      const { value } = await open.blocks.next();
      if (!value)
        throw new SpeechError(
          "AUDIO_DAMAGED",
          `${placeOf(track.source)}: It has become shorter since it was cut. Run the job again.`,
        );
      open.held.add(value.samples);
    }
  }

  async #close(): Promise<void> {
    const open = this.#open;
    this.#open = undefined;
    await open?.blocks.return();
  }
}
