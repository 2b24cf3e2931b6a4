import { join } from "node:path";
import { type Command, InvalidArgumentError } from "commander";
import { rethrowWith } from "../core/index.js";
import { checkOptions, phonemizeOptions, tokenizerOptions } from "../core/option-checks.js";
import { parseShard } from "../corpus/index.js";
import { writeToStdout } from "../formats/stdout-sink.js";
import { DEFAULT_LANGUAGE } from "../setup/espeak-program.js";
import { withRank } from "../tasks/cluster/rank.js";
import { rangesOf } from "../tasks/cluster/script.js";
import type { Work } from "../tasks/cluster/submission.js";
import { voicecraftWork } from "../tasks/cluster/voicecraft-work.js";
import { MIN_SECONDS } from "../tasks/voicecraft/durations.js";
import { type Rates, runVoicecraftJob, type VoicecraftJob, type VoicecraftOutcome } from "../tasks/voicecraft/job.js";
import { addArgparseCommand, intFrom, pythonInt } from "./drop-ins/argparse.js";
import { addExtras, type Extras } from "./drop-ins/drop-in.js";
import { watchJob } from "./exit.js";
import { addOptions, fraction } from "./flags.js";
import { JobDisplay } from "./job-display.js";
import { workerCount } from "./phonemize.js";

const GIGASPEECH = "hf://datasets/speechcolab/gigaspeech";
const PRESET = "voicecraft";
const NAMES = { "--out": "--save_dir", "--codec": "--encodec_model_path" };

const EXAMPLES = `
Examples:
  HF_TOKEN=... speechtok voicecraft --dataset_size xs --download_to downloads --save_dir data
  speechtok voicecraft --dataset LibriSpeech --dataset_size libri --lowercase --save_dir data \\
    --encodec_model_path encodec_4cb2048_giga.th`;

interface Flags extends Extras, Rates {
  dataset_size: string;
  download_to?: string;
  save_dir: string;
  encodec_model_path?: string;
  n_workers: number;
  len_cap: number;
  dataset?: string;
  split?: string[];
  limit?: number;
  shard?: string;
  validFraction?: number;
  vocab?: string;
  language: string;
  lowercase?: boolean;
  codebooks?: number;
}

export function addVoicecraftCommand(program: Command): void {
  const command = addArgparseCommand(program, "voicecraft")
    .description("make VoiceCraft's training data: phonemes, EnCodec codes, manifests and a vocabulary")
    .option("--dataset_size <name>", "the dataset's config, and the folder inside --save_dir", folderName, "xs")
    .option("--download_to <folder>", "where the dataset is downloaded to (default: the Hugging Face cache)")
    .option("--save_dir <folder>", "gets the folder that the trainer reads", ".")
    .option("--encodec_model_path <path>", `a checkpoint, or a Hugging Face folder or name (default: preset ${PRESET})`)
    .option("--n_workers <n>", "the most espeak-ng processes", workerCount, 4)
    .option("--mega_batch_size <n>", "has no effect", intFrom(1))
    .option("--batch_size <n>", "has no effect: the codes are those of batch size 1", intFrom(1))
    .option("--model_sr <hz>", "checked against the model's sample rate", pythonInt)
    .option("--downsample_rate <n>", "checked against the model's samples per frame", pythonInt)
    .option("--model_code_sr <hz>", "checked against the model's frames per second", pythonInt)
    .option("--len_cap <seconds>", "longer utterances get no codes", lenCap, 35)
    .option("--max_len <n>", "has no effect: long audio is encoded in pieces", pythonInt)
    .addHelpText("after", EXAMPLES)
    .action(prepare);
  addOptions(addExtras(command), "split", "limit", "codebooks")
    .option("--dataset <path>", "any corpus with transcripts, in place of GigaSpeech from the Hub")
    .option("--shard <i/n>", "only the i-th of n parts, or auto; the last to end writes the manifests")
    .option("--valid-fraction <fraction>", "the share of train that stands in for a missing validation split", fraction)
    .option("--vocab <file>", "a pretrained model's vocab.txt, whose ids are kept")
    .option("--language <name>", "as espeak-ng names it", DEFAULT_LANGUAGE)
    .option("--lowercase", "speak transcripts in lower case, so that IT and US are not spelled out");
}

async function prepare(flags: Flags, command: Command): Promise<void> {
  const display = new JobDisplay({ quiet: flags.quiet });
  let outcome: VoicecraftOutcome | undefined;
  const job = jobOf(await withRank(flags), command);
  await watchJob(display, async () => {
    outcome = await runVoicecraftJob(job, display);
    return outcome;
  }).catch(rethrowWith(NAMES));
  if (outcome?.awaited)
    display.inform(`The manifests and vocab.txt wait for these shards: ${rangesOf(outcome.awaited)}.`);
  if (outcome?.statistics && !flags.quiet) await writeToStdout(`${outcome.statistics.join("\n")}\n`);
}

/** @param command - The `voicecraft` command, after it has parsed its arguments. */
export function voicecraftWorkOf(command: Command, count: number): Work {
  const work = voicecraftWork(jobOf({ ...command.opts<Flags>(), shard: undefined }, command), count);
  return { ...work, check: (observer) => work.check(observer).catch(rethrowWith(NAMES)) };
}

function jobOf(flags: Flags, command: Command): VoicecraftJob {
  const { dataset, split, limit, language, vocab, codebooks, device, precision, threads } = flags;
  const model = flags.encodec_model_path === undefined ? { model: PRESET } : { codec: flags.encodec_model_path };
  checkOptions(phonemizeOptions, { language });
  return {
    dataset: dataset ?? GIGASPEECH,
    corpus: { split, limit, config: flags.dataset_size, downloadTo: flags.download_to },
    configIsGuess: command.getOptionValueSource("dataset_size") === "default" && dataset !== undefined,
    shard: flags.shard === undefined ? undefined : parseShard(flags.shard),
    root: join(flags.save_dir, flags.dataset_size),
    tokenizer: checkOptions(tokenizerOptions, { ...model, codebooks, device, precision, threads }),
    rates: flags,
    language,
    lowercase: flags.lowercase ?? false,
    workers: flags.n_workers,
    lenCap: flags.len_cap,
    validFraction: flags.validFraction ?? 0,
    vocab,
  };
}

function folderName(text: string): string {
  if (/^\.{0,2}$|\//.test(text)) throw new InvalidArgumentError("It must be a name, such as xs, and not a path.");
  return text;
}

/** `inf` lifts the limit, as it does in Python. */
function lenCap(text: string): number {
  const seconds = /^inf(inity)?$/i.test(text) ? Number.POSITIVE_INFINITY : Number(text);
  if (seconds >= MIN_SECONDS) return seconds;
  throw new InvalidArgumentError(`It must be a number of seconds, ${MIN_SECONDS} or more.`);
}
