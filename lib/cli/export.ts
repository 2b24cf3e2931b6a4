import type { Command } from "commander";
import { counted, listed } from "../core/index.js";
import { type ExportJob, runExportJob } from "../jobs/export-job.js";
import { EXIT, untilSignal } from "./exit.js";
import { addOptions } from "./flags.js";
import { JobDisplay } from "./job-display.js";

const EXAMPLES = `
A template is ids, {audio}, {text} or another field, names of special tokens, and "text in quotes with {fields}".
Or it is the name of a model's own layout: orpheus, orpheus-speakers or llasa.

Examples:
  speechtok export tokens/ --out 'labels/{split}.km' --fairseq
  speechtok export tokens/ more-tokens/ --split train --out 'shards/train-{part}.tar'
  speechtok export tokens/ --dedup --bpe tokenizer.json --out corpus.bin
  speechtok export tokens/ --template '{text} 50257 {audio} <|endoftext|>' --offset 50258 \\
    --text-tokenizer openai-community/gpt2 --pack 4096 --out 'data/{split}.parquet'`;

export function addExportCommand(program: Command): void {
  const command = program
    .command("export")
    .description("write stores as files to train on, in the order of their inputs")
    .argument("<store...>", "the folder that was given to --out, or several of one recipe")
    .option(
      "--out <file>",
      ".parquet, .jsonl, .npz, .npy, .km, Kaldi's .txt, WebDataset's .tar or Megatron's .bin; may hold {split} and {part} (default: stdout)",
    )
    .addHelpText("after", EXAMPLES)
    .action(run);
  addOptions(command, "split", "partial", "fairseq", "dedup", "bpe", "restore", "quiet");
  addOptions(command.optionsGroup("Sequences for a language model:"), "template", "offset", "textTokenizer", "pack");
}

async function run(stores: string[], { quiet, ...job }: ExportJob & { quiet?: boolean }): Promise<void> {
  const display = new JobDisplay({ quiet, bar: process.stderr.isTTY && job.out !== undefined });
  const summary = await untilSignal(display, () => runExportJob(stores, job, display));
  const { done, setAside, alreadySetAside, dropped, sequences, files } = summary;
  const sentences = [
    `Exported ${counted(done, "utterance")}.`,
    sequences && `That is ${counted(sequences.tokens, "id")} in ${counted(sequences.rows, "row")}.`,
    sequences && `The vocabulary size is ${sequences.vocabSize}.`,
    setAside > 0 && `${setAside} set aside.`,
    alreadySetAside > 0 && `${alreadySetAside} had been set aside.`,
    dropped > 0 && `${dropped} had been dropped.`,
    files.length > 0 && `Wrote ${listed(files)}`,
  ];
  display.inform(sentences.filter(Boolean).join(" "));
  process.exitCode = setAside > 0 ? EXIT.someSetAside : EXIT.done;
}
