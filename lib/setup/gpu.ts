import { constants, existsSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { mayAccess, readOrEmpty } from "./files.js";
import { findPrograms, outputOf } from "./programs.js";

export interface Card {
  name: string;
  /** Its compute capability, such as 7.5. */
  capability: number;
}

const DRIVER_LIBRARY = "libcuda.so.1";
/** The loader always searches these. A container's ld.so.cache may be older than the driver mounted into it. */
const SYSTEM_FOLDERS = ["/usr/lib/x86_64-linux-gnu", "/usr/lib/aarch64-linux-gnu", "/usr/lib64", "/usr/lib"];

/**
 * Whether an NVIDIA GPU is visible to this process. It loads nothing, so it does not tell whether CUDA works.
 * @param root - The root of the file system to look in.
 */
export function gpuDriverPresent(root = "/"): boolean {
  const visible = process.env.CUDA_VISIBLE_DEVICES?.trim();
  if (visible === "" || visible?.startsWith("-")) return false;
  return hasDeviceNode(root) && hasDriverLibrary(root);
}

/** A Slurm job that asked for no GPU may still see those of its node, which belong to other jobs. */
export function inJobWithoutGpu(env = process.env): boolean {
  const grants = [env.SLURM_JOB_GPUS, env.SLURM_STEP_GPUS, env.SLURM_GPUS_ON_NODE, env.CUDA_VISIBLE_DEVICES];
  // Older releases of Slurm write this word where there is none.
  return Boolean(env.SLURM_JOB_ID) && grants.every((grant) => !grant || grant === "NoDevFiles");
}

/** The NVIDIA driver's version, such as `580.65.06`. */
export function gpuDriverVersion(): string | undefined {
  // WSL lacks this file, so nvidia-smi is the fallback.
  const text = readOrEmpty("/proc/driver/nvidia/version", "latin1") || askNvidiaSmi("driver_version").join();
  return /\b\d{3,}\.\d+(\.\d+)?\b/.exec(text)?.[0];
}

/** Lists the cards through nvidia-smi, because set-up has no addon to ask yet. */
export function installedCards(): Card[] {
  return askNvidiaSmi("compute_cap,name").flatMap((line) => {
    const [, capability, name] = /^(\d+\.\d+), (.+)$/.exec(line) ?? [];
    return name ? [{ name, capability: Number(capability) }] : [];
  });
}

/** Returns one line for each card, or none if nvidia-smi is missing or fails. */
function askNvidiaSmi(fields: string): string[] {
  const [program] = findPrograms(["nvidia-smi"]);
  const output = program && outputOf(program, [`--query-gpu=${fields}`, "--format=csv,noheader"]);
  return output ? output.trim().split("\n") : [];
}

function hasDeviceNode(root: string): boolean {
  const devices = join(root, "dev");
  if (!existsSync(devices)) return false;
  // WSL shows every GPU as dxg.
  const nodes = readdirSync(devices).filter((name) => /^(nvidia\d+|dxg)$/.test(name));
  // Under a cgroup, the device files of other jobs' cards are still listed, but can't be used.
  return nodes.some((name) => mayAccess(join(devices, name), constants.R_OK | constants.W_OK));
}

function hasDriverLibrary(root: string): boolean {
  const folders = [...(process.env.LD_LIBRARY_PATH?.split(":").filter(Boolean) ?? []), ...SYSTEM_FOLDERS];
  return (
    folders.some((folder) => existsSync(join(root, folder, DRIVER_LIBRARY))) ||
    readOrEmpty(join(root, "etc/ld.so.cache"), "latin1").includes(DRIVER_LIBRARY)
  );
}
