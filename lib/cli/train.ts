import { existsSync } from "node:fs";
import type { Command } from "commander";
import { SpeechError, type TokenizerOptions } from "../core/index.js";
import type { JobCorpusOptions } from "../corpus/index.js";
import { type Hardware, trainingHardware } from "../engine/trainer.js";
import { writeToStdout } from "../formats/stdout-sink.js";
import { refuseOverwriting } from "../io/overwriting.js";
import { requireWritable } from "../io/pending-file.js";
import { fillLayer, requireNameForEach } from "../recipes/layers.js";
import { type BpePlan, MOST_CODES, trainBpeFile } from "../tasks/train/bpe.js";
import { DEFAULT_MEMORY_BYTES, trainKMeans } from "../tasks/train/kmeans.js";
import { type RepCodecPlan, trainRepCodec } from "../tasks/train/repcodec.js";
import { readSchedule } from "../tasks/train/repcodec-config.js";
import { type DataRequest, type TrainingData, withTrainingData } from "../tasks/train/training-data.js";
import { corpusAndTokenizer } from "./corpus-command.js";
import { EXIT, untilSignal } from "./exit.js";
import { addCorpusFlags, addEncoderFlags, addRunFlags, byteSize, collect, positiveNumber, wholeFrom } from "./flags.js";
import { JobDisplay } from "./job-display.js";

type DataFlags = TokenizerOptions & JobCorpusOptions & Pick<DataRequest, "valid" | "hours" | "seed" | "out">;
type KMeansFlags = DataFlags & { clusters: number; passes: number; memory?: number; json?: boolean };
type RepCodecFlags = DataFlags & RepCodecPlan & { json?: boolean };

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
    .option("--passes <n>", "the most passes over the frames", wholeFrom(1), 100)
    .addHelpText("after", KMEANS_EXAMPLES)
    .action(runKMeans);
  addDataFlags(kmeans, { hours: 10, seed: 0, layers: true });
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
    .option("--codebook-size <k>", "for files, which do not record it", wholeFrom(1, MOST_CODES))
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

function runKMeans(inputs: string[], { clusters, passes, memory, json, ...flags }: KMeansFlags): Promise<void> {
  const display = new JobDisplay({ quiet: flags.quiet });
  const plan = { clusters, passes, memoryBytes: memory ?? DEFAULT_MEMORY_BYTES, seed: flags.seed };
  return runTraining(inputs, flags, display, async (data, hardware) => {
    const { layer } = data;
    const out = layer === undefined ? flags.out : fillLayer(flags.out, layer);
    const outcome = await trainKMeans(data, { ...plan, out }, hardware, display);
    if (json) await writeToStdout(`${JSON.stringify({ layer, ...outcome })}\n`);
  });
}

async function runRepCodec(inputs: string[], all: RepCodecFlags): Promise<void> {
  const { config, codebookSize, codebooks, channels, steps, batchSize, batchLength, learningRate, ...rest } = all;
  const { init, kmeansStart, reviveCodes, saveEvery, logEvery, json, ...flags } = rest;
  const display = new JobDisplay({ quiet: flags.quiet });
  const schedule = await readSchedule(all, display.warn);
  if (init !== undefined && !existsSync(init))
    throw new SpeechError("MODEL_NOT_FOUND", `${init} does not exist. Check --init.`);
  await runTraining(inputs, flags, display, (data, hardware) =>
    trainRepCodec(data, all, schedule, hardware, {
      inform: (message) => display.inform(message),
      warn: display.warn,
      signal: display.signal,
      saving: (kept) => display.saving(kept),
      figures: async (record) => (json ? writeToStdout(`${JSON.stringify(record)}\n`) : undefined),
    }),
  );
}

async function runTraining(
  inputs: string[],
  { valid, hours, seed, out, ...flags }: DataFlags,
  display: JobDisplay,
  train: (data: TrainingData, hardware: Hardware) => Promise<void>,
): Promise<void> {
  if (flags.layers) requireNameForEach("--out", out, flags.layers);
  const files = flags.layers?.map((layer) => fillLayer(out, layer)) ?? [out];
  const request = { inputs, valid, hours, seed, out: files[0] ?? out, ...corpusAndTokenizer(flags) };
  for (const file of files) refuseOverwriting(file, [...inputs, ...(valid ?? []), flags.encoder, flags.stats]);
  const hardware = await trainingHardware(request.tokenizer);
  for (const file of files) await requireWritable(file);
  await untilSignal(display, () =>
    withTrainingData(request, display, async (data) => {
      await train(data, hardware);
      process.exitCode = data.setAside > 0 ? EXIT.someSetAside : EXIT.done;
    }),
  );
}
