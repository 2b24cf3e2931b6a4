import type { KmeansFit, KmeansSummary } from "../../core/index.js";
import { DEFAULT_MEMORY_BYTES, trainKMeans } from "./kmeans.js";
import type { TrainingObserver } from "./training-data.js";
import { type DataOptions, runTrainingJob } from "./training-job.js";

export const KMEANS_DEFAULTS = { passes: 100, hours: 10, seed: 0 };

export interface KMeansJob extends Omit<DataOptions, "valid" | "hours" | "seed">, Partial<typeof KMEANS_DEFAULTS> {
  clusters: number;
  valid?: string | string[];
  /** In bytes. */
  memory?: number;
}

/** @param onFit - Called as soon as a layer's file is written. */
export async function runKMeansJob(
  inputs: string[],
  { clusters, memory = DEFAULT_MEMORY_BYTES, valid = [], ...job }: KMeansJob,
  observer: TrainingObserver,
  onFit?: (fit: KmeansFit) => Promise<void>,
): Promise<KmeansSummary> {
  const { passes = KMEANS_DEFAULTS.passes, hours = KMEANS_DEFAULTS.hours, seed = KMEANS_DEFAULTS.seed, ...rest } = job;
  const fits: KmeansFit[] = [];
  const options = { ...rest, hours, seed, valid: [valid].flat() };
  const outcome = await runTrainingJob(inputs, options, observer, async (data, hardware, out) => {
    const figures = await trainKMeans(data, { clusters, passes, memoryBytes: memory, seed, out }, hardware, observer);
    const fit = { ...(data.layer !== undefined && { layer: data.layer }), ...figures };
    fits.push(fit);
    await onFit?.(fit);
  });
  return { ...outcome, fits };
}
