export interface Spread {
  mean: number;
  min: number;
  median: number;
  max: number;
  /** Each value that occurs, in ascending order, with its count. */
  histogram: [value: number, count: number][];
}

/** The first value at which the running total of a histogram's counts reaches `count`. */
export function valueAtCount(histogram: Spread["histogram"], count: number): number | undefined {
  let seen = 0;
  for (const [value, times] of histogram) {
    seen += times;
    if (seen >= count) return value;
  }
  return undefined;
}

/** Counts values in bins, so memory does not grow with their number. The median is rounded down to its bin. */
export class Distribution {
  readonly #counts = new Map<number, number>();
  #total = { count: 0, sum: 0, min: Number.POSITIVE_INFINITY, max: 0 };

  constructor(private readonly stepsPerUnit = 1) {}

  add(value: number): void {
    const step = Math.floor(value * this.stepsPerUnit);
    this.#counts.set(step, (this.#counts.get(step) ?? 0) + 1);
    const total = this.#total;
    total.count++;
    total.sum += value;
    total.min = Math.min(total.min, value);
    total.max = Math.max(total.max, value);
  }

  get sum(): number {
    return this.#total.sum;
  }

  spread(): Spread {
    const { count, sum, min, max } = this.#total;
    if (count === 0) return { mean: 0, min: 0, median: 0, max: 0, histogram: [] };
    const histogram = [...this.#counts]
      .sort(([a], [b]) => a - b)
      .map(([step, times]): [number, number] => [step / this.stepsPerUnit, times]);
    const middle = valueAtCount(histogram, count / 2) ?? 0;
    return { mean: sum / count, min, median: Math.max(min, middle), max, histogram };
  }
}
