import { type KmeansFit, SpeechError, sumOf, throwIfAborted } from "../../core/index.js";
import { type Hardware, numberOf, Trainer, valuesOf } from "../../engine/trainer.js";
import { usageOf } from "../../tokens/usage.js";
import { describeHeldOut, describeUsage, judgeHeldOut } from "./held-out.js";
import { writeKMeans } from "./kmeans-file.js";
import type { TrainingData, TrainingObserver } from "./training-data.js";

/** The memory that Node and libtorch take by themselves, with a margin. */
const PROCESS_BYTES = 280e6;
export const DEFAULT_MEMORY_BYTES = 2 ** 31;
const LOG_INTERVAL_MS = 5000;

export interface KMeansPlan {
  clusters: number;
  /** The maximum number of passes over each sample of the frames. */
  passes: number;
  memoryBytes: number;
  seed: number;
  out: string;
}

export async function trainKMeans(
  data: TrainingData,
  plan: KMeansPlan,
  hardware: Hardware,
  observer: Pick<TrainingObserver, "inform" | "warn" | "passed" | "signal">,
): Promise<KmeansFit> {
  const { clusters, seed, out } = plan;
  const rows = sumOf(data.trainingLengths);
  if (rows < clusters) {
    const problem = `${clusters} clusters need at least as many frames, and there are ${rows}.`;
    throw new SpeechError("NO_INPUT", `${problem} Give more speech.`);
  }
  const settings = { clusters, rows, seed, passes: plan.passes, memoryBytes: plan.memoryBytes - PROCESS_BYTES };
  const start = { family: "kmeans", path: out, settings, tensors: {}, warnings: [] };
  const trainer = new Trainer({ algorithm: "clustering", start, shapes: {}, frames: data.frames.native, ...hardware });
  observer.inform(`Fitting ${clusters} centres to ${rows} frames of width ${data.frames.width} on ${hardware.device}.`);
  let passes = 0;
  const step = async () => {
    throwIfAborted(observer.signal);
    const figures = await trainer.call("step");
    passes++;
    observer.passed?.(passes, numberOf(figures, "inertia"));
    throwIfAborted(observer.signal);
    return figures;
  };
  try {
    let pass = await step();
    const least = PROCESS_BYTES + numberOf(pass, "workingBytes");
    if (least > plan.memoryBytes) {
      observer.warn(`With no frames held, this takes up to ${Math.ceil(least / 1e6)} MB, which is over --memory.`);
    }
    for (let logged = 0; !numberOf(pass, "done"); pass = await step()) {
      if (performance.now() > logged + LOG_INTERVAL_MS) {
        const inertia = numberOf(pass, "inertia").toPrecision(6);
        observer.inform(`Pass ${passes}: inertia ${inertia} on ${numberOf(pass, "rows")} frames.`);
        logged = performance.now();
      }
    }
    const inertia = numberOf(pass, "inertia");
    const usage = usageOf(valuesOf(pass, "counts"));
    const centres = valuesOf(await trainer.call("state"), "centres");
    await writeKMeans(out, { data: centres, clusters, inertia: inertia * rows, passes }, data.origin);
    const summary = `Inertia ${inertia.toPrecision(6)} after ${passes} passes, ${describeUsage(usage, clusters)}.`;
    observer.inform(`${summary} Wrote ${out}`);
    if (usage.used < clusters) {
      observer.warn(`${clusters - usage.used} centres have no frames: the speech may be too little, or much the same.`);
    }
    const heldOut = await judgeHeldOut(trainer, data, { codes: clusters, stride: 1 });
    if (heldOut) observer.inform(describeHeldOut(heldOut, clusters));
    return { frames: rows, passes, inertia, ...usage, heldOut };
  } finally {
    trainer.close();
  }
}
