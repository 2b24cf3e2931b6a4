import { fstatSync } from "node:fs";
import { type CorpusFlags, corpusJobOf, runCorpusJob } from "../jobs/corpus-job.js";
import type { AudioTask } from "../jobs/pipeline.js";
import { recordIfSubmitted } from "../tasks/cluster/corpus-work.js";
import { withRank } from "../tasks/cluster/rank.js";
import { watchJob } from "./exit.js";
import { JobDisplay } from "./job-display.js";

export const INPUT_HELP =
  "audio files, folders, manifests, tar, Parquet and Arrow files, hf://datasets/OWNER/NAME[/CONFIG], or - for paths on stdin";

/** What `tokenize` and `features` both do with their flags. */
export async function runCorpusCommand(task: AudioTask, inputs: string[], flags: CorpusFlags): Promise<void> {
  const job = corpusJobOf(task, inputs, await withRank(flags));
  // Results printed to the same terminal, even through a pipe, would garble the progress bar.
  const bar = process.stderr.isTTY && (job.out !== undefined || fstatSync(process.stdout.fd).isFile());
  const display = new JobDisplay({ quiet: flags.quiet, bar, hasConditions: flags.where !== undefined });
  await recordIfSubmitted(job, await watchJob(display, () => runCorpusJob(job, display)));
}
