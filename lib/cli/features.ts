import type { Command } from "commander";
import type { CorpusFlags } from "../jobs/corpus-job.js";
import { INPUT_HELP, runCorpusCommand } from "./corpus-command.js";
import { addCorpusFlags, addTokenizerFlags } from "./flags.js";

const EXAMPLE = `
Example:
  speechtok features clips/ --encoder facebook/wav2vec2-base-960h --layer 6 --out features.npy`;

export function addFeaturesCommand(program: Command): void {
  const command = program
    .command("features")
    .description("write the output of an encoder layer, or of several side by side")
    .argument("<input...>", INPUT_HELP)
    .requiredOption(
      "--out <path>",
      "a folder for a store; or .npz, .parquet, .tar, or .npy with its .len, which may hold {split}, {shard} and {part}",
    )
    .addHelpText("after", EXAMPLE)
    .action((inputs: string[], flags: CorpusFlags) => runCorpusCommand("features", inputs, flags));
  addCorpusFlags(addTokenizerFlags(command));
}
