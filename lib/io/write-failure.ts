import { messageOf, SpeechError, systemCodeOf } from "../core/index.js";

const NO_PERMISSION = "Check the folder's permissions, or choose another --out.";
const IN_THE_WAY = "A file lies where a folder should be; move it, or choose another --out.";
const CURES: Record<string, string> = {
  ENOSPC: "The disk is full; free some space and run it again, or choose another --out.",
  EDQUOT: "Your disk quota is used up; free some space, or choose another --out.",
  EFBIG: "The file is larger than this disk or `ulimit -f` allows; use --shard, or choose another --out.",
  EACCES: NO_PERMISSION,
  EPERM: NO_PERMISSION,
  ENOTDIR: IN_THE_WAY,
  EEXIST: IN_THE_WAY,
  EPIPE: "The program that was reading it has ended.",
};

/** Wraps a system error met while writing to `destination`. */
export function outputFailure(destination: string, cause: unknown): SpeechError {
  if (cause instanceof SpeechError) return cause;
  const cure = CURES[systemCodeOf(cause) ?? ""] ?? "Check the disk, or choose another --out.";
  return new SpeechError("OUTPUT_FAILED", `Can't write ${destination} (${messageOf(cause)}). ${cure}`, { cause });
}
