export function sumOf(values: Iterable<number>): number {
  let sum = 0;
  for (const value of values) sum += value;
  return sum;
}

export function productOf(values: readonly number[]): number {
  return values.reduce((product, value) => product * value, 1);
}

/** 0 to `count` - 1. */
export function indicesBelow(count: number): number[] {
  return Array.from({ length: count }, (_, index) => index);
}
