import { existsSync } from "node:fs";
import type { Command } from "commander";
import { MOST_CODES, SpeechError } from "../core/index.js";
import { writeToStdout } from "../formats/stdout-sink.js";
import { refuseOverwriting } from "../io/overwriting.js";
import { type BpePlan, trainBpeFile } from "../tasks/train/bpe.js";
import { KMEANS_DEFAULTS, type KMeansJob, runKMeansJob } from "../tasks/train/kmeans-job.js";
import { type RepCodecPlan, trainRepCodec } from "../tasks/train/repcodec.js";
import { readSchedule } from "../tasks/train/repcodec-config.js";
import { type DataOptions, runTrainingJob } from "../tasks/train/training-job.js";
import { EXIT, untilSignal } from "./exit.js";
import { addCorpusFlags, addEncoderFlags, addRunFlags, byteSize, collect, positiveNumber, wholeFrom } from "./flags.js";
import { JobDisplay } from "./job-display.js";

type RepCodecFlags = DataOptions & RepCodecPlan & { json?: boolean };

const KMEANS_EXAMPLES = `
Examples:
  speechtok train kmeans speech/ --encoder facebook/wav2vec2-base-960h --layer 9 --clusters 500 --out km500.bin
  speechtok tokenize more-speech/ --model km500.bin --out tokens/
  speechtok train kmeans speech/ --encoder facebook/wav2vec2-base-960h --layers 3,7 --clusters 500 --out 'km{layer}.npy'`;

const REPCODEC_EXAMPLES = `
The same command goes on from its checkpoint. A flag overrides the config.

Examples:
  speechtok train repcodec speech/ --encoder hubert_base_ls960.pt --layer 9 --out repcodec.pkl
  speechtok train repcodec features/ --config ex_dim768_mse.yaml --revive-codes --out repcodec.pkl`;

const BPE_EXAMPLES = `
Examples:
  speechtok train bpe tokens/ --dedup --vocab-size 4000 --out tokenizer.json
  speechtok export tokens/ --dedup --bpe tokenizer.json --out corpus.jsonl`;

export function addTrainCommand(program: Command): void {
  const train = program
    .command("train")
    .description("train a quantizer of your own, or a BPE")
    .addHelpText("after", KMEANS_EXAMPLES);
  const kmeans = train
    .command("kmeans")
    .description("fit k-means to an encoder's features")
    .requiredOption(
      "--out <file>",
      "a model for joblib and fairseq, or a .npy of the centres; with --layers, a name with {layer}",
    )
    .requiredOption("--clusters <k>", "the number of clusters, each of which is a code", wholeFrom(1, MOST_CODES))
    .option("--memory <size>", "the most that the fit may take, such as 500M (default: 2G)", byteSize)
    .option("--passes <n>", "the most passes over the frames", wholeFrom(1), KMEANS_DEFAULTS.passes)
    .addHelpText("after", KMEANS_EXAMPLES)
    .action(runKMeans);
  addDataFlags(kmeans, { ...KMEANS_DEFAULTS, layers: true });
  const repcodec = train
    .command("repcodec")
    .description("train RepCodec on an encoder's features")
    .requiredOption("--out <file>", "a .pkl, as RepCodec's own code loads it")
    .option("--config <yaml>", "RepCodec's model or training config")
    .option("--codebook-size <k>", "the number of codes (default: 1024)", wholeFrom(1, MOST_CODES))
    .option("--codebooks <n>", "residual stages (default: 1)", wholeFrom(1, 1024))
    .option("--channels <n>", "the width within the network (default: that of the features)", wholeFrom(1))
    .option("--steps <n>", "the last step (default: 200000)", wholeFrom(0))
    .option("--batch-size <n>", "crops in a batch (default: 32)", wholeFrom(1))
    .option("--batch-length <n>", "frames in a crop (default: 96)", wholeFrom(1))
    .option("--learning-rate <rate>", "Adam's (default: 1e-4)", positiveNumber)
    .option("--init <file>", "start from this checkpoint's weights and codes")
    .option("--kmeans-start", "start the codes by k-means, not at random")
    .option("--revive-codes", "move each code that falls out of use to a frame of the batch")
    .option(
      "--save-every <n>",
      "steps between checkpoints, which also come every 5 minutes (default: 20000)",
      wholeFrom(1),
    )
    .option("--log-every <n>", "steps between lines of the log (default: 100)", wholeFrom(1))
    .addHelpText("after", REPCODEC_EXAMPLES)
    .action(runRepCodec);
  addDataFlags(repcodec, { hours: 100, seed: 1337, layers: false });
  train
    .command("bpe")
    .description("learn which sequences of tokens to merge")
    .argument("<tokens...>", "stores, or files of tokens")
    .requiredOption("--out <file>", "a Hugging Face tokenizer.json")
    .requiredOption("--vocab-size <n>", "the number of ids, the codebook's own included", wholeFrom(2))
    .option("--dedup", "merge runs of equal tokens first")
    .option("--codebook-size <k>", "for files that do not record it", wholeFrom(1, MOST_CODES))
    .option("--quiet", "print only warnings and errors")
    .addHelpText("after", BPE_EXAMPLES)
    .action((inputs: string[], { quiet, ...plan }: Omit<BpePlan, "inputs"> & { quiet?: boolean }) => {
      refuseOverwriting(plan.out, inputs);
      return trainBpeFile({ ...plan, inputs }, new JobDisplay({ quiet, bar: false }));
    });
}

function addDataFlags(command: Command, defaults: { hours: number; seed: number; layers: boolean }): void {
  command
    .argument("<input...>", "speech, as `tokenize` takes it; or features: .npy, .npz, a folder of dumps, a store")
    .option("--valid <input>", "held-out speech or features to judge the result on; may be repeated", collect)
    .option("--hours <h>", "of more audio than this, take a random sample", positiveNumber, defaults.hours)
    .option("--seed <n>", "the same seed gives the same result", wholeFrom(0, 2 ** 32 - 1), defaults.seed)
    .option("--json", "print the figures as JSON");
  addCorpusFlags(addRunFlags(addEncoderFlags(command, { layers: defaults.layers })), { without: ["shard", "keep"] });
}

function runKMeans(inputs: string[], { json, ...job }: KMeansJob & { json?: boolean }): Promise<void> {
  const display = new JobDisplay({ quiet: job.quiet });
  return watchTraining(display, () => runKMeansJob(inputs, job, display, printer(json)));
}

async function runRepCodec(inputs: string[], all: RepCodecFlags): Promise<void> {
  const { config, codebookSize, codebooks, channels, steps, batchSize, batchLength, learningRate, ...rest } = all;
  const { init, kmeansStart, reviveCodes, saveEvery, logEvery, json, ...flags } = rest;
  const display = new JobDisplay({ quiet: flags.quiet });
  const schedule = await readSchedule(all, display.warn);
  if (init !== undefined && !existsSync(init))
    throw new SpeechError("MODEL_NOT_FOUND", `${init} does not exist. Check --init.`);
  const observer = {
    inform: (message: string) => display.inform(message),
    warn: display.warn,
    signal: display.signal,
    saving: (kept: Promise<boolean>) => display.saving(kept),
    figures: printer(json),
  };
  await watchTraining(display, () =>
    runTrainingJob(inputs, flags, display, (data, hardware) => trainRepCodec(data, all, schedule, hardware, observer)),
  );
}

function printer(json: boolean | undefined): (figures: object) => Promise<void> {
  return async (figures) => (json ? writeToStdout(`${JSON.stringify(figures)}\n`) : undefined);
}

async function watchTraining(display: JobDisplay, run: () => Promise<{ setAside: number }>): Promise<void> {
  const { setAside } = await untilSignal(display, run);
  process.exitCode = setAside > 0 ? EXIT.someSetAside : EXIT.done;
}
