import type { Command } from "commander";
import { counted } from "../core/index.js";
import { adviceToKeepBoth, type ExportOptions, exportStore } from "../store/index.js";
import { exitCleanlyOnSignals } from "./exit.js";
import { addOptions } from "./flags.js";
import { JobDisplay } from "./job-display.js";

const EXAMPLES = `
Examples:
  speechtok export tokens/ --out 'labels/{split}.km'
  speechtok export tokens/ --dedup --bpe tokenizer.json --out corpus.bin`;

type ExportFlags = Omit<ExportOptions, "warn"> & { quiet?: boolean };

export function addExportCommand(program: Command): void {
  const command = program
    .command("export")
    .description("write a store as one file, in the order of its inputs")
    .argument("<store>", "the folder that was given to --out")
    .option("--out <file>", ".npz, .npy, .jsonl, .km, .parquet or Megatron's .bin; may hold {split} (default: stdout)")
    .option("--partial", "take what is done of an unfinished store")
    .addHelpText("after", EXAMPLES)
    .action(run);
  addOptions(command, "quiet", "dedup", "bpe");
  command.option("--restore", "undo the store's own --dedup and --bpe: a token for each frame");
}

async function run(store: string, { quiet, ...options }: ExportFlags): Promise<void> {
  exitCleanlyOnSignals();
  const display = new JobDisplay({ quiet, bar: false });
  const { survey, files } = await exportStore(store, { ...options, warn: display.warn });
  const { finished, done, failed, dropped, leftOver } = survey;
  if (!finished) display.warn(`${store} is unfinished. What is not done yet is left out, and keeps no place.`);
  if (leftOver > 0) {
    const cure = adviceToKeepBoth(survey.store, survey.inputs);
    display.warn(`Left out ${counted(leftOver, "utterance")} that the latest run did not list. ${cure}`);
  }
  const sentences = [
    `Exported ${counted(done, "utterance")}.`,
    failed > 0 && `${failed} had been set aside.`,
    dropped > 0 && `${dropped} had been dropped.`,
    files.length > 0 && `Wrote ${files.join(", ")}`,
  ];
  display.inform(sentences.filter(Boolean).join(" "));
}
