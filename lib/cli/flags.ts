import { type Command, InvalidArgumentError, Option } from "commander";
import { bytesOf, printable } from "../core/index.js";
import { CORPUS_OPTIONS, flagOf, MODEL_OPTIONS, OPTIONS, type OptionName } from "../core/option-table.js";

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

export function byteSize(text: string): number {
  const size = bytesOf(text);
  if (size !== undefined) return size;
  throw new InvalidArgumentError("It must be a size of 1M or more, with its unit, such as 500M or 4G.");
}

export function layerFlag(text: string): number | "final" {
  if (text === "final") return text;
  if (!/^-?\d+$/.test(text)) throw new InvalidArgumentError("It must be a whole number, or final.");
  return Number(text);
}

/** Adds the flags of options that the API has too. Commander gives their values back under the options' names. */
export function addOptions(command: Command, ...names: OptionName[]): Command {
  for (const name of names) command.addOption(optionOf(name));
  return command;
}

function optionOf(name: OptionName, flag = flagOf(name)): Option {
  const { schema, value, numeric, list, repeats, help } = OPTIONS[name];
  if (value === undefined) return new Option(flag, help);
  const parse = (text: string) => (numeric && /^-?(\d+\.?\d*|\.\d+)$/.test(text) ? Number(text) : text);
  return new Option(`${flag} <${value}>`, help).argParser((text, earlier: unknown) => {
    const { data, error } = schema.safeParse(list ? text.split(",").map((item) => parse(item.trim())) : parse(text));
    if (error) throw new InvalidArgumentError(`It must be ${error.issues[0]?.message}.`);
    return repeats ? [earlier ?? [], data].flat() : data;
  });
}

export function addEncoderFlags(command: Command, { layers = true } = {}): Command {
  addOptions(command.optionsGroup("Model:"), "model", "encoder", "layer");
  if (layers) addOptions(command, "layers");
  addOptions(command, "whisperRoot", "stats", "maxChunk", "chunkOverlap");
  // The original scripts spell it like this.
  const underscored = optionOf("whisperRoot", "--whisper_root").hideHelp();
  return command.addOption(Object.assign(underscored, { attributeName: () => "whisperRoot" }));
}

export function addRunFlags(command: Command, { precision = true, heading = "Run:" } = {}): Command {
  addOptions(command.optionsGroup(heading), "device");
  if (precision) addOptions(command, "precision");
  return addOptions(command, "threads", "quiet");
}

export function addTokenizerFlags(command: Command): Command {
  return addRunFlags(addOptions(addEncoderFlags(command), "quantizer", "quantizerConfig", "codec", "codebooks"));
}

export function addCorpusFlags(command: Command, { without = [] }: { without?: OptionName[] } = {}): Command {
  const names = (Object.keys(CORPUS_OPTIONS) as OptionName[]).filter((name) => !without.includes(name));
  return addOptions(command.optionsGroup("Input:"), ...names);
}

/**
 * Makes a command, and those under it, warn of a model flag that is given more than once. Such a flag decides the
 * tokens, so a value that is silently overruled would give a result that looks right and is not.
 */
export function warnOfRepeatedFlags(command: Command): void {
  const latest = new Map<string, string>();
  for (const option of command.options.filter((each) => each.required && each.attributeName() in MODEL_OPTIONS)) {
    command.on(`option:${option.name()}`, (value: string) => {
      const earlier = latest.get(option.attributeName());
      latest.set(option.attributeName(), value);
      if (earlier === undefined) return;
      const problem = `${option.long} is given twice, as ${earlier} and then ${value}.`;
      console.error(printable(`Warning: ${problem} The last is used.`));
    });
  }
  for (const inner of command.commands) warnOfRepeatedFlags(inner);
}
