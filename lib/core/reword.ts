// Messages name each option by speechtok's own flag. The API and the drop-ins have other names for the same options.

import { SpeechError } from "./errors.js";

/** The other name of each flag. */
export type FlagNames = Record<string, string>;

/** A command in backquotes is left as it is, since it is meant to be typed. */
export function reword(message: string, names: FlagNames): string {
  return message.replace(/`[^`]*`|(?<=^|[ (])--[a-z-]+(?=[ .,;:)]|$)/g, (text) => names[text] ?? text);
}

/** The same error in other names. It is the very same object if its message names no flag. */
export function reworded<Thrown>(error: Thrown, names: FlagNames): Thrown | SpeechError {
  if (!(error instanceof SpeechError)) return error;
  const message = reword(error.message, names);
  return message === error.message ? error : new SpeechError(error.code, message, { cause: error.cause });
}

/** For `catch`: throws the error again in other names. */
export function rethrowWith(names: FlagNames): (error: unknown) => never {
  return (error) => {
    throw reworded(error, names);
  };
}
