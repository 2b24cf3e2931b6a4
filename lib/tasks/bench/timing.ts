import { BUNDLED_CLIP, type Utterance } from "../../core/index.js";
import { readAudio } from "../../engine/audio.js";
import type { Result } from "../../engine/binding.js";
import type { Engine } from "../../engine/engine.js";
import { type AudioTask, processAll } from "../../jobs/pipeline.js";
import type { Model } from "../../recipes/recipe.js";
import { operationsFor } from "./arithmetic.js";

/** A GPU would finish two minutes of speech before its batches filled, so the speech is repeated for this long. */
const LEAST_GPU_SECONDS = 2;
/** If the first pass takes this long, loading kernels and first allocations are a negligible part of it. */
const SECONDS_THAT_NEED_NO_WARM_UP = 20;

/** The figures of one pass over the speech. */
export interface Timing {
  utterances: number;
  audioSeconds: number;
  seconds: number;
  /** The number of floating-point operations, or NaN if the model's layers can't be inspected. */
  operations: number;
  stageSeconds: Record<string, number>;
  /** Each utterance's tokens. They are kept only if the speech was given as an array. */
  tokens: Int32Array[];
}

type Speech = AsyncIterable<Utterance> | Utterance[];
type Loop = (engine: Engine, task: AudioTask, speech: AsyncIterable<Utterance>) => AsyncIterable<Result<AudioTask>>;

/** Processes the speech in batches, as a job does. */
export const batched: Loop = async function* (engine, task, speech) {
  for await (const { result, error } of processAll(engine, task, speech)) {
    if (!result) throw error;
    yield result;
  }
};

/** Processes one utterance at a time, as the original scripts do. */
export const oneAtATime: Loop = async function* (engine, task, speech) {
  for await (const utterance of speech) yield* batched(engine, task, repeated([utterance], 1));
};

/** Times one pass over a stream of speech, or as many passes over a list as a GPU needs. */
export async function time(engine: Engine, model: Model, speech: Speech, loop = batched): Promise<Timing> {
  const { sampleRate } = engine.traits;
  // The first call starts threads and, on a GPU, loads kernels.
  await engine.run(taskOf(model), { samples: new Float32Array(sampleRate), sampleRate });
  let timing = await timePasses(engine, model, speech, loop, 1);
  if (!Array.isArray(speech) || speech.length === 0 || timing.seconds > SECONDS_THAT_NEED_NO_WARM_UP) return timing;
  // Each round warms up for the next, and tells how many passes that one needs.
  for (;;) {
    const passes = Math.ceil((1.25 * LEAST_GPU_SECONDS) / timing.seconds);
    timing = await timePasses(engine, model, speech, loop, passes);
    if (timing.seconds * passes >= LEAST_GPU_SECONDS) return timing;
  }
}

async function timePasses(engine: Engine, model: Model, speech: Speech, loop: Loop, passes: number): Promise<Timing> {
  const listed = Array.isArray(speech) ? speech.length : 0;
  const totals = { utterances: 0, audioSeconds: 0, operations: 0, tokens: [] as Int32Array[] };
  const before = engine.stageSeconds;
  const start = performance.now();
  for await (const { data, samples } of loop(engine, taskOf(model), repeated(speech, passes))) {
    if (passes > 1 && totals.utterances === listed) continue;
    if (listed > 0 && data instanceof Int32Array) totals.tokens.push(data);
    totals.utterances++;
    totals.audioSeconds += samples / engine.traits.sampleRate;
    totals.operations += operationsFor(model, samples) ?? Number.NaN;
  }
  const seconds = secondsSince(start) / passes;
  return { ...totals, seconds, stageSeconds: stagesSince(before, engine, seconds, passes) };
}

async function* repeated(speech: Speech, passes: number): AsyncGenerator<Utterance> {
  for (let pass = 0; pass < passes; pass++) yield* speech;
}

function taskOf(model: Model): AudioTask {
  return model.quantizer ? "tokenize" : "features";
}

/** The seconds in each stage, longest first. `other` is the rest: waiting for audio, and work between stages. */
function stagesSince(before: Record<string, number>, engine: Engine, seconds: number, passes: number) {
  const runs = passes * engine.traits.device.split(",").length;
  const stages = Object.entries(engine.stageSeconds)
    .map(([name, total]) => [name, (total - (before[name] ?? 0)) / runs] as const)
    .sort((a, b) => b[1] - a[1]);
  return { ...Object.fromEntries(stages), other: stages.reduce((rest, [, spent]) => rest - spent, seconds) };
}

export function secondsSince(start: number): number {
  return (performance.now() - start) / 1000;
}

/** These lengths vary like LibriSpeech's, since attention costs more in longer utterances. They total 120 s. */
const SECONDS = [14.2, 3.1, 12.6, 6.4, 15.7, 9.3, 2.2, 13.5, 4.8, 15.1, 11.4, 11.7];

/** Utterances made by repeating the bundled clip. */
export async function* bundledSpeech(): AsyncGenerator<Utterance> {
  const { samples: clip, sampleRate } = await readAudio(BUNDLED_CLIP);
  for (const [ordinal, seconds] of SECONDS.entries()) {
    const samples = new Float32Array(Math.round(seconds * sampleRate));
    for (let start = 0; start < samples.length; start += clip.length) {
      samples.set(clip.subarray(0, samples.length - start), start);
    }
    yield { id: `clip-${ordinal}`, split: "bench", ordinal, source: { samples, sampleRate } };
  }
}
