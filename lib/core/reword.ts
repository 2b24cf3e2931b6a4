// Messages name each option by speechtok's own flag. The API and the drop-ins have other names for the same options.

import { SpeechError } from "./errors.js";

/** Maps each of speechtok's flags to the name that a message should use instead. */
export type FlagNames = Record<string, string>;

/** Renames the flags in a message. A command in backquotes is left as it is, since it is meant to be typed. */
export function reword(message: string, names: FlagNames): string {
  return message.replace(/`[^`]*`|(?<=^|[ (])--[a-z-]+(?=[ .,;:)]|$)/g, (text) => names[text] ?? text);
}

/** Renames the flags in an error's message. Returns the same object if nothing changes. */
export function reworded<Thrown>(error: Thrown, names: FlagNames): Thrown | SpeechError {
  if (!(error instanceof SpeechError)) return error;
  const message = reword(error.message, names);
  return message === error.message ? error : new SpeechError(error.code, message, { cause: error.cause });
}

/** Makes a `catch` handler that rethrows the error with its flags renamed. */
export function rethrowWith(names: FlagNames): (error: unknown) => never {
  return (error) => {
    throw reworded(error, names);
  };
}
