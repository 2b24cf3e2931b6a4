import { existsSync } from "node:fs";
import { extname } from "node:path";
import { stringify } from "yaml";
import { counted, isJsonObject, type JsonObject, onAbort, SpeechError, usageError } from "../../core/index.js";
import { type Hardware, numberOf, Trainer } from "../../engine/trainer.js";
import { withExtension } from "../../formats/names.js";
import { writeWhole } from "../../io/pending-file.js";
import { hashJson } from "../../recipes/fingerprint.js";
import { Crops } from "./crops.js";
import { describeHeldOut, describeUsage, type HeldOut, judgeHeldOut } from "./held-out.js";
import { type Network, networkFor, type RepCodecFlags, rateAt, type Schedule } from "./repcodec-config.js";
import { readRepCodec, writeRepCodec } from "./repcodec-file.js";
import { type StepFigures, StepLog } from "./step-log.js";
import type { TrainingData, TrainingObserver } from "./training-data.js";

const MOST_UNSAVED_MS = 300_000;
const MOST_SILENT_MS = 30_000;
const START_FRAMES_PER_CODE = 32;

export interface RepCodecPlan extends RepCodecFlags {
  /** A checkpoint whose weights and codebooks to start from. */
  init?: string;
  kmeansStart?: boolean;
  reviveCodes?: boolean;
  seed: number;
  out: string;
}

export interface RepCodecObserver extends Pick<TrainingObserver, "inform" | "warn" | "signal" | "saving"> {
  figures(record: StepFigures | { step: number; heldOut: HeldOut }): Promise<void>;
}

export const checkpointOf = (out: string): string => withExtension(out, `.checkpoint${extname(out)}`);

/** Trains to the schedule's last step, from the checkpoint beside `out` if there is one. */
export async function trainRepCodec(
  data: TrainingData,
  plan: RepCodecPlan,
  schedule: Schedule,
  hardware: Hardware,
  observer: RepCodecObserver,
): Promise<void> {
  const network = networkFor(schedule, plan, data.frames.width);
  const { seed, kmeansStart = false, reviveCodes = false } = plan;
  const crops = new Crops(data.trainingLengths, schedule.decisive.cropFrames, seed);
  if (crops.perEpoch === 0) {
    const problem = `No utterance has the ${schedule.decisive.cropFrames} frames of a crop.`;
    throw new SpeechError("NO_INPUT", `${problem} Give longer speech, or a lower --batch-length.`);
  }
  const features = hashJson([data.trainingLengths, data.origin.features?.encoder, data.origin.features?.layer]);
  const training = { ...schedule.decisive, seed, kmeansStart, reviveCodes, features, model: hashJson(network.layout) };
  const { steps, tensors } = await startOf(plan, network, training, schedule.steps);
  const settings = { ...network.settings, ...schedule.decisive, seed, revive: reviveCodes };
  const trainer = new Trainer({
    algorithm: "gradients",
    start: { family: "repcodec", path: plan.init ?? plan.out, settings, tensors, warnings: [] },
    shapes: Object.fromEntries(network.parameters.map(({ name, shape }) => [name, shape])),
    frames: data.frames.native,
    ...hardware,
  });
  const from = steps > 0 ? `, going on from step ${steps} in ${checkpointOf(plan.out)}` : "";
  observer.inform(`Training on ${counted(crops.perEpoch, "utterance")} on ${hardware.device}${from}.`);
  const notes = { ...data.origin, model_params: network.modelParams, training };
  try {
    await new Run({ data, plan, schedule, network, crops, trainer, notes, observer }, steps).toTheEnd();
  } finally {
    trainer.close();
  }
}

async function startOf({ out, init }: RepCodecPlan, network: Network, training: JsonObject, lastStep: number) {
  const path = checkpointOf(out);
  if (!existsSync(path)) {
    return { steps: 0, tensors: init === undefined ? {} : await (await readRepCodec(init)).tensors(network, false) };
  }
  const saved = await readRepCodec(path);
  const before = isJsonObject(saved.notes?.training) ? saved.notes.training : {};
  const changed = Object.keys(training).filter((name) => before[name] !== training[name]);
  const describe = (name: string) =>
    typeof before[name] === "string" ? name : `${name} (${before[name]}, now ${training[name]})`;
  const cure = "To start anew, delete it or choose another --out.";
  if (changed.length > 0) {
    const problem = `${path} is of a run that differs in: ${changed.map(describe).join(", ")}.`;
    throw new SpeechError("MODEL_MISMATCH", `${problem} ${cure}`);
  }
  if (!(saved.steps <= lastStep)) {
    throw usageError(`${path} is at step ${saved.steps}, past --steps ${lastStep}. ${cure}`);
  }
  return { steps: saved.steps, tensors: await saved.tensors(network, true) };
}

interface RunParts {
  data: TrainingData;
  plan: RepCodecPlan;
  schedule: Schedule;
  network: Network;
  crops: Crops;
  trainer: Trainer;
  notes: JsonObject;
  observer: RepCodecObserver;
}

class Run {
  readonly #log: StepLog;
  #savedAt = performance.now();
  #loggedAt = performance.now();
  #loggedStep: number;
  #stopping = false;

  constructor(
    private readonly parts: RunParts,
    private steps: number,
  ) {
    this.#log = new StepLog(parts.network.layout.codebooks, parts.network.layout.codes);
    this.#loggedStep = steps;
  }

  async toTheEnd(): Promise<void> {
    const { plan, network, observer } = this.parts;
    const stepping = this.#stepAndSave();
    onAbort(observer.signal, () => {
      this.#stopping = true;
      observer.saving?.(stepping.then(() => true));
    });
    await stepping;
    if (this.#stopping) throw new SpeechError("ABORTED", "Training was stopped before its end.");
    await writeWhole(`${plan.out}.yaml`, [stringify({ model_params: network.modelParams })]);
    await this.#write(plan.out);
    await this.#judge();
    observer.inform(`Wrote ${plan.out}, and its config for RepCodec's own code. To train on, raise --steps.`);
  }

  async #stepAndSave(): Promise<void> {
    const { schedule, plan } = this.parts;
    while (this.steps < schedule.steps && !this.#stopping) {
      await this.#step();
      const last = this.steps === schedule.steps;
      const due = (every: number, since: number, mostMs: number) =>
        last || this.#stopping || this.steps % every === 0 || performance.now() > since + mostMs;
      if (due(schedule.saveEvery, this.#savedAt, MOST_UNSAVED_MS)) {
        await this.#write(checkpointOf(plan.out), schedule);
        this.#savedAt = performance.now();
      }
      if (due(schedule.logEvery, this.#loggedAt, MOST_SILENT_MS)) await this.#report();
      if (!last && !this.#stopping && this.steps % schedule.judgeEvery === 0) await this.#judge();
    }
  }

  async #step(): Promise<void> {
    const { plan, schedule, network, crops, trainer } = this.parts;
    const { batchSize, cropFrames } = schedule.decisive;
    const startCrops = Math.ceil((START_FRAMES_PER_CODE * network.layout.codes * network.stride) / cropFrames);
    const result = await trainer.call("step", {
      number: this.steps + 1,
      // The random number generator takes a 32-bit seed.
      seed: (Math.imul(plan.seed, 0x9e3779b1) + this.steps + 1) >>> 0,
      rate: rateAt(schedule, this.steps),
      crops: crops.take(this.steps * batchSize, batchSize),
      startCrops: plan.kmeansStart && this.steps === 0 ? crops.take(0, startCrops) : [],
    });
    if (!Number.isFinite(numberOf(result, "loss"))) {
      const cure = "Start anew with a lower --learning-rate, or with grad_norm in the config.";
      throw new SpeechError("TRAINING_FAILED", `The loss is no longer finite at step ${this.steps + 1}. ${cure}`);
    }
    this.steps++;
    this.#log.add(result);
  }

  async #report(): Promise<void> {
    const { schedule, network, observer } = this.parts;
    const figures = this.#log.take(this.steps);
    const seconds = (performance.now() - this.#loggedAt) / 1000 / (this.steps - this.#loggedStep);
    [this.#loggedAt, this.#loggedStep] = [performance.now(), this.steps];
    const shown = (name: "loss" | "reconstruction" | "commitment") => `${name} ${figures[name].toPrecision(5)}`;
    const loss = `${shown("loss")} (${shown("reconstruction")}, ${shown("commitment")})`;
    const usage = figures.codebooks.map((each) => describeUsage(each, network.layout.codes)).join("; ");
    observer.inform(`Step ${this.steps}/${schedule.steps}: ${loss}, ${usage}, ${seconds.toPrecision(2)} s a step.`);
    const fewest = Math.min(...figures.codebooks.map(({ perplexity }) => perplexity));
    if (this.steps === schedule.steps && fewest < 0.1 * network.layout.codes) {
      const cure = this.parts.plan.reviveCodes ? "Train for longer" : "Train for longer, or anew with --revive-codes";
      observer.warn(`The last steps used few of the codes. ${cure}.`);
    }
    await observer.figures(figures);
  }

  async #judge(): Promise<void> {
    const { trainer, data, network, observer } = this.parts;
    const heldOut = await judgeHeldOut(trainer, data, { codes: network.layout.codes, stride: network.stride });
    if (!heldOut) return;
    observer.inform(describeHeldOut(heldOut, network.layout.codes));
    await observer.figures({ step: this.steps, heldOut });
  }

  async #write(path: string, schedule?: Schedule): Promise<void> {
    const { trainer, network, crops, notes } = this.parts;
    const epochs = Math.floor((this.steps * this.parts.schedule.decisive.batchSize) / crops.perEpoch);
    await writeRepCodec(path, network, await trainer.call("state"), { steps: this.steps, epochs, notes }, schedule);
  }
}
