import { onExit, SpeechError, type TokenizerOptions } from "../core/index.js";
import { binding, type NativeTrainer, type Tensors, type TrainerOptions, toSpeechError } from "./binding.js";
import { chooseDevices, defaultThreads } from "./hardware.js";
import type { Setting } from "./spec.js";

export type Hardware = Pick<TrainerOptions, "device" | "threads">;

/** Training takes one device. Of several, the others only help to encode. */
export async function trainingHardware(options: Pick<TokenizerOptions, "device" | "threads">): Promise<Hardware> {
  const [device = "cpu"] = await chooseDevices(options.device);
  binding();
  return { device, threads: options.threads ?? defaultThreads() };
}

/** A native trainer, as promises. Calls must not overlap. */
export class Trainer {
  readonly #native: NativeTrainer;
  readonly #stopWatchingExit: () => void;

  constructor(options: TrainerOptions) {
    this.#native = new (binding().Trainer)(options);
    // Its thread must stop before the process runs libtorch's destructors.
    this.#stopWatchingExit = onExit(this.close);
  }

  async call(method: Parameters<NativeTrainer["call"]>[0], settings: Record<string, Setting> = {}): Promise<Tensors> {
    const outcome = await this.#native.call(method, settings);
    if (outcome.error?.code === "OUT_OF_MEMORY") {
      const cure = "Free some, choose another --device, or lower --memory for k-means or --batch-size for RepCodec.";
      throw new SpeechError("OUT_OF_MEMORY", `The device ran out of memory. ${cure}`);
    }
    if (outcome.error) throw toSpeechError(outcome.error);
    return outcome.value;
  }

  close = (): void => {
    this.#stopWatchingExit();
    this.#native.close();
  };
}

export function valuesOf(tensors: Tensors, name: string): Float32Array {
  const tensor = tensors[name];
  if (!tensor) throw new SpeechError("INTERNAL", `The trainer gave no ${name}.`);
  return tensor.data;
}

export function numberOf(tensors: Tensors, name: string): number {
  return valuesOf(tensors, name)[0] ?? Number.NaN;
}
