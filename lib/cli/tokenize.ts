import type { Command } from "commander";
import { type CorpusFlags, INPUT_HELP, runCorpusCommand } from "./corpus-command.js";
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
      "a folder for a store; or .npz, .npy, .jsonl, .km, .parquet or .bin, which may hold {split} and {shard} (default: JSON Lines on stdout)",
    )
    .option("--fairseq", "write a .tsv and dict.km.txt beside each .km, for HuBERT's training")
    .addHelpText("after", EXAMPLES)
    .action((inputs: string[], flags: CorpusFlags) => runCorpusCommand("tokenize", inputs, flags));
  addCorpusFlags(addTokenizerFlags(addOptions(command, "dedup", "bpe")));
}
