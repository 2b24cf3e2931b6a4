import { readFileSync } from "node:fs";
import { availableParallelism } from "node:os";
import { SpeechError } from "../errors.js";
import { gpuDriverPresent } from "../setup/addon.js";

/** A GPU that is visible is chosen even if it will not work: that is an error to show, not a reason to run slowly. */
export function chooseDevice(device = "auto"): string {
  if (device === "auto") return gpuDriverPresent() ? "cuda" : "cpu";
  if (device !== "cpu" && !gpuDriverPresent()) {
    const cure = "Check `nvidia-smi` and CUDA_VISIBLE_DEVICES, or pass --device cpu.";
    throw new SpeechError(
      "DEVICE_UNAVAILABLE",
      `The device ${device} can't be used: no NVIDIA GPU is visible. ${cure}`,
    );
  }
  return device;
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
