import { readFileSync } from "node:fs";
import { cpus } from "node:os";
import { binding, toSpeechError } from "../engine/binding.js";
import type { Engine } from "../engine/engine.js";
import type { JobObserver } from "../jobs/job.js";
import { openEngine } from "../jobs/open-engine.js";
import { processAll } from "../jobs/pipeline.js";
import type { TokenizerOptions } from "../options.js";
import { withPrecision } from "../recipes/precision.js";
import type { Model } from "../recipes/recipe.js";
import { resolveModel } from "../recipes/resolve.js";
import type { Utterance } from "../utterance.js";
import { operationsFor, weightBytes } from "./arithmetic.js";
import { randomModel } from "./random-model.js";

/** Figures of arithmetic are null for TorchScript, which does not show its layers. */
export interface Benchmark {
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
  /** Of the process, not of a GPU. */
  peakMemoryBytes: number;
  /** Only when profiled. The mean over the replicas, so that they add up to `seconds`. */
  stageSeconds?: Record<string, number>;
}

export async function runBenchmark(
  speech: AsyncIterable<Utterance>,
  options: TokenizerOptions & { profiled?: boolean },
  { download: onProgress, warn }: Pick<JobObserver, "download" | "warn">,
): Promise<Benchmark> {
  const named = options.model ?? options.encoder ?? options.codec ?? options.quantizer ?? options.layer;
  let loadStart = 0;
  const { engine, model, threads } = await openEngine(options, async (): Promise<Model> => {
    const described =
      named === undefined
        ? withPrecision({ ...randomModel(options.maxChunk), warnings: [] }, options)
        : await resolveModel(options, { onProgress });
    for (const warning of described.warnings) warn(warning);
    loadStart = performance.now();
    return described;
  });
  const loadSeconds = secondsSince(loadStart);
  const { device } = engine.traits;
  const { operations, stageSeconds, ...timing } = await time(engine, model, speech).finally(() => engine.close());
  const peakMemoryBytes = peakMemory();

  const [first = device, ...others] = device.split(",");
  const measured = await binding().matrixRate(first, threads, model.precision);
  if (measured.error) throw toSpeechError(measured.error);
  // Replicas on the CPU share it. Further GPUs are taken to be like the first.
  const best = measured.value * (first === "cpu" ? 1 : 1 + others.length);
  const rate = Number.isNaN(operations) ? undefined : operations / timing.seconds;
  return {
    model:
      model.preset ??
      [`${model.encoder.path} to layer ${model.encoder.layer}`, !model.decoder && model.quantizer?.path]
        .filter(Boolean)
        .join(" + "),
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
  };
}

async function time(engine: Engine, model: Model, speech: AsyncIterable<Utterance>) {
  const task = model.quantizer ? "tokenize" : "features";
  const { sampleRate } = engine.traits;
  // The first call starts threads and, on a GPU, loads kernels.
  await engine.run(task, { samples: new Float32Array(sampleRate), sampleRate });
  const totals = { utterances: 0, audioSeconds: 0, operations: 0 };
  const before = engine.stageSeconds;
  const start = performance.now();
  for await (const { result, error } of processAll(engine, task, speech)) {
    if (!result) throw error;
    totals.utterances++;
    totals.audioSeconds += result.samples / sampleRate;
    totals.operations += operationsFor(model, result.samples) ?? Number.NaN;
  }
  const seconds = secondsSince(start);
  return { ...totals, seconds, stageSeconds: stagesSince(before, engine, seconds) };
}

/** Longest first, and then the rest of the time: waiting for audio, and the steps between the stages. */
function stagesSince(before: Record<string, number>, engine: Engine, seconds: number): Record<string, number> {
  const replicas = engine.traits.device.split(",").length;
  const stages = Object.entries(engine.stageSeconds)
    .map(([name, total]) => [name, (total - (before[name] ?? 0)) / replicas] as const)
    .sort((a, b) => b[1] - a[1]);
  return { ...Object.fromEntries(stages), other: stages.reduce((rest, [, spent]) => rest - spent, seconds) };
}

/** Not getrusage, whose figure starts at the size of the parent process. */
function peakMemory(): number {
  return 1024 * Number(/^VmHWM:\s*(\d+)/m.exec(readFileSync("/proc/self/status", "utf8"))?.[1]);
}

function secondsSince(start: number): number {
  return (performance.now() - start) / 1000;
}
