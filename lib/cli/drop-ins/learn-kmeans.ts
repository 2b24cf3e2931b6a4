import { type Command, InvalidArgumentError, Option } from "commander";
import { indicesBelow } from "../../core/index.js";
import { checkOptions, tokenizerOptions } from "../../core/option-checks.js";
import { pythonRandom } from "../../core/python-random.js";
import { explainAbsence, readSpans } from "../../corpus/dumped-features.js";
import { FrameFile } from "../../corpus/frame-file.js";
import { trainingHardware } from "../../engine/trainer.js";
import { refuseOverwriting } from "../../io/overwriting.js";
import { requireWritable } from "../../io/pending-file.js";
import { originOf } from "../../recipes/origin.js";
import { FrameSet } from "../../tasks/train/frame-set.js";
import { DEFAULT_MEMORY_BYTES, trainKMeans } from "../../tasks/train/kmeans.js";
import { untilSignal } from "../exit.js";
import { addRunFlags, byteSize } from "../flags.js";
import { addArgparseCommand, EXTRAS, intFrom } from "./argparse.js";
import { type Extras, pythonLog } from "./drop-in.js";

/** These flags tune scikit-learn's MiniBatchKMeans, which is not used here. */
const WITHOUT_EFFECT = ["--batch_size", "--tol", "--max_no_improvement", "--n_init", "--reassignment_ratio"];

const MOST_SHARDS = 1e6;

type Flags = Extras & { seed: number; percent: number; max_iter: number; memory?: number };

export function addLearnKmeansCommand(program: Command): void {
  const command = addArgparseCommand(program, "learn-kmeans")
    .description("fit k-means to dumped features, as fairseq's learn_kmeans.py")
    .argument("<feat_dir>", "holds {split}_{rank}_{nshard}.npy and .len")
    .argument("<split>", "the start of those names")
    .argument("<nshard>", "the number of shards", intFrom(1, MOST_SHARDS))
    .argument("<km_path>", "gets the model")
    .argument("<n_clusters>", "the number of codes", intFrom(1))
    .option("--seed <n>", "the same seed gives the same result", intFrom(0), 0)
    .option("--percent <fraction>", "the share of each shard's utterances to take; negative for all", share, -1)
    .option("--max_iter <n>", "the most passes over the frames", intFrom(1), 100)
    .addOption(new Option("--init <method>", "has no effect").choices(["k-means++", "random"]))
    .addHelpText("after", "\nExample:\n  speechtok learn-kmeans features/ train 8 km500.bin 500 --percent 0.1")
    .action(learn);
  for (const flag of WITHOUT_EFFECT) command.option(`${flag} <value>`, "has no effect");
  addRunFlags(command, { precision: false, heading: EXTRAS });
  command.option("--memory <size>", "the most that the fit may take (default: 2G)", byteSize);
}

function share(text: string): number {
  if (text.trim() !== "" && Number(text) <= 1 && Number(text) !== 0) return Number(text);
  throw new InvalidArgumentError("It must be a fraction up to 1, such as 0.1 for 10%, or negative for all.");
}

async function learn(featDir: string, split: string, nshard: number, out: string, clusters: number, flags: Flags) {
  const { device, threads, quiet = false, seed, percent, max_iter: passes, memory = DEFAULT_MEMORY_BYTES } = flags;
  const log = pythonLog("learn_kmeans", quiet);
  const hardware = await trainingHardware(checkOptions(tokenizerOptions, { device, threads }));
  const stems = indicesBelow(nshard).map((rank) => `${featDir}/${split}_${rank}_${nshard}`);
  const inputs = stems.flatMap((stem) => [`${stem}.npy`, `${stem}.len`]);
  refuseOverwriting(out, inputs);
  await requireWritable(out);
  const frames = new FrameSet();
  const random = pythonRandom(BigInt(seed));
  for (const stem of stems) await addShard(frames, stem, percent, random);
  const data = { frames, trainingLengths: frames.lengths, origin: originOf(undefined), setAside: 0 };
  const plan = { clusters, passes, memoryBytes: memory, seed, out };
  const train = () => trainKMeans(data, plan, hardware, log);
  const { inertia } = await untilSignal(log, train).finally(() => frames.close());
  // The misspelling is fairseq's. It is kept for those who search their logs for it.
  log.inform(`total intertia: ${inertia.toFixed(5)}`);
  log.inform("finished successfully");
}

/** Takes exactly the share, rounded up, of whole utterances (Knuth's algorithm S). */
async function addShard(frames: FrameSet, stem: string, percent: number, random: () => number): Promise<void> {
  await explainAbsence(stem);
  const file = await FrameFile.open(`${stem}.npy`);
  const spans = [];
  for await (const span of readSpans(stem, file)) spans.push(span);
  let wanted = percent < 0 ? spans.length : Math.ceil(spans.length * percent);
  for (const [index, { start, length }] of spans.entries()) {
    if (random() * (spans.length - index) >= wanted) continue;
    wanted--;
    await frames.add(file, start, length);
  }
}
