// A RepCodec checkpoint in the layout of the original's trainer, with our notes as one more entry.

import { resolve } from "node:path";
import { type JsonObject, SpeechError } from "../../core/index.js";
import type { Tensors } from "../../engine/binding.js";
import { valuesOf } from "../../engine/trainer.js";
import { NOTES_KEY, pickledNotes } from "../../families/common/notes.js";
import { Selection } from "../../families/common/selection.js";
import { repcodecWeights } from "../../families/repcodec/index.js";
import { inOurLayout, type Slot } from "../../families/repcodec/tensors.js";
import { openContainer } from "../../io/container.js";
import { member, membersOf } from "../../io/pickle/python.js";
import { float, type Pickled, tuple } from "../../io/pickle/writer.js";
import { invalid } from "../../io/problems.js";
import type { TensorRef } from "../../io/tensor.js";
import { stateDict } from "../../io/torch/tensors.js";
import { type AddTensor, writeTorchFile } from "../../io/torch/writer.js";
import { type Network, rateAt, type Schedule } from "./repcodec-config.js";

const MOMENTS = { mean: "exp_avg", square: "exp_avg_sq" };

export interface Progress {
  steps: number;
  epochs: number;
  notes: JsonObject;
}

/** Writes a checkpoint. If `schedule` is given, the optimiser's state is included so that training can resume. */
export function writeRepCodec(
  path: string,
  network: Network,
  state: Tensors,
  { steps, epochs, notes }: Progress,
  schedule?: Schedule,
): Promise<void> {
  return writeTorchFile(path, (tensor) => {
    const saved = ({ name, shape, transposed }: Slot) =>
      tensor(valuesOf(state, name), shape, transposed && [1, shape[0] as number]);
    const weights = new Map([...network.parameters, ...network.codebooks].map((slot) => [slot.key, saved(slot)]));
    return {
      model: { repcodec: weights },
      ...(schedule && trainerState(network, state, steps, schedule, tensor)),
      steps,
      epochs,
      [NOTES_KEY]: JSON.stringify(notes),
    };
  });
}

function trainerState({ parameters }: Network, state: Tensors, steps: number, schedule: Schedule, tensor: AddTensor) {
  const { rate, beta1, beta2, epsilon, weightDecay, decoupled, rateSteps, rateFactor } = schedule.decisive;
  const moments = parameters.map(({ name, shape }, index): [number, Pickled] => {
    const pair = Object.entries(MOMENTS).map(([ours, key]) => [key, tensor(valuesOf(state, `${ours}.${name}`), shape)]);
    return [index, { step: tensor(Float32Array.of(steps), []), ...Object.fromEntries(pair) }];
  });
  const lr = float(rateAt(schedule, steps));
  const group = {
    ...{ lr, initial_lr: float(rate), betas: tuple(float(beta1), float(beta2)), eps: epsilon },
    ...{ weight_decay: weightDecay, decoupled_weight_decay: decoupled, amsgrad: false, params: [...parameters.keys()] },
  };
  const scheduler = { step_size: rateSteps, gamma: rateFactor, base_lrs: [rate], last_epoch: steps, _last_lr: [lr] };
  return {
    optimizer: { repcodec: { state: new Map(moments), param_groups: [group] } },
    scheduler: { repcodec: { ...scheduler, _step_count: steps + 1 } },
  };
}

export async function readRepCodec(given: string) {
  const path = resolve(given);
  const container = await openContainer(path);
  const root = container.kind === "torch" ? container.root : undefined;
  const model = repcodecWeights(path, root);
  if (!model) throw invalid(path, "is not a RepCodec checkpoint", "Name one, or move this file away");
  return {
    steps: Number(member(root, "steps") ?? 0),
    notes: pickledNotes(path, root),
    async tensors({ parameters, codebooks }: Network, withMoments: boolean): Promise<Record<string, TensorRef>> {
      const weights = new Map(model);
      const slots = [...parameters, ...codebooks];
      const optimizer = membersOf(member(member(member(root, "optimizer"), "repcodec"), "state"));
      for (const [index, { name, shape }] of withMoments ? parameters.entries() : []) {
        for (const [ours, key] of Object.entries(MOMENTS)) {
          const tensor = stateDict(path, optimizer?.get(index)).get(key);
          if (tensor) weights.set(`${key} of ${name}`, tensor);
          slots.push({ name: `${ours}.${name}`, key: `${key} of ${name}`, shape });
        }
      }
      const cure = "Give the config that it was trained with.";
      const mismatch = (cause: string) => new SpeechError("MODEL_MISMATCH", `${path} ${cause}. ${cure}`);
      const selection = new Selection(path, weights, mismatch);
      for (const { name, key, shape } of slots) selection.take(name, key, shape);
      return inOurLayout(slots, await selection.locate());
    },
  };
}
