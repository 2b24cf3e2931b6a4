import { spawn } from "node:child_process";
import { once } from "node:events";
import { indicesBelow, SpeechError, usageError } from "../../core/index.js";
import { binding } from "../../engine/binding.js";
import type { JobObserver } from "../../jobs/job.js";
import { findPrograms } from "../../setup/programs.js";
import { type ArrayJob, groupOptions, rangesOf, scriptOf } from "./script.js";

/** A command that can be divided into shards. */
export interface Work extends Pick<ArrayJob, "recordAs"> {
  /** Makes every task's checks without loading the model. It downloads the model, as a node may have no network. */
  check(observer: JobObserver): Promise<void>;
  unfinished(): Promise<number[]>;
  /** Whether any input was set aside. It is called only once all shards have finished. */
  anySetAside(): Promise<boolean>;
  /** Whether the number of utterances in the corpus has changed since the shards finished. */
  outgrown?(): Promise<boolean>;
}

export interface Submission extends Omit<ArrayJob, "shards" | "recordAs"> {
  work: Work;
  /** Whether finished shards run too. */
  all?: boolean;
  wait?: boolean;
}

type Observer = JobObserver & { inform(message: string): void };

/** The script that `submit` would queue now, if any. It needs no Slurm, corpus or model. */
export async function dryRunScript(submission: Submission, observer: Observer): Promise<string> {
  checkOptions(submission);
  const { work, count, all } = submission;
  const shards = all ? indicesBelow(count) : await work.unfinished();
  const unchecked = "A dry run does not compare the inputs or the model with those of that run.";
  if (shards.length === 0) observer.inform(`${nothingLeft(count)} ${unchecked}`);
  return shards.length === 0 ? "" : scriptOf({ ...submission, shards, recordAs: work.recordAs });
}

/**
 * Queues the shards that have work left.
 * @returns Whether the work is known to be finished with inputs set aside.
 * @throws {@link SpeechError} `SUBMIT_FAILED` if sbatch refuses, or if it waited and shards are still unfinished.
 */
export async function submit(submission: Submission, observer: Observer): Promise<boolean> {
  const { work, count, options, all, wait } = submission;
  checkOptions(submission);
  const program = findSbatch();
  binding();
  await work.check(observer);

  let shards = all ? indicesBelow(count) : await work.unfinished();
  if (shards.length === 0 && (await work.outgrown?.())) shards = indicesBelow(count);
  if (shards.length === 0) observer.inform(nothingLeft(count));
  else {
    observer.inform(`Submitting ${shards.length} of ${count} shards: ${rangesOf(shards)}.`);
    const script = scriptOf({ ...submission, shards, recordAs: work.recordAs });
    const succeeded = await sbatch(program, script, wait ? ["--wait", ...options] : options);
    const left = wait ? await work.unfinished() : [];
    if (left.length > 0) {
      const cure = "Their logs say why. The same command submits them again.";
      throw new SpeechError("SUBMIT_FAILED", `These of the ${count} shards did not finish: ${rangesOf(left)}. ${cure}`);
    }
    // A shard that finished earlier still looks finished if its new run failed at once, so check sbatch's status too.
    if (!succeeded) throw new SpeechError("SUBMIT_FAILED", "Slurm reports a task that failed. Its log says why.");
    if (wait) observer.inform("Every shard has finished.");
  }
  return wait === true && (await work.anySetAside());
}

function checkOptions({ options }: Submission): void {
  // sbatch accepts abbreviated long options, so the prefixes of --array and --wrap are refused too.
  const taken = groupOptions(options).find(([flag]) => /^(-a|--(ar(r|ra|ray)?|wr(a|ap)?)(=|$))/.test(flag));
  if (!taken) return;
  const cure = "Leave it out. --shards sets the array, and --max-parallel how many of its tasks run at once.";
  throw usageError(`submit makes the array and its script, so ${taken[0]} can't apply. ${cure}`);
}

function nothingLeft(count: number): string {
  return `All ${count} shards are finished, so nothing was submitted. --all runs them again, to take up changed inputs.`;
}

function findSbatch(): string {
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
async function sbatch(program: string, script: string, options: readonly string[]): Promise<boolean> {
  // SBATCH_ARRAY_INX would override the script's own --array.
  const env = { ...process.env, SBATCH_ARRAY_INX: undefined };
  const child = spawn(program, options, { env, stdio: ["pipe", "pipe", "inherit"] });
  let queued = false;
  child.stdout.once("data", () => {
    queued = true;
  });
  child.stdout.pipe(process.stdout, { end: false });
  // If an option is wrong, sbatch exits without reading the script, so ignore the broken pipe.
  child.stdin.on("error", () => {}).end(script);
  const [status] = await once(child, "close");
  if (status === 0 || queued) return status === 0;
  throw new SpeechError("SUBMIT_FAILED", "sbatch failed. Its message is above, and --dry-run prints the script.");
}
