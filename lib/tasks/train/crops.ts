import { pythonRandom } from "../../core/python-random.js";

/**
 * An endless sequence of crops. As in RepCodec, an epoch takes one crop from each utterance that is long enough, in
 * random order. The sequence depends only on the seed, so a run can resume at any step.
 */
export class Crops {
  /** For each utterance that is long enough: its first row, and the number of rows at which a crop may start. */
  readonly #utterances: [first: number, starts: number][] = [];
  #epoch = { number: -1, crops: [] as number[] };

  constructor(
    lengths: readonly number[],
    cropFrames: number,
    private readonly seed: number,
  ) {
    let first = 0;
    for (const length of lengths) {
      if (length >= cropFrames) this.#utterances.push([first, length - cropFrames + 1]);
      first += length;
    }
  }

  get perEpoch(): number {
    return this.#utterances.length;
  }

  /** Returns the first row of each of `count` crops, starting at position `place` in the sequence. */
  take(place: number, count: number): number[] {
    return Array.from({ length: count }, (_, index) => {
      const number = Math.floor((place + index) / this.perEpoch);
      if (number !== this.#epoch.number) this.#epoch = { number, crops: this.#draw(number) };
      return this.#epoch.crops[(place + index) % this.perEpoch] as number;
    });
  }

  #draw(epoch: number): number[] {
    const random = pythonRandom((BigInt(epoch) << 64n) + BigInt(this.seed));
    const keyed = this.#utterances.map(([first, starts]) => ({
      row: first + Math.floor(random() * starts),
      key: random(),
    }));
    return keyed.sort((a, b) => a.key - b.key).map(({ row }) => row);
  }
}
