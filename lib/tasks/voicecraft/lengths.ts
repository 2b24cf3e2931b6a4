/** Exact quantiles of whole numbers, in memory that grows with their range and not with their count. */
export class Lengths {
  count = 0;
  readonly #times = new Map<number, number>();

  add(length: number): void {
    this.count++;
    this.#times.set(length, (this.#times.get(length) ?? 0) + 1);
  }

  /** Between the two nearest, as `numpy.quantile`. */
  quantile(share: number): number {
    const position = (this.count - 1) * share;
    const [below, above] = [this.at(Math.floor(position)), this.at(Math.ceil(position))];
    return below + (above - below) * (position % 1);
  }

  /** The length at this place in ascending order, from 0. */
  at(rank: number): number {
    let passed = 0;
    for (const [length, times] of [...this.#times].sort(([a], [b]) => a - b)) {
      passed += times;
      if (passed > rank) return length;
    }
    return Number.NaN;
  }
}
