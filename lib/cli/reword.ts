import { SpeechError } from "../core/errors.js";

/** What a command calls the flags that speechtok's messages name. */
export type FlagNames = Record<string, string>;

export function reword(message: string, names: FlagNames): string {
  return message.replace(/(?<= )--[a-z-]+(?=[ .,;]|$)/g, (flag) => names[flag] ?? flag);
}

/** For `catch`: throws the error again, in the command's own names. */
export function rethrowWith(names: FlagNames): (error: unknown) => never {
  return (error) => {
    if (!(error instanceof SpeechError)) throw error;
    throw new SpeechError(error.code, reword(error.message, names), { cause: error.cause });
  };
}
