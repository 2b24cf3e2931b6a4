import { type Command, InvalidArgumentError } from "commander";

export function wholeNumber(text: string): number {
  if (!/^-?\d+$/.test(text)) throw new InvalidArgumentError("It must be a whole number.");
  return Number(text);
}

/** Commander turns these into the API's option names. */
export function addTokenizerFlags(command: Command): Command {
  return command
    .optionsGroup("Model:")
    .option("--model <preset>", "a preset (see `speechtok models`), or the .recipe.json of an earlier result")
    .option("--encoder <path>", "a checkpoint, a TorchScript export, or a Hugging Face folder or name")
    .option("--layer <n>", "the block whose output is taken, from 1", wholeNumber)
    .option("--quantizer <path>", "RepCodec, k-means or a TorchScript export")
    .option("--quantizer-config <yaml>", "RepCodec's config, for a layout other than the released one")
    .option("--max-chunk <samples>", "encode in chunks of this size; 0 for whole (default: 1600000)", wholeNumber)
    .optionsGroup("Run:")
    .option("--device <name>", "auto, cpu, cuda or cuda:N (default: auto)")
    .option("--precision <name>", "fp32, bf16 or fp16 (default: fp32)")
    .option("--threads <n>", "CPU threads (default: all cores)", wholeNumber)
    .option("--quiet", "print only warnings and errors");
}

export function addCorpusFlags(command: Command): Command {
  const collect = (name: string, names: string[] = []) => [...names, name];
  return command
    .optionsGroup("Input:")
    .option("--split <name>", "only this split; repeat it for several", collect)
    .option("--limit <n>", "only the first n utterances", wholeNumber)
    .option("--shard <i/n>", "only the i-th of n parts, from 0")
    .option("--ids <kind>", "a named file's id: name or path (default: name)");
}
