import { readFileSync } from "node:fs";
import { cpus } from "node:os";
import type { TokenizerOptions, Utterance } from "../../core/index.js";
import { binding, toSpeechError } from "../../engine/binding.js";
import type { JobObserver } from "../../jobs/job.js";
import { openEngine } from "../../jobs/open-engine.js";
import { withPrecision } from "../../recipes/precision.js";
import type { Model } from "../../recipes/recipe.js";
import { resolveModel } from "../../recipes/resolve.js";
import { weightBytes } from "./arithmetic.js";
import { compareOnGpu, type GpuComparison } from "./gpu-comparison.js";
import { randomModel } from "./random-model.js";
import { secondsSince, type Timing, time } from "./timing.js";

/** The GFLOP figures are null for an export, whose layers can't be inspected. Only a GPU run has the comparison. */
export interface Benchmark extends Partial<GpuComparison> {
  model: string;
  cpu: string;
  /** The vector instructions in use. */
  cpuInstructions: string;
  device: string;
  threads: number;
  precision: string;
  utterances: number;
  audioSeconds: number;
  seconds: number;
  timesRealTime: number;
  gflops: number | null;
  /** The best rate that large matrix products reach here, in this precision. */
  bestMatrixGflops: number;
  shareOfBestMatrixRate: number | null;
  loadSeconds: number;
  weightBytes: number;
  /** The peak memory of this process. GPU memory is not included. */
  peakMemoryBytes: number;
  /** The time in each stage, if profiled. It is averaged over the replicas, so that the stages add up to `seconds`. */
  stageSeconds?: Record<string, number>;
}

export async function runBenchmark(
  speech: AsyncIterable<Utterance>,
  options: TokenizerOptions & { profiled?: boolean },
  observer: Pick<JobObserver, "download" | "inform" | "warn">,
): Promise<Benchmark> {
  const { download: onProgress, warn } = observer;
  const inform = (message: string) => observer.inform?.(message);
  const named =
    options.model ?? options.encoder ?? options.codec ?? options.quantizer ?? options.layer ?? options.layers;
  let loadStart = 0;
  const { engine, model, threads } = await openEngine(options, async (): Promise<Model> => {
    const described =
      named === undefined
        ? await withPrecision({ ...randomModel(options.maxChunk), warnings: [] }, { ...options, inform })
        : await resolveModel(options, { onProgress, inform });
    for (const warning of described.warnings) warn(warning);
    loadStart = performance.now();
    return described;
  });
  const loadSeconds = secondsSince(loadStart);
  const { device } = engine.traits;
  const [first = device, ...others] = device.split(",");
  for (const warning of engine.warnings) warn(warning);
  let listed: Utterance[] | undefined;
  let whole: Timing;
  try {
    if (first !== "cpu") listed = await listOf(speech);
    whole = await time(engine, model, listed ?? speech);
  } finally {
    await engine.close();
  }
  const { operations, stageSeconds, tokens: _, ...timing } = whole;
  const peakMemoryBytes = peakMemory();

  const measured = await binding().matrixRate(first, threads, model.precision);
  if (measured.error) throw toSpeechError(measured.error);
  // Replicas on the CPU share one processor. With several GPUs, each is assumed to be as fast as the first.
  const best = measured.value * (first === "cpu" ? 1 : 1 + others.length);
  const rate = Number.isNaN(operations) ? undefined : operations / timing.seconds;
  const parts = [`${model.encoder.path} to layer ${model.encoder.layer}`, !model.codec && model.quantizer?.path];
  return {
    model: model.preset ?? parts.filter(Boolean).join(" + "),
    cpu: cpus()[0]?.model ?? "unknown",
    cpuInstructions: binding().cpuInstructions(),
    device,
    threads,
    precision: model.precision,
    ...timing,
    timesRealTime: timing.audioSeconds / timing.seconds,
    gflops: rate === undefined ? null : rate / 1e9,
    bestMatrixGflops: best / 1e9,
    shareOfBestMatrixRate: rate === undefined ? null : rate / best,
    loadSeconds,
    weightBytes: weightBytes(model),
    peakMemoryBytes,
    ...(options.profiled && { stageSeconds }),
    ...(listed && (await compareOnGpu(model, listed, { ...options, device }, whole, warn))),
  };
}

async function listOf(speech: AsyncIterable<Utterance>): Promise<Utterance[]> {
  const utterances: Utterance[] = [];
  for await (const utterance of speech) utterances.push(utterance);
  return utterances;
}

/** Reads /proc, because the peak that getrusage reports starts at the size of the parent process. */
function peakMemory(): number {
  return 1024 * Number(/^VmHWM:\s*(\d+)/m.exec(readFileSync("/proc/self/status", "utf8"))?.[1]);
}
