// The batch script of a job array.

import { join } from "node:path";
import { PACKAGE_ROOT, SpeechError, shellWord, usageError } from "../../core/index.js";

/** Signals that end a shell unless it traps them. With --signal=B:, Slurm signals only the shell. */
const SIGNALS = "HUP INT QUIT ABRT USR1 USR2 ALRM TERM XCPU";

/** Tells a task the key of its job. */
export const JOB_KEY_VARIABLE = "SPEECHTOK_SUBMITTED_JOB";

export interface ArrayJob {
  /** speechtok's arguments, without --shard. */
  command: string[];
  count: number;
  /** The indices of the shards to run, in ascending order. Each is also its task's id in the array. */
  shards: number[];
  maxParallel?: number;
  /** The options for sbatch, as the user gave them. */
  options: string[];
  /** For a job whose output keeps no record of its own: the key under which each task records that it finished. */
  recordAs?: string;
}

export function scriptOf({ command, count, shards, maxParallel, options, recordAs }: ArrayJob): string {
  const words = [process.execPath, join(PACKAGE_ROOT, "bin/speechtok.js"), ...command].map(shellWord);
  words.splice(words.includes("--") ? words.indexOf("--") : words.length, 0, `--shard "$SLURM_ARRAY_TASK_ID/${count}"`);
  const directives = [
    `--job-name=speechtok-${command[0]}`,
    `--array=${rangesOf(shards)}${maxParallel === undefined ? "" : `%${maxParallel}`}`,
    "--requeue",
    "--open-mode=append",
    ...groupOptions(options).map(directiveOf),
  ];
  const lines = [
    "#!/bin/sh",
    ...directives.map((directive) => `#SBATCH ${directive}`),
    "",
    `cd ${shellWord(process.cwd())} || exit 1`,
    "# If a signal ended this shell, Slurm would kill speechtok before it had saved. So speechtok is told to stop.",
    `trap 'kill -TERM $! 2>/dev/null' ${SIGNALS}`,
    `${recordAs ? `${JOB_KEY_VARIABLE}=${recordAs} ` : ""}${words.join(" ")} &`,
    "# A trapped signal ends the wait early.",
    "while wait $!; status=$?; kill -0 $! 2>/dev/null; do :; done",
    "# 3 is a finished shard that set some inputs aside. To Slurm, anything but 0 is a failure.",
    '[ "$status" -eq 0 ] || [ "$status" -eq 3 ] || exit "$status"',
  ];
  return `${lines.join("\n")}\n`;
}

/** Formats shard indices as --array takes them, such as 0-2,5. */
export function rangesOf(shards: readonly number[]): string {
  const ranges: [first: number, last: number][] = [];
  for (const shard of shards) {
    const latest = ranges.at(-1);
    if (latest?.[1] === shard - 1) latest[1] = shard;
    else ranges.push([shard, shard]);
  }
  return ranges.map(([first, last]) => (first === last ? `${first}` : `${first}-${last}`)).join(",");
}

/**
 * Pairs each option with its value, where the value is a separate word.
 * @throws {@link SpeechError} `INVALID_ARGUMENT` for a stray word, which sbatch would run in place of our script.
 */
export function groupOptions(words: readonly string[]): [flag: string, value?: string][] {
  const groups: [string, string?][] = [];
  for (const word of words) {
    const latest = groups.at(-1);
    if (/^-./.test(word)) groups.push([word]);
    else if (latest?.length === 1 && !latest[0].includes("=")) latest.push(word);
    else {
      const cure = "Slurm's options go before --, and the command after it: submit --shards 8 -p gpu -- tokenize ...";
      throw usageError(`${JSON.stringify(word)} is not an option. ${cure}`);
    }
  }
  return groups;
}

/** A directive must fit on one line. sbatch also gets the exact options as arguments, which override directives. */
function directiveOf([flag, value]: [string, string?]): string {
  const quoted = (text: string) =>
    /^[\w%+,./:=@-]+$/.test(text) ? text : `"${text.replace(/["\\]/g, "\\$&").replace(/[\r\n]/g, " ")}"`;
  return value === undefined ? quoted(flag) : `${quoted(flag)}${flag.startsWith("--") ? "=" : " "}${quoted(value)}`;
}
