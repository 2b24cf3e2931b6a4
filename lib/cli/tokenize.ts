import type { Command } from "commander";
import type { CorpusFlags } from "../jobs/corpus-job.js";
import { INPUT_HELP, runCorpusCommand } from "./corpus-command.js";
import { addCorpusFlags, addOptions, addTokenizerFlags } from "./flags.js";

const EXAMPLES = `
With no model named, it uses the default preset.

Examples:
  speechtok tokenize hello.flac
  speechtok tokenize LibriSpeech/ --encoder vox_pretrained.pt --layer 18 \\
    --quantizer data2vec_large_l18.pkl --out 'tkns/{split}.npz'`;

export function addTokenizeCommand(program: Command): void {
  const command = program
    .command("tokenize")
    .description("turn speech into discrete tokens")
    .argument("<input...>", INPUT_HELP)
    .option(
      "--out <path>",
      "a folder for a store; or .parquet, .jsonl, .npz, .npy, .km, .txt, .tar or .bin, which may hold {split}, {shard} and {part} (default: JSON Lines on stdout)",
    )
    .addHelpText("after", EXAMPLES)
    .action((inputs: string[], flags: CorpusFlags) => runCorpusCommand("tokenize", inputs, flags));
  addCorpusFlags(addTokenizerFlags(addOptions(command, "fairseq", "dedup", "bpe")));
}
