// What the drop-ins share: their extra flags, their log, and the run of their job.

import type { Command } from "commander";
import { type FlagNames, rethrowWith, reword, type TokenizerOptions, usageError } from "../../core/index.js";
import { checkOptions, tokenizerOptions } from "../../core/option-checks.js";
import type { Shard } from "../../corpus/shard.js";
import type { Task } from "../../engine/binding.js";
import { type Job, runJob } from "../../jobs/job.js";
import { watchJob } from "../exit.js";
import { addRunFlags, layerFlag } from "../flags.js";
import { JobDisplay, type LineStyle } from "../job-display.js";
import { EXTRAS, pythonInt } from "./argparse.js";

export type Extras = Pick<TokenizerOptions, "device" | "precision" | "threads" | "quiet">;

export interface OriginalScript {
  /** The logger name that the original script prints. */
  logger: string;
  /** The original's last line, which scripts look for. */
  lastWords: string;
  names: FlagNames;
}

export function addExtras(command: Command): Command {
  return addRunFlags(command, { heading: EXTRAS });
}

export const LAYER_HELP = "the block whose output is taken, from 1, or final for the model's output";

export function layerArgument(text: string): ReturnType<typeof layerFlag> {
  return layerFlag(/\d/.test(text) ? String(pythonInt(text)) : text);
}

export function shardOf(rank: number, nshard: number): Shard {
  if (rank < nshard) return { index: rank, count: nshard };
  throw usageError(`rank must be from 0 to ${nshard - 1} when nshard is ${nshard}, not ${rank}.`);
}

export async function runDropIn<Kind extends Task>(
  { logger, lastWords, names }: OriginalScript,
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

const LEVELS = new Map(
  Object.entries({ NOTSET: 0, DEBUG: 10, INFO: 20, WARN: 30, WARNING: 30, ERROR: 40, FATAL: 50, CRITICAL: 50 }),
);
const [INFO, WARNING] = [20, 30];

/**
 * Shows a job in the line format of the original scripts, from the level that LOGLEVEL names. An utterance that is set
 * aside is named at every level.
 * @param names - Applied to each warning.
 */
export function pythonLog(logger: string, quiet: boolean, names: FlagNames = {}): JobDisplay {
  const asked = process.env.LOGLEVEL || "INFO";
  const least = LEVELS.get(asked.toUpperCase());
  const style: LineStyle = (level, message) => {
    if (level === "WARNING" && (least ?? INFO) > WARNING) return undefined;
    return [localTime(), level, logger, level === "WARNING" ? reword(message, names) : message].join(" | ");
  };
  const display = new JobDisplay({ quiet: quiet || (least ?? INFO) > INFO, style });
  if (least === undefined)
    display.warn(`LOGLEVEL is ${asked}, not DEBUG, INFO, WARNING, ERROR or CRITICAL. Using INFO.`);
  return display;
}

function localTime(): string {
  const now = new Date();
  return new Date(now.getTime() - now.getTimezoneOffset() * 60_000).toISOString().slice(0, 19).replace("T", " ");
}
