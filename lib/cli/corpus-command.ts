import { fstatSync } from "node:fs";
import type { TokenizerOptions } from "../core/index.js";
import { checkOptions, tokenizerOptions } from "../core/option-checks.js";
import { CORPUS_OPTIONS } from "../core/option-table.js";
import type { JobCorpusOptions } from "../corpus/index.js";
import { type CorpusJob, runCorpusJob } from "../jobs/corpus-job.js";
import type { AudioTask } from "../jobs/pipeline.js";
import { recordIfSubmitted } from "../tasks/cluster/corpus-work.js";
import { withRank } from "../tasks/cluster/rank.js";
import { watchJob } from "./exit.js";
import { JobDisplay } from "./job-display.js";

export const INPUT_HELP =
  "audio files, folders, manifests, tar, Parquet and Arrow files, hf://datasets/OWNER/NAME[/CONFIG], or - for paths on stdin";

export type CorpusFlags = TokenizerOptions & JobCorpusOptions & { out?: string; fairseq?: boolean };

/** What `tokenize` and `features` both do with their flags. */
export async function runCorpusCommand(task: AudioTask, inputs: string[], flags: CorpusFlags): Promise<void> {
  const job = corpusJobOf(task, inputs, await withRank(flags));
  // Results printed to the same terminal, even through a pipe, would garble the progress bar.
  const bar = process.stderr.isTTY && (job.out !== undefined || fstatSync(process.stdout.fd).isFile());
  const display = new JobDisplay({ quiet: flags.quiet, bar, hasConditions: flags.where !== undefined });
  await recordIfSubmitted(job, await watchJob(display, () => runCorpusJob(job, display)));
}

export function corpusJobOf(task: AudioTask, inputs: string[], { out, fairseq, ...rest }: CorpusFlags): CorpusJob {
  return { task, inputs, ...corpusAndTokenizer(rest), out, fairseq };
}

export function corpusAndTokenizer(flags: TokenizerOptions & JobCorpusOptions) {
  const isOfCorpus = ([name]: [string, unknown]) => name in CORPUS_OPTIONS;
  // The order of the table enters `submit`'s key for a finished job.
  const corpus: JobCorpusOptions = Object.fromEntries(
    Object.keys(CORPUS_OPTIONS).map((name) => [name, flags[name as "split"]]),
  );
  const rest = Object.fromEntries(Object.entries(flags).filter((flag) => !isOfCorpus(flag)));
  return { corpus, tokenizer: checkOptions(tokenizerOptions, rest) };
}
