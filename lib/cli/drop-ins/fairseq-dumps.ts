import type { Command } from "commander";
import type { ModelOptions } from "../../core/index.js";
import { DEFAULT_MAX_CHUNK } from "../../recipes/resolve.js";
import { addArgparseCommand, intFrom } from "./argparse.js";
import { addExtras, type Extras, LAYER_HELP, layerArgument, runDropIn, shardOf } from "./drop-in.js";
import { dumpJob } from "./jobs.js";

type Arguments = [
  tsvDir: string,
  split: string,
  encoder: string,
  layer: ModelOptions["layer"],
  nshard: number,
  rank: number,
  featDir: string,
  flags: Extras & { max_chunk: number },
];

const NAMES = { "--encoder": "ckpt_path", "--layer": "layer", "--max-chunk": "--max_chunk", "--out": "feat_dir" };

/** The two scripts differ only in how they call the model, and here the checkpoint decides that. */
export function addFairseqDumpCommands(program: Command): void {
  for (const script of ["dump_hubert_feature", "dump_w2v2_feature"]) {
    const name = script.replaceAll("_", "-");
    const command = addArgparseCommand(program, name)
      .description(`write one shard's features, as fairseq's ${script}.py`)
      .argument("<tsv_dir>", "the folder of the manifest")
      .argument("<split>", "the manifest's name, without .tsv")
      .argument("<ckpt_path>", "the encoder")
      .argument("<layer>", LAYER_HELP, layerArgument)
      .argument("<nshard>", "the number of shards", intFrom(1))
      .argument("<rank>", "this shard, from 0", intFrom(0))
      .argument("<feat_dir>", "gets {split}_{rank}_{nshard}.npy and .len")
      .option("--max_chunk <samples>", "encode in chunks of this size; 0 for whole", intFrom(0), DEFAULT_MAX_CHUNK)
      .addHelpText("after", `\nExample:\n  speechtok ${name} data/ train checkpoint.pt 9 8 0 features/`)
      .action((...args: Arguments) => dump(script, ...args));
    addExtras(command);
  }
}

function dump(logger: string, ...[tsvDir, split, encoder, layer, nshard, rank, featDir, flags]: Arguments) {
  const request = {
    manifest: `${tsvDir}/${split}.tsv`,
    shard: shardOf(rank, nshard),
    model: { encoder, layer, maxChunk: flags.max_chunk },
    out: `${featDir}/${split}_${rank}_${nshard}.npy`,
  };
  const original = { logger, lastWords: "finished successfully", names: NAMES };
  return runDropIn(original, flags, (extras, log) => dumpJob(request, extras, log));
}
