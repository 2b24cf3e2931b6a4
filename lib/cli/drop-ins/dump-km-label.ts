import type { Command } from "commander";
import { openDumpedFeatures } from "../../corpus/dumped-features.js";
import { km } from "../../formats/km.js";
import { addArgparseCommand, intFrom } from "./argparse.js";
import { addExtras, type Extras, runDropIn, shardOf } from "./drop-in.js";
import { labelJob } from "./jobs.js";

const ORIGINAL = {
  logger: "dump_km_label",
  lastWords: "finished successfully",
  names: { "--out": "lab_dir", "--quantizer-config": "its config to `speechtok repcodec`" },
};

export function addDumpKmLabelCommand(program: Command): void {
  const command: Command = addArgparseCommand(program, "dump-km-label")
    .description("label one shard's features, as fairseq's dump_km_label.py")
    .argument("<feat_dir>", "holds {split}_{rank}_{nshard}.npy and .len")
    .argument("<split>", "the start of those names")
    .argument("<km_path>", "the k-means model")
    .argument("<nshard>", "the number of shards", intFrom(1))
    .argument("<rank>", "this shard, from 0", intFrom(0))
    .argument("<lab_dir>", "gets {split}_{rank}_{nshard}.km")
    .addHelpText("after", "\nExample:\n  speechtok dump-km-label features/ train km500.bin 8 0 labels/")
    .action((featDir: string, split: string, quantizer: string, nshard: number, rank: number, labDir: string) => {
      const { index, count } = shardOf(rank, nshard);
      const stem = `${split}_${index}_${count}`;
      return runDropIn(ORIGINAL, command.opts<Extras>(), async (extras, log) => {
        const features = await openDumpedFeatures([`${featDir}/${stem}`]);
        return labelJob({ features, quantizer, out: `${labDir}/${stem}.km`, format: km }, extras, log);
      });
    });
  addExtras(command);
}
