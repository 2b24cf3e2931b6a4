import { readFileSync } from "node:fs";
import { availableParallelism } from "node:os";
import { SpeechError } from "../errors.js";
import type { Precision } from "../options.js";
import { gpuDriverPresent } from "../setup/addon.js";
import { binding } from "./binding.js";

/** A GPU that is visible is chosen even if it will not work: that is an error to show, not a reason to run slowly. */
export async function chooseDevices(wanted = "auto"): Promise<string[]> {
  if (wanted === "auto" || wanted === "all") {
    if (!gpuDriverPresent()) return ["cpu"];
    const counted = wanted === "all" ? await binding().countGpus() : { value: 1 };
    // With none usable, opening the first tells why.
    return Array.from({ length: Math.max(1, counted.error ? 0 : counted.value) }, (_, index) => `cuda:${index}`);
  }
  const devices = wanted.split(",").map((device) => (device === "cuda" ? "cuda:0" : device));
  if (devices.some((device) => device !== "cpu") && !gpuDriverPresent()) {
    const cure = "Check `nvidia-smi` and CUDA_VISIBLE_DEVICES, or pass --device cpu.";
    throw new SpeechError(
      "DEVICE_UNAVAILABLE",
      `The device ${wanted} can't be used: no NVIDIA GPU is visible. ${cure}`,
    );
  }
  return devices;
}

/** Asks for no device, so it also answers on a cluster's login node. */
export function meansGpu(wanted = "auto"): boolean {
  return wanted === "auto" || wanted === "all" ? gpuDriverPresent() : wanted.includes("cuda");
}

/** The precisions that are quicker than fp32 on a GPU, or on this CPU. */
export function quickPrecisions(gpu: boolean): Precision[] {
  return gpu ? ["fp16", "bf16"] : binding().quickPrecisions();
}

/** More threads than a container's CPU quota would spend it waiting on each other. */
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
