import type { Command } from "commander";
import type { TokenizerOptions } from "../core/index.js";
import { checkOptions, tokenizerOptions } from "../core/option-checks.js";
import { type DecodeJob, runDecodeJob } from "../jobs/decode-job.js";
import { watchJob } from "./exit.js";
import { addOptions, addRunFlags, wholeNumber } from "./flags.js";
import { JobDisplay } from "./job-display.js";

const EXAMPLES = `
With no codec named, it uses the recipe that lies in or beside the input, or that of its VoiceCraft tree.

Examples:
  speechtok decode codes.npz --out wavs/ --limit 10
  speechtok decode data/xs/encodec_16khz_4codebooks/YOU01_S01.txt --out listen.wav`;

type DecodeFlags = TokenizerOptions & Omit<DecodeJob, "input" | "tokenizer">;

export function addDecodeCommand(program: Command): void {
  const command = program
    .command("decode")
    .description("turn a codec's tokens back into audio")
    .argument("<tokens>", "a store, .npz, .npy, .jsonl, .parquet, or text with a line for each codebook")
    .requiredOption("--out <path>", "a .wav file for one utterance, or a folder")
    .option("--id <id>", "only the utterance with this id")
    .option("--index <n>", "only the n-th utterance, from 0", wholeNumber)
    .addHelpText("after", EXAMPLES)
    .action(decode);
  addRunFlags(addOptions(command, "limit", "codec", "model"), { precision: false });
}

async function decode(input: string, { out, id, index, limit, ...flags }: DecodeFlags): Promise<void> {
  const tokenizer = checkOptions(tokenizerOptions, flags);
  const display = new JobDisplay({ quiet: flags.quiet });
  await watchJob(display, () => runDecodeJob({ input, out, tokenizer, id, index, limit }, display));
}
