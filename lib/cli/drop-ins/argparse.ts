// Behaviour of Python's argparse that a user's script may rely on, and that commander lacks.

import { Command, InvalidArgumentError, type ParseOptionsResult } from "commander";

/** The heading of the flags that the original does not have. */
export const EXTRAS = "Extras:";

class ArgparseCommand extends Command {
  override parseOptions(args: string[]): ParseOptionsResult {
    const end = args.includes("--") ? args.indexOf("--") : args.length;
    return super.parseOptions(args.map((arg, index) => (index < end ? this.#spellOut(arg) : arg)));
  }

  /** Expands an abbreviated flag. Our extra flags are ignored, so they can't make a valid abbreviation ambiguous. */
  #spellOut(arg: string): string {
    const start = /^--[^=]+/.exec(arg)?.[0];
    if (start === undefined || this.options.some(({ long }) => long === start)) return arg;
    const originals = this.options.filter(({ helpGroupHeading }) => helpGroupHeading !== EXTRAS);
    const matches = ["--help", ...originals.map(({ long }) => long)].filter((flag) => flag?.startsWith(start));
    if (matches.length > 1) this.error(`error: ambiguous option '${start}' could match ${matches.join(", ")}`);
    return (matches[0] ?? start) + arg.slice(start.length);
  }
}

export function addArgparseCommand(program: Command, name: string): Command {
  const command = new ArgparseCommand(name).copyInheritedSettings(program);
  program.addCommand(command);
  return command;
}

/** Reads a number as Python's `int` does: `007`, `+7` and `1_600_000` are all whole numbers. */
export function pythonInt(text: string): number {
  const value = /^\s*[+-]?\d+(_\d+)*\s*$/.test(text) ? Number(text.replaceAll("_", "")) : Number.NaN;
  if (!Number.isSafeInteger(value)) throw new InvalidArgumentError("It must be a whole number.");
  return value;
}

export function intFrom(least: number, most = Number.POSITIVE_INFINITY): (text: string) => number {
  return (text) => {
    const value = pythonInt(text);
    if (value < least) throw new InvalidArgumentError(`It must be ${least} or more.`);
    if (value > most) throw new InvalidArgumentError(`It must be ${most} or less.`);
    return value;
  };
}
