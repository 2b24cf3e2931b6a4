import type { Command } from "commander";
import { SpeechError } from "../../core/index.js";
import { type DumpedFeatures, openDumpedFeatures } from "../../corpus/dumped-features.js";
import { manifestRoot, openManifest } from "../../corpus/index.js";
import { repcodecTokens } from "../../formats/repcodec-tokens.js";
import { addArgparseCommand, intFrom, pythonInt } from "./argparse.js";
import { addExtras, type Extras, runDropIn } from "./drop-in.js";
import { labelJob } from "./jobs.js";

interface Flags extends Extras {
  model: string;
  tsv_path: string;
  model_config_path?: string;
  n_shard: number;
  out_dir: string;
}

const ORIGINAL = {
  logger: "repcodec",
  lastWords: "Tokenize successfully!",
  names: { "--quantizer-config": "--model_config_path", "--out": "--out_dir" },
};

export function addRepcodecCommand(program: Command): void {
  const command = addArgparseCommand(program, "repcodec")
    .description("turn dumped features into tokens, as RepCodec's own command")
    .argument("<in_dir>", "holds {rank}_{n_shard}.npy and .len for every rank")
    .requiredOption("--model <file>", "the RepCodec checkpoint")
    .requiredOption("--tsv_path <file>", "the manifest that the features were dumped from")
    .option("--model_config_path <yaml>", "the training config, for a layout other than the released one")
    .option("--n_shard <n>", "the number of shards", intFrom(1), 1)
    .option("--use_gpu", "has no effect: a GPU is used if there is one")
    .option("--batch_size <n>", "has no effect: the tokens are those of batch size 1", pythonInt)
    .option("--out_dir <folder>", "gets the file `tokens`", ".")
    .addHelpText(
      "after",
      "\nExample:\n  speechtok repcodec features/ --model hubert_base_l9.pkl --tsv_path train.tsv --out_dir out/",
    )
    .action(tokenize);
  addExtras(command);
}

function tokenize(inDir: string, flags: Flags): Promise<void> {
  return runDropIn(ORIGINAL, flags, async (extras, log) => {
    const features = await withManifestIds(await openDumpedFeatures(stems(inDir, flags.n_shard)), flags.tsv_path);
    const format = repcodecTokens(await manifestRoot(flags.tsv_path));
    const model = { quantizer: flags.model, quantizerConfig: flags.model_config_path };
    return labelJob({ features, ...model, out: `${flags.out_dir}/tokens`, format }, extras, log);
  });
}

function* stems(folder: string, shards: number): Generator<string> {
  for (let rank = 0; rank < shards; rank++) yield `${folder}/${rank}_${shards}`;
}

/** Gives each utterance the id of the manifest row at the same position. */
async function withManifestIds(features: DumpedFeatures, path: string): Promise<DumpedFeatures> {
  let rows = 0;
  for await (const _ of openManifest(path)) rows++;
  if (rows !== features.count) {
    const problem = `${path} has ${rows} utterances, but the features are of ${features.count}.`;
    throw new SpeechError("MANIFEST_INVALID", `${problem} Give the manifest that they were dumped from.`);
  }
  return {
    ...features,
    async *[Symbol.asyncIterator]() {
      const names = openManifest(path)[Symbol.asyncIterator]();
      try {
        for await (const utterance of features) {
          const row = await names.next();
          if (row.done) throw new SpeechError("MANIFEST_INVALID", `${path} shrank while it was being read. Run again.`);
          yield { ...utterance, id: row.value.id, manifest: row.value.manifest };
        }
      } finally {
        await names.return?.();
      }
    },
  };
}
