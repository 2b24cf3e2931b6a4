// What can be wrong with a file. The readers here do not know what a file is for, so their callers choose the code.

import { type ErrorCode, SpeechError } from "../core/index.js";

type Fault = "absent" | "invalid" | "unsupported";

export class FileError extends SpeechError {
  constructor(
    readonly fault: Fault,
    message: string,
    options?: ErrorOptions,
  ) {
    super("NO_INPUT", message, options);
  }
}

/** Makes a handler for `catch` that throws each `FileError` again with the code for its fault. */
export function withCodes(codes: Record<Fault, ErrorCode>): (error: unknown) => never {
  return (error) => {
    if (!(error instanceof FileError)) throw error;
    throw new SpeechError(codes[error.fault], error.message, { cause: error.cause });
  };
}

/** The bytes do not hold together as their format requires. */
export function damaged(path: string, cause: string): FileError {
  return invalid(path, `is cut short or damaged: ${cause}`, "Download or copy it again");
}

export function invalid(path: string, cause: string, cure: string): FileError {
  return new FileError("invalid", `${path} ${cause}. ${cure}.`);
}

export function unsupported(path: string, what: string, cure: string): FileError {
  return new FileError("unsupported", `${path} holds ${what}, which speechtok does not support. ${cure}.`);
}

export function overLimit(path: string, what: string, limit: number): FileError {
  const cause = `is over the limit of ${limit.toLocaleString("en-US")} ${what}`;
  return invalid(path, cause, "No file in real use comes near that: check that it is the right one, and whole");
}
