import { fstatSync } from "node:fs";
import type { CorpusOptions } from "../corpus/index.js";
import { runCorpusJob } from "../jobs/corpus-job.js";
import type { AudioTask } from "../jobs/pipeline.js";
import { checkOptions, type TokenizerOptions, tokenizerOptions } from "../options.js";
import { EXIT, exitCleanlyOnSignals } from "./exit.js";
import { JobDisplay } from "./job-display.js";

export type CorpusFlags = TokenizerOptions & CorpusOptions & { out?: string };

/** What `tokenize` and `features` both do with their flags. */
export async function runCorpusCommand(task: AudioTask, inputs: string[], flags: CorpusFlags): Promise<void> {
  const { out, split, limit, shard, ids, ...rest } = flags;
  const tokenizer = checkOptions(tokenizerOptions, rest);
  // A bar would be torn by results that reach the same terminal, as they may through a pipe.
  const bar = process.stderr.isTTY && (out !== undefined || fstatSync(process.stdout.fd).isFile());
  const display = new JobDisplay({ quiet: flags.quiet, bar });
  exitCleanlyOnSignals();
  const job = { task, inputs, corpus: { split, limit, shard, ids }, tokenizer, out };
  const { tally, files } = await runCorpusJob(job, display).finally(() => display.stop());
  display.summarize(tally, files);
  process.exitCode = tally.setAside > 0 ? EXIT.someSetAside : EXIT.done;
}
