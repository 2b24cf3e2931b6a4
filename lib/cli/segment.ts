import type { Command } from "commander";
import type { JobCorpusOptions } from "../corpus/index.js";
import { runSegmentJob } from "../jobs/segment-job.js";
import { withRank } from "../tasks/cluster/rank.js";
import { INPUT_HELP } from "./corpus-command.js";
import { watchJob } from "./exit.js";
import { addCorpusFlags, addOptions } from "./flags.js";
import { JobDisplay } from "./job-display.js";

const EXAMPLES = `
Without --segment, it cuts at pauses, as --segment vad does.

Examples:
  speechtok segment podcasts/ --out segments.jsonl
  speechtok segment talk.mp3 --max-segment 15 --join-pauses 0`;

export function addSegmentCommand(program: Command): void {
  const command = program
    .command("segment")
    .description("cut long recordings into utterances, and write those as a manifest")
    .argument("<input...>", INPUT_HELP)
    .option("--out <file>", "the manifest, in JSON Lines (default: stdout)")
    .addHelpText("after", EXAMPLES)
    .action(async (inputs: string[], flags: JobCorpusOptions & { out?: string; quiet?: boolean }) => {
      const { out, quiet, ...corpus } = await withRank(flags);
      const display = new JobDisplay({
        quiet,
        bar: process.stderr.isTTY && out !== undefined,
        hasConditions: corpus.where !== undefined,
      });
      await watchJob(display, () => runSegmentJob({ inputs, corpus, out }, display));
    });
  addCorpusFlags(addOptions(command, "quiet"));
}
