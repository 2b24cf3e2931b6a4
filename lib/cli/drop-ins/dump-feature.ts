import { type Command, Option } from "commander";
import { type ModelOptions, SpeechError, usageError } from "../../core/index.js";
import type { EncoderSpec } from "../../engine/spec.js";
import { DEFAULT_MAX_CHUNK } from "../../recipes/resolve.js";
import { addArgparseCommand, intFrom } from "./argparse.js";
import { addExtras, type Extras, LAYER_HELP, layerArgument, runDropIn, shardOf } from "./drop-in.js";
import { dumpJob } from "./jobs.js";

/** The script's model types, and the flag that names the model for each. Whisper's input is never cut into chunks. */
const MODEL_TYPES = { data2vec: "ckpt_path", hubert: "ckpt_path", whisper: "whisper_name" } as const;

type ModelType = keyof typeof MODEL_TYPES;

interface Flags extends Extras {
  model_type: ModelType;
  tsv_path: string;
  ckpt_path?: string;
  whisper_root?: string;
  whisper_name?: string;
  layer: ModelOptions["layer"];
  feat_dir: string;
  nshard: number;
  rank: number;
  max_chunk: number;
  use_cpu?: boolean;
}

const ORIGINAL = {
  logger: "dump_feature",
  lastWords: "finished successfully",
  names: { "--max-chunk": "--max_chunk", "--out": "--feat_dir" },
};

export function addDumpFeatureCommand(program: Command): void {
  const command = addArgparseCommand(program, "dump-feature")
    .description("write one shard's features, as RepCodec's dump_feature.py")
    .addOption(
      new Option("--model_type <type>", "the kind of encoder").choices(Object.keys(MODEL_TYPES)).makeOptionMandatory(),
    )
    .requiredOption("--tsv_path <file>", "the manifest")
    .option("--ckpt_path <file>", "the encoder, for hubert and data2vec")
    .option("--whisper_root <folder>", "where Whisper models are kept once fetched")
    .option("--whisper_name <name>", "the encoder, for whisper: a name such as large-v2, or a file")
    .requiredOption("--layer <n>", LAYER_HELP, layerArgument)
    .requiredOption("--feat_dir <folder>", "gets {rank}_{nshard}.npy and .len")
    .option("--nshard <n>", "the number of shards", intFrom(1), 1)
    .option("--rank <i>", "this shard, from 0", intFrom(0), 0)
    .option("--max_chunk <samples>", "encode in chunks of this size; not for whisper", intFrom(0), DEFAULT_MAX_CHUNK)
    .addOption(new Option("--use_cpu", "run on the CPU even if there is a GPU").implies({ device: "cpu" }))
    .addHelpText(
      "after",
      "\nExample:\n  speechtok dump-feature --model_type hubert --ckpt_path hubert_base_ls960.pt \\\n    --tsv_path train.tsv --layer 9 --feat_dir features/",
    )
    .action(dump);
  addExtras(command);
}

function dump(flags: Flags): Promise<void> {
  if (flags.use_cpu && flags.device !== "cpu") {
    throw usageError(`--use_cpu contradicts --device ${flags.device}. Leave one out.`);
  }
  const request = {
    manifest: flags.tsv_path,
    shard: shardOf(flags.rank, flags.nshard),
    model: modelOf(flags),
    out: `${flags.feat_dir}/${flags.rank}_${flags.nshard}.npy`,
  };
  return runDropIn(ORIGINAL, flags, (extras, log) => {
    const checkEncoder = (encoder: EncoderSpec) => checkType(encoder, flags.model_type, log.warn);
    return dumpJob({ ...request, checkEncoder }, extras, log);
  });
}

function modelOf({ model_type: type, layer, ...flags }: Flags): ModelOptions {
  const name = MODEL_TYPES[type];
  const encoder = flags[name];
  if (!encoder) throw usageError(`--model_type ${type} needs --${name}.`);
  return name === "whisper_name"
    ? { encoder, layer, maxChunk: 0, whisperRoot: flags.whisper_root || undefined }
    : { encoder, layer, maxChunk: flags.max_chunk };
}

/** Throws for an encoder of the wrong type. One that fits no --model_type only warns, unless whisper was asked. */
function checkType({ path, family, lineage }: EncoderSpec, asked: ModelType, warn: (message: string) => void): void {
  const found = lineage ?? family;
  if (found === asked) return;
  const problem = `${path} is a ${found} model, but --model_type is ${asked}.`;
  if (found in MODEL_TYPES || MODEL_TYPES[asked] === "whisper_name") {
    throw new SpeechError("MODEL_MISMATCH", `${problem} Correct the type or the path.`);
  }
  warn(`${problem} It is run as what it is.`);
}
