// What the drop-ins share: their extra flags, their log, and the run of their job.

import type { Command } from "commander";
import { SpeechError } from "../../core/errors.js";
import { checkOptions, tokenizerOptions } from "../../core/option-checks.js";
import type { TokenizerOptions } from "../../core/options.js";
import { type FlagNames, rethrowWith } from "../../core/reword.js";
import type { Shard } from "../../corpus/shard.js";
import type { Task } from "../../engine/binding.js";
import { type Job, runJob } from "../../jobs/job.js";
import { addRunFlags, layerFlag } from "../flags.js";
import type { JobDisplay } from "../job-display.js";
import { watchJob } from "../watch-job.js";
import { EXTRAS, pythonInt } from "./argparse.js";
import { pythonLog } from "./python-log.js";

export type Extras = Pick<TokenizerOptions, "device" | "precision" | "threads" | "quiet">;

export interface Voice {
  /** The original's name in its log. */
  logger: string;
  /** The original's last line, which scripts look for. */
  lastWords: string;
  names: FlagNames;
}

export function addExtras(command: Command): Command {
  return addRunFlags(command, { heading: EXTRAS });
}

export function layerArgument(text: string): ReturnType<typeof layerFlag> {
  return layerFlag(/\d/.test(text) ? String(pythonInt(text)) : text);
}

export function shardOf(rank: number, nshard: number): Shard {
  if (rank < nshard) return { index: rank, count: nshard };
  throw new SpeechError(
    "INVALID_ARGUMENT",
    `rank must be from 0 to ${nshard - 1} when nshard is ${nshard}, not ${rank}.`,
  );
}

export async function runDropIn<Kind extends Task>(
  { logger, lastWords, names }: Voice,
  { device, precision, threads, quiet = false }: Extras,
  plan: (extras: Extras, log: JobDisplay) => Job<Kind> | Promise<Job<Kind>>,
): Promise<void> {
  const log = pythonLog(logger, quiet, names);
  try {
    const extras = checkOptions(tokenizerOptions, { device, precision, threads });
    const tally = await watchJob(log, async () => runJob(await plan(extras, log), log));
    if (tally.setAside === 0) log.inform(lastWords);
  } catch (error) {
    rethrowWith(names)(error);
  }
}
