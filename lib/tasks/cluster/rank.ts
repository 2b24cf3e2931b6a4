// Which of a launcher's processes this one is, from the variables of Slurm and torchrun.

import { type SpeechError, usageError } from "../../core/index.js";
import type { Shard } from "../../corpus/shard.js";
import { chooseDevices } from "../../engine/hardware.js";
import { outputOf } from "../../setup/programs.js";

type Variables = Record<string, string | undefined>;

export interface Rank extends Shard {
  /** Its number among the processes of its machine. */
  local?: number;
}

/** Turns `--shard auto` into I/N, and gives each of a machine's processes its own GPU unless one was named. */
export async function withRank<Flags extends { shard?: string; device?: string }>(flags: Flags): Promise<Flags> {
  if (flags.shard !== "auto") return flags;
  const { index, count, local } = rankFrom(process.env);
  const chooses = local !== undefined && (flags.device ?? "auto") === "auto";
  // A launcher that binds GPUs shows each process only its own.
  const devices = chooses ? await chooseDevices("all") : [flags.device];
  return { ...flags, shard: `${index}/${count}`, device: devices[(local ?? 0) % devices.length] };
}

/** Launchers nest: each task of an array may start srun's tasks, and each of those torchrun's. */
export function rankFrom(env: Variables): Rank {
  const [step, workers] = [stepRank(env), torchrunRank(env)];
  // A torchrun that spans machines already counts srun's tasks, as do RANK and WORLD_SIZE when set by hand.
  const spansStep = workers !== undefined && numberIn(env, "LOCAL_WORLD_SIZE") !== workers.count;
  const levels = [arrayRank(env), spansStep ? undefined : step, workers].filter((level) => level !== undefined);
  if (levels.length === 0) {
    const launchers = "a Slurm array (SLURM_ARRAY_TASK_ID), of srun (SLURM_PROCID) or of torchrun (RANK, WORLD_SIZE)";
    throw refuse(`This is no task of ${launchers}`, "Start it with one of those, or give --shard I/N");
  }
  return levels.reduce((outer, inner) => ({
    index: outer.index * inner.count + inner.index,
    count: outer.count * inner.count,
    local: inner.local ?? outer.local,
  }));
}

function torchrunRank(env: Variables): Rank | undefined {
  // Without WORLD_SIZE, a variable named RANK could mean anything.
  return env.WORLD_SIZE ? pairIn(env, "RANK", "WORLD_SIZE", "LOCAL_RANK") : undefined;
}

function stepRank(env: Variables): Rank | undefined {
  if (!env.SLURM_PROCID) return undefined;
  if (env.SLURM_STEP_NUM_TASKS) return pairIn(env, "SLURM_PROCID", "SLURM_STEP_NUM_TASKS", "SLURM_LOCALID");
  // A batch script is told that it is task 0 of SLURM_NTASKS, but it runs once.
  return env.ENVIRONMENT === "BATCH" ? undefined : pairIn(env, "SLURM_PROCID", "SLURM_NTASKS", "SLURM_LOCALID");
}

function arrayRank(env: Variables): Rank | undefined {
  const id = numberIn(env, "SLURM_ARRAY_TASK_ID");
  if (id === undefined) return undefined;
  const [min = 0, max, stated] = ["MIN", "MAX", "COUNT"].map((name) => numberIn(env, `SLURM_ARRAY_TASK_${name}`));
  const step = numberIn(env, "SLURM_ARRAY_TASK_STEP") || 1;
  const slots = max === undefined ? stated : Math.floor((max - min) / step) + 1;
  const count = stated ?? slots;
  if (count === undefined) throw refuse("SLURM_ARRAY_TASK_ID is set, but SLURM_ARRAY_TASK_COUNT is not");

  const index = count === slots ? (id - min) / step : idsWithGaps(env, [min, id, max ?? id], count).indexOf(id);
  if (Number.isInteger(index) && index >= 0 && index < count) return { index, count };
  throw refuse(`SLURM_ARRAY_TASK_ID is ${id}, which is not one of ${count} tasks from ${min} in steps of ${step}`);
}

/** Finds the task ids of an array such as 1,4,9,16. Only squeue lists them, until Slurm forgets a finished task. */
function idsWithGaps(env: Variables, [min, id, max]: [number, number, number], count: number): number[] {
  if (count <= 3) return count === 3 ? [min, id === max ? Number.NaN : id, max] : [min, max];
  const job = numberIn(env, "SLURM_ARRAY_JOB_ID");
  const flags = ["--noheader", "--array", "--states=all", "--format=%K", `--jobs=${job}`];
  const listed = job === undefined ? undefined : outputOf("squeue", flags);
  const ids = [...new Set(listed?.match(/\d+/g))].map(Number).sort((a, b) => a - b);
  if (ids.length === count) return ids;
  const problem = `The array has gaps, and squeue names ${ids.length} of its ${count} tasks`;
  const cure = 'Use a plain range, or give --shard "$SLURM_ARRAY_TASK_ID/N"';
  throw refuse(`${problem}, so this one's place is unknown`, cure);
}

function pairIn(env: Variables, indexName: string, countName: string, localName: string): Rank {
  const [index, count] = [numberIn(env, indexName), numberIn(env, countName)];
  if (index !== undefined && count !== undefined && index < count)
    return { index, count, local: numberIn(env, localName) };
  const shown = `${indexName} is ${index ?? "not set"} and ${countName} is ${count ?? "not set"}`;
  throw refuse(`${shown}, but the first must be below the second`);
}

function numberIn(env: Variables, name: string): number | undefined {
  const text = env[name];
  if (!text) return undefined;
  if (/^\d{1,9}$/.test(text)) return Number(text);
  throw refuse(`${name} is ${JSON.stringify(text)}, not a whole number`);
}

function refuse(problem: string, cure = "Correct that, or give --shard I/N"): SpeechError {
  return usageError(`--shard auto: ${problem}. ${cure}.`);
}
