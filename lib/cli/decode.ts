import type { Command } from "commander";
import type { SequenceOptions, TokenizerOptions } from "../core/index.js";
import { checkOptions, tokenizerOptions } from "../core/option-checks.js";
import { type DecodeJob, runDecodeJob } from "../jobs/decode-job.js";
import { watchJob } from "./exit.js";
import { addOptions, addRunFlags, wholeNumber } from "./flags.js";
import { JobDisplay } from "./job-display.js";

const EXAMPLES = `
With no codec named, it uses the recipe that lies in or beside the input, or that of its VoiceCraft tree.
An export of sequences records its layout. For what a model has generated, name that export with --model.

Examples:
  speechtok decode codes.npz --out wavs/ --limit 10
  speechtok decode generated.jsonl --model train.parquet --out wavs/
  speechtok decode data/xs/encodec_16khz_4codebooks/YOU01_S01.txt --out listen.wav`;

type DecodeFlags = TokenizerOptions & SequenceOptions & Omit<DecodeJob, "input" | "tokenizer" | "layout">;

export function addDecodeCommand(program: Command): void {
  const command = program
    .command("decode")
    .description("turn a codec's tokens back into audio")
    .argument("<tokens>", "a store, .npz, .npy, .jsonl, .parquet, .bin, .tar, or text with a line for each codebook")
    .requiredOption("--out <path>", "a .wav file for one utterance, or a folder")
    .option("--id <id>", "only the utterance with this id")
    .option("--index <n>", "only the n-th utterance, from 0", wholeNumber)
    .addHelpText("after", EXAMPLES)
    .action(decode);
  addRunFlags(addOptions(command, "limit", "codec", "model", "codebooks"), { precision: false });
  addOptions(command.optionsGroup("Sequences without a record:"), "template", "offset", "textTokenizer");
}

async function decode(input: string, all: DecodeFlags): Promise<void> {
  const { out, id, index, limit, template, offset, textTokenizer, ...flags } = all;
  const tokenizer = checkOptions(tokenizerOptions, flags);
  const layout = (template ?? offset ?? textTokenizer) === undefined ? undefined : { template, offset, textTokenizer };
  const display = new JobDisplay({ quiet: flags.quiet });
  await watchJob(display, () => runDecodeJob({ input, out, tokenizer, layout, id, index, limit }, display));
}
