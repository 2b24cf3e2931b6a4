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

/** The most codes in a codebook that speechtok trains. */
export const MOST_CODES = 2 ** 17;

/** Parses a size of 1 MB or more. K, M, G and T are powers of 1,024, as in Slurm and Docker; KB, MB etc. of 1,000. */
export function bytesOf(text: string): number | undefined {
  const [, amount, prefix = "", suffix = ""] = /^\s*(\d+\.?\d*|\.\d+)\s*([kmgt]?)(i?b?)\s*$/i.exec(text) ?? [];
  const size =
    Number(amount) * (/^b$/i.test(suffix) ? 1000 : 1024) ** (prefix ? 1 + "kmgt".indexOf(prefix.toLowerCase()) : 0);
  return size >= 1e6 && size < 2 ** 52 ? Math.floor(size) : undefined;
}
