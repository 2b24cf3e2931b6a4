import { readFileSync } from "node:fs";
import { availableParallelism } from "node:os";
import { indicesBelow, type Precision, SpeechError } from "../core/index.js";
import { recallChoices } from "../setup/choices.js";
import { type Card, gpuDriverPresent, gpuDriverVersion, inJobWithoutGpu } from "../setup/gpu.js";
import { pinnedMisfit } from "../setup/gpu-fit.js";
import { binding } from "./binding.js";

/** Asks the driver for GPUs. If it can't answer but is installed, assumes one, whose use will then show the fault. */
export function gpuVisible(): boolean {
  const listed = binding().listGpus();
  return listed ? listed.length > 0 : gpuDriverPresent();
}

/** @param device - Such as `cuda:1`. */
export function cardOf(device: string): Card | undefined {
  return device === "cpu" ? undefined : binding().listGpus()?.[Number(device.split(":")[1] ?? 0)];
}

/** A GPU that is visible is chosen even if it will not work: that is an error to show, not a reason to run slowly. */
export async function chooseDevices(wanted = "auto"): Promise<string[]> {
  const chooses = wanted === "auto" || wanted === "all";
  if (!meansGpu(wanted)) return chooses ? ["cpu"] : wanted.split(",");
  const unusable = `The device ${chooses ? "cuda" : wanted} can't be used`;
  if (!gpuVisible()) {
    const cure = "Check `nvidia-smi` and CUDA_VISIBLE_DEVICES, or pass --device cpu.";
    throw new SpeechError("DEVICE_UNAVAILABLE", `${unusable}: no NVIDIA GPU is visible. ${cure}`);
  }
  const counted = await binding().countGpus();
  const count = counted.error ? 0 : counted.value;
  // If no GPU is usable, still pick the first: opening it reports the reason.
  const devices = chooses
    ? indicesBelow(wanted === "all" ? Math.max(1, count) : 1).map((index) => `cuda:${index}`)
    : wanted.split(",").map((device) => (device === "cuda" ? "cuda:0" : device));
  // Report a misfit before a model is downloaded. An old driver may work through NVIDIA's compatibility libraries.
  const cards = devices.flatMap((device) => cardOf(device) ?? []);
  const misfit = !recallChoices().libtorch && pinnedMisfit(cards, count === 0 ? gpuDriverVersion() : undefined);
  if (misfit) throw new SpeechError("DEVICE_UNAVAILABLE", `${unusable}. ${misfit}`);
  return devices;
}

/** Whether a --device value means a GPU. It opens no device, so it also works on a cluster's login node. */
export function meansGpu(wanted = "auto"): boolean {
  return wanted === "auto" || wanted === "all" ? !inJobWithoutGpu() && gpuVisible() : wanted.includes("cuda");
}

/** The precisions that are quicker than fp32 on a GPU, or on this CPU. */
export function quickPrecisions(gpu: boolean): Precision[] {
  return gpu ? ["fp16", "bf16", "bf16x3"] : binding().quickPrecisions();
}

/** The default thread count. It respects a container's CPU quota, beyond which threads only wait on each other. */
export function defaultThreads(): number {
  const asked = Number.parseInt(process.env.OMP_NUM_THREADS ?? "", 10);
  return Math.min(asked > 0 ? asked : Infinity, availableParallelism(), cpuQuota());
}

function cpuQuota(): number {
  try {
    const [quota = Number.NaN, period = 1] = readFileSync("/sys/fs/cgroup/cpu.max", "utf8").split(" ").map(Number);
    return quota > 0 ? Math.ceil(quota / period) : Infinity;
  } catch {
    return Infinity;
  }
}
