import { fstatSync } from "node:fs";
import type { CorpusOptions } from "../corpus/index.js";
import { runCorpusJob } from "../jobs/corpus-job.js";
import type { AudioTask } from "../jobs/pipeline.js";
import { checkOptions, type TokenizerOptions, tokenizerOptions } from "../options.js";
import { JobDisplay } from "./job-display.js";
import { watchJob } from "./watch-job.js";

export type CorpusFlags = TokenizerOptions & CorpusOptions & { out?: string; fairseq?: boolean };

/** What `tokenize` and `features` both do with their flags. */
export async function runCorpusCommand(task: AudioTask, inputs: string[], flags: CorpusFlags): Promise<void> {
  const { out, fairseq, split, limit, shard, ids, audioRoot, minDuration, maxDuration, allowCommands, ...rest } = flags;
  const tokenizer = checkOptions(tokenizerOptions, rest);
  // A bar would be torn by results that reach the same terminal, as they may through a pipe.
  const bar = process.stderr.isTTY && (out !== undefined || fstatSync(process.stdout.fd).isFile());
  const display = new JobDisplay({ quiet: flags.quiet, bar });
  const corpus = { split, limit, shard, ids, audioRoot, minDuration, maxDuration, allowCommands };
  const job = { task, inputs, corpus, tokenizer, out, fairseq };
  await watchJob(display, () => runCorpusJob(job, display));
}
