import { spawn } from "node:child_process";
import { once } from "node:events";
import { SpeechError } from "../../core/errors.js";
import { findPrograms } from "../../setup/programs.js";

export function findSbatch(): string {
  const [program] = findPrograms(["sbatch"]);
  if (program !== undefined) return program;
  const cure = "Submit from a login node of the cluster, or print the script with --dry-run.";
  throw new SpeechError("SUBMIT_FAILED", `Slurm's sbatch is not on PATH. ${cure}`);
}

/**
 * Queues a script. What sbatch prints is passed on.
 * @returns Whether sbatch succeeded. With --wait it does not if a task failed.
 * @throws {@link SpeechError} `SUBMIT_FAILED` if it queued nothing.
 */
export async function sbatch(program: string, script: string, options: readonly string[]): Promise<boolean> {
  // That variable would count for more than the script's own --array.
  const env = { ...process.env, SBATCH_ARRAY_INX: undefined };
  const child = spawn(program, options, { env, stdio: ["pipe", "pipe", "inherit"] });
  let queued = false;
  child.stdout.once("data", () => {
    queued = true;
  });
  child.stdout.pipe(process.stdout, { end: false });
  // It leaves without reading if an option is wrong.
  child.stdin.on("error", () => {}).end(script);
  const [status] = await once(child, "close");
  if (status === 0 || queued) return status === 0;
  throw new SpeechError("SUBMIT_FAILED", "sbatch failed. Its message is above, and --dry-run prints the script.");
}
