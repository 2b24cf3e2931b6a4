/** Why a call failed. Codes are stable; messages are for people and may change. */
export type ErrorCode =
  | "INVALID_ARGUMENT"
  | "ABORTED"
  | "CLOSED"
  | "SETUP_REQUIRED"
  | "SETUP_FAILED"
  | "DOWNLOAD_FAILED"
  | "DEVICE_UNAVAILABLE"
  | "OUT_OF_MEMORY"
  | "MODEL_NOT_FOUND"
  | "MODEL_INVALID"
  | "MODEL_UNSUPPORTED"
  | "MODEL_MISMATCH"
  | "LAYER_OUT_OF_RANGE"
  | "AUDIO_NOT_FOUND"
  | "AUDIO_UNREADABLE"
  | "AUDIO_DAMAGED"
  | "AUDIO_TOO_SHORT"
  | "AUDIO_TOO_LONG"
  | "AUDIO_NOT_FINITE"
  | "FEATURES_NOT_FINITE"
  | "FEATURES_INVALID"
  | "PHONEMES_FAILED"
  | "MANIFEST_INVALID"
  | "TOKENS_INVALID"
  | "TEXT_INVALID"
  | "SEQUENCE_TOO_LONG"
  | "DUPLICATE_ID"
  | "NO_INPUT"
  | "OUTPUT_FAILED"
  | "STORE_INVALID"
  | "STORE_UNFINISHED"
  | "SUBMIT_FAILED"
  | "TRAINING_FAILED"
  | "BPE_INVALID"
  | "ALIGNMENTS_INVALID"
  | "INTERNAL";

/** The one error class of speechtok. Its message names the file, the cause and the cure. */
export class SpeechError extends Error {
  override readonly name = "SpeechError";
  readonly code: ErrorCode;

  constructor(code: ErrorCode, message: string, options?: ErrorOptions) {
    super(message, options);
    this.code = code;
  }
}

/** A mistake in how speechtok was called. A command ends with status 2 for it. */
export function usageError(message: string): SpeechError {
  return new SpeechError("INVALID_ARGUMENT", message);
}

/** The code of an error from the operating system, such as `ENOENT`. */
export function systemCodeOf(error: unknown): string | undefined {
  return (error as NodeJS.ErrnoException | undefined)?.code;
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

/** Whether an error concerns one file or row. Any other, such as the network's, must end the job. */
export function isBadInput(error: SpeechError): boolean {
  return error.code.startsWith("AUDIO_");
}

/** The error for a stored file whose format version is later than any that this release reads. */
export function newerFormatError(code: ErrorCode, path: string): SpeechError {
  return new SpeechError(code, `${path} was written by a newer speechtok. Upgrade to use it.`);
}
