import { spawnSync } from "node:child_process";
import { join } from "node:path";
import { PACKAGE_ROOT } from "../core/paths.js";
import type { Card } from "./gpu.js";

/** What the addon says of itself. */
export interface Probe {
  torchVersion: string;
  cpuCapability: string;
  onednn: boolean;
  sndfileVersion: string;
  soxrVersion: string;
  /** Whether libtorch's CUDA library loads, which needs no card. */
  cudaLoaded: boolean;
  /** The number of GPUs on which a test kernel ran. */
  cudaDevices: number;
  /** Why the CUDA library did not load or a GPU could not be used. It is empty if nothing went wrong. */
  cudaProblem: string;
  /** The cards that the driver lists, unless it could not say. */
  gpus?: Card[];
}

export type ProbeOutcome = { probe: Probe; problem?: undefined } | { probe?: undefined; problem: string };

/** Loads the addon in a child process, where a crash or a hung driver can be reported. */
export function probeAddon(): ProbeOutcome {
  const script = join(PACKAGE_ROOT, "dist/setup/probe-child.js");
  const { status, signal, error, output } = spawnSync(process.execPath, [script], {
    encoding: "utf8",
    timeout: 120_000,
    killSignal: "SIGKILL",
    // The answer comes on descriptor 3, because libraries may print anything on stdout and stderr.
    stdio: ["ignore", "ignore", "pipe", "pipe"],
  });
  if (status === 0 && output[3]) return JSON.parse(output[3]);
  const ending = error?.message ?? signal ?? `exit status ${status}`;
  const problem = `Loading the addon ended its process (${ending}).`;
  return { problem: [problem, output?.[2]?.trim(), "Run `speechtok setup --reset`."].filter(Boolean).join("\n") };
}
