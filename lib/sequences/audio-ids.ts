// How an utterance's codes become a run of a language model's ids, and back.

import { indicesBelow, SpeechError } from "../core/index.js";

export interface AudioLayout {
  /** The id of the first codebook's code 0. */
  offset: number;
  codebooks: number;
  codebookSize: number;
  /** For codebooks of different rates: how many frames each one's codes last. */
  strides?: number[];
  /** What has a range of `codebookSize` ids to itself: each codebook, or each place in a span. */
  rangePer: "codebook" | "place";
  /** Whether a span is left out if its first code repeats that of the span before. */
  dropsRepeats: boolean;
}

/** One id of a span: the code that it stands for, and the id that code 0 has there. */
interface Place {
  codebook: number;
  frame: number;
  stride: number;
  base: number;
}

/** A span is the frames that one code of the coarsest codebook lasts. With codebooks of one rate, it is one frame. */
export class AudioIds {
  /** One past the highest id of audio. */
  readonly end: number;
  readonly #spanFrames: number;
  readonly #places: Place[] = [];

  constructor(readonly layout: AudioLayout) {
    const { offset, codebooks, codebookSize, strides, rangePer } = layout;
    this.#spanFrames = Math.max(1, ...(strides ?? []));
    for (const frame of indicesBelow(this.#spanFrames)) {
      for (const codebook of indicesBelow(codebooks)) {
        const stride = strides?.[codebook] ?? 1;
        const base = offset + codebookSize * (rangePer === "place" ? this.#places.length : codebook);
        if (frame % stride === 0) this.#places.push({ codebook, frame, stride, base });
      }
    }
    this.end = offset + codebookSize * (rangePer === "place" ? this.#places.length : codebooks);
  }

  includes(id: number): boolean {
    return id >= this.layout.offset && id < this.end;
  }

  /**
   * @param codes - `[codebooks, frames]`. They never give more ids than there are codes.
   * @returns The position in `ids` after the last one that was written.
   */
  write(codes: Int32Array, ids: Int32Array, position: number): number {
    const { codebooks, dropsRepeats } = this.layout;
    const [places, spanFrames] = [this.#places, this.#spanFrames];
    const frames = codes.length / codebooks;
    let next = position;
    for (let first = 0; first < frames; first += spanFrames) {
      if (dropsRepeats && first > 0 && codes[first] === codes[first - spanFrames]) continue;
      for (let index = 0; index < places.length; index++) {
        const { codebook, frame, base } = places[index] as Place;
        if (first + frame < frames) ids[next++] = base + (codes[codebook * frames + first + frame] as number);
      }
    }
    return next;
  }

  /**
   * Takes the audio out of a sequence, and passes over its text and markers.
   * @returns The codes as `[codebooks, frames]`, and the number of ids at the end that did not fill a span.
   * @throws {@link SpeechError} `TOKENS_INVALID` if there is no audio, or an id is out of its place.
   */
  read(sequence: ArrayLike<number>): { tokens: Int32Array; shape: [number, number]; unused: number } {
    const { offset, codebooks, codebookSize } = this.layout;
    const perSpan = this.#places.length;
    const positions = indicesBelow(sequence.length).filter((position) => this.includes(sequence[position] as number));
    const unused = positions.length % perSpan;
    const frames = Math.floor(positions.length / perSpan) * this.#spanFrames;
    if (frames === 0) {
      const problem = `The sequence has no whole frame of audio, whose ids run from ${offset} to ${this.end - 1}.`;
      throw new SpeechError("TOKENS_INVALID", `${problem} Check --template and --offset.`);
    }
    const tokens = new Int32Array(codebooks * frames);
    for (const [index, position] of positions.slice(0, positions.length - unused).entries()) {
      const { codebook, frame, stride, base } = this.#places[index % perSpan] as Place;
      const code = (sequence[position] as number) - base;
      if (!Number.isInteger(code) || code < 0 || code >= codebookSize) {
        const due = `an id from ${base} to ${base + codebookSize - 1} is due`;
        const cure = "If no model made this mistake, check --template, --offset and --codebooks.";
        throw new SpeechError("TOKENS_INVALID", `Position ${position} holds ${code + base}, where ${due}. ${cure}`);
      }
      const start = codebook * frames + Math.floor(index / perSpan) * this.#spanFrames + frame;
      tokens.fill(code, start, start + stride);
    }
    return { tokens, shape: [codebooks, frames], unused };
  }
}
