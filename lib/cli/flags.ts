import { type Command, InvalidArgumentError, Option } from "commander";

export function wholeNumber(text: string): number {
  if (!/^-?\d+$/.test(text)) throw new InvalidArgumentError("It must be a whole number.");
  return Number(text);
}

export function fraction(text: string): number {
  const value = text.trim() === "" ? Number.NaN : Number(text);
  if (value >= 0 && value <= 1) return value;
  throw new InvalidArgumentError("It must be a fraction from 0 to 1, such as 0.05 for 5%.");
}

/** For a flag that may be repeated. */
export function collect(name: string, names: string[] = []): string[] {
  return [...names, name];
}

export function decimalNumber(text: string): number {
  if (!/^-?(\d+\.?\d*|\.\d+)$/.test(text)) throw new InvalidArgumentError("It must be a number, such as 2.5.");
  return Number(text);
}

export function wholeFrom(least: number, most = 2 ** 31 - 1): (text: string) => number {
  return (text) => {
    const value = wholeNumber(text);
    if (value >= least && value <= most) return value;
    throw new InvalidArgumentError(`It must be from ${least} to ${most}.`);
  };
}

export function positiveNumber(text: string): number {
  if (Number(text) > 0 && Number.isFinite(Number(text))) return Number(text);
  throw new InvalidArgumentError("It must be a number above 0, such as 2.5 or 1e-4.");
}

/** K, M, G and T are powers of 1,024, as to Slurm and Docker, unless a B follows at once. A bare number is refused if tiny. */
export function byteSize(text: string): number {
  const [, amount, prefix = "", suffix = ""] = /^\s*(\d+\.?\d*|\.\d+)\s*([kmgt]?)(i?b?)\s*$/i.exec(text) ?? [];
  const size =
    Number(amount) * (/^b$/i.test(suffix) ? 1000 : 1024) ** (prefix ? 1 + "kmgt".indexOf(prefix.toLowerCase()) : 0);
  if (size >= 1e6 && size < 2 ** 52) return Math.floor(size);
  throw new InvalidArgumentError("It must be a size of 1M or more, with its unit, such as 500M or 4G.");
}

export function layerFlag(text: string): number | "final" {
  if (text === "final") return text;
  if (!/^-?\d+$/.test(text)) throw new InvalidArgumentError("It must be a whole number, or final.");
  return Number(text);
}

/** A hidden second spelling of a flag, as the original scripts have it. */
function spelledWithUnderscores(flags: string, name: string): Option {
  return Object.assign(new Option(flags).hideHelp(), { attributeName: () => name });
}

// Commander turns these flags into the API's option names.

export function addEncoderFlags(command: Command): Command {
  return command
    .optionsGroup("Model:")
    .option("--model <name>", "a preset (see `speechtok models`), a trained quantizer, or an earlier result's recipe")
    .option("--encoder <path>", "a checkpoint, a TorchScript export, a Hugging Face folder or name, or a Whisper name")
    .option("--layer <n>", "the block whose output is taken, from 1; or final", layerFlag)
    .option("--whisper-root <folder>", "where Whisper models named as OpenAI does are kept (default: ~/.cache/whisper)")
    .addOption(spelledWithUnderscores("--whisper_root <folder>", "whisperRoot"))
    .option("--stats <file>", "standardise the features by a .pt (mean, var) or an .npz (mean, std)")
    .option(
      "--max-chunk <samples>",
      "encode in chunks of this size; 0 for whole (default: 1600000; w2v-BERT 655360)",
      wholeNumber,
    )
    .option(
      "--chunk-overlap <seconds>",
      "give each chunk this much context on either side, and lose no frame at a cut",
      decimalNumber,
    );
}

export function addRunFlags(command: Command, { precision = true, heading = "Run:" } = {}): Command {
  command
    .optionsGroup(heading)
    .option("--device <name>", "auto, cpu, cuda, cuda:N, a list such as cuda:0,cuda:1, or all (default: auto)");
  if (precision) command.option("--precision <name>", "fp32, bf16x3, bf16, fp16, int16, int8 or fast (default: fp32)");
  return command
    .option("--threads <n>", "CPU threads (default: all cores)", wholeNumber)
    .option("--quiet", "print only warnings and errors");
}

export function addTokenizerFlags(command: Command): Command {
  addEncoderFlags(command)
    .option("--quantizer <path>", "RepCodec, k-means or a TorchScript export")
    .option("--quantizer-config <yaml>", "RepCodec's config, for a layout other than the released one")
    .option("--codec <path>", "an EnCodec, in place of an encoder and a quantizer: a checkpoint, folder or name")
    .option("--codebooks <n>", "how many of its codebooks to use", wholeNumber);
  return addRunFlags(command);
}

export function addReductionFlags(command: Command): Command {
  return command
    .option("--dedup", "merge each run of equal tokens into one, and keep its length")
    .option("--bpe <file>", "then encode them with a tokenizer.json from `speechtok train bpe`");
}

export function addCorpusFlags(command: Command, { shard = true } = {}): Command {
  command
    .optionsGroup("Input:")
    .option("--split <name>", "only this split; repeat it for several", collect)
    .option("--limit <n>", "only the first n utterances", wholeNumber);
  if (shard) command.option("--shard <i/n>", "only the i-th of n parts, from 0; or auto, under Slurm or torchrun");
  return command
    .option("--ids <kind>", "a named file's id: name or path (default: name)")
    .option("--audio-root <folder>", "where the audio that a manifest names lies")
    .option("--min-duration <seconds>", "leave out shorter utterances", decimalNumber)
    .option("--max-duration <seconds>", "leave out longer utterances", decimalNumber)
    .option("--allow-commands", "run the shell commands in a Kaldi or Lhotse manifest");
}
