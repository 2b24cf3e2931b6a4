/** The entropy, in bits, of the distribution that the counts give. */
export function entropyOf(counts: Iterable<number>): number {
  let [total, sum] = [0, 0];
  for (const count of counts) {
    total += count;
    if (count > 0) sum += count * Math.log2(count);
  }
  return total > 0 ? Math.max(0, Math.log2(total) - sum / total) : 0;
}

export interface Usage {
  used: number;
  /** The number of equally likely codes that would carry as much information. */
  perplexity: number;
}

/** @param counts - The frames of each code. */
export function usageOf(counts: Float32Array | Float64Array): Usage {
  let used = 0;
  for (const count of counts) if (count > 0) used++;
  return { used, perplexity: 2 ** entropyOf(counts) };
}
