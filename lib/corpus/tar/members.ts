// What the members of a tar file mean. As in WebDataset, KEY.flac, KEY.txt and KEY.json belong together.

import { normalize } from "node:path";
import { messageOf, SpeechError } from "../../core/index.js";
import { MAX_LINE_LENGTH } from "../../io/lines.js";
import { DamagedTar, type Member, memberName } from "../../io/tar.js";
import { hasAudioExtension, withoutExtension } from "../audio-names.js";
import type { Entry, ListingOptions } from "../listing.js";
import { JSON_EXTENSION, labelExtensionOf } from "../sidecars.js";

export interface TarFile {
  path: string;
  /** Its path without the extension. */
  stem: string;
  split: string;
}

/** Prefixes that tell a key's transcript from its JSON. */
export const [TEXT, JSON_FIELDS] = ["t", "j"] as const;

/** The key of an audio member. Undefined for any other. */
export function audioKeyOf(member: Member): string | undefined {
  return isVisible(member) && hasAudioExtension(member.name) ? withoutExtension(memberName(member)) : undefined;
}

/** The key of a member that holds labels, after the prefix of its kind. Undefined for any other. */
export function labelKeyOf(member: Member): string | undefined {
  const name = memberName(member);
  const extension = labelExtensionOf(name);
  if (!extension || member.kind !== "file" || !isVisible(member) || member.length > MAX_LINE_LENGTH) return undefined;
  return (extension === JSON_EXTENSION ? JSON_FIELDS : TEXT) + name.slice(0, -extension.length);
}

/** WebDataset itself ends a key at the first dot, so a.clean.wav may have its labels under a. */
export function shortKey(key: string): string {
  const dot = key.indexOf(".", key.lastIndexOf("/") + 1);
  return dot < 0 ? key : key.slice(0, dot);
}

export function entryOfMember(
  tar: TarFile,
  member: Member,
  key: string,
  source: Entry["source"],
  { ids }: ListingOptions,
): Entry {
  const entry: Entry = { id: ids === "path" ? `${tar.stem}/${key}` : key, split: tar.split, source };
  if (member.kind === "link") {
    const cure = "Write it again with `tar --dereference --hard-dereference`.";
    entry.error = refusal(tar.path, `holds ${member.name} as a link`, cure);
  }
  return entry;
}

/** The entry that stands for whatever a tar file has lost. */
export function failureOf({ path, split }: TarFile, cause: unknown): Entry {
  // A temporary file that can't be written, or a wrong flag, is not this tar file's fault.
  if (cause instanceof SpeechError && ["OUTPUT_FAILED", "INVALID_ARGUMENT", "ABORTED"].includes(cause.code))
    throw cause;
  return { id: normalize(path), split, source: path, error: explain(path, cause) };
}

export function noAudio(path: string): SpeechError {
  return refusal(path, "holds no audio", "Its members need extensions such as .wav or .flac.");
}

/** Warns of a table of labels inside a tar file, which is not used. */
export function warnIfTable({ path }: TarFile, { name }: Member, { warn }: ListingOptions): void {
  if (!warn || !/\.(csv|tsv|jsonl|trans\.txt)$/i.test(name)) return;
  warn("table in tar", `${path} holds ${name}, whose labels are not used. Unpack the tar file, and name the folder.`);
}

/** Whether a member is a file or link that is not hidden. macOS adds a hidden ._a.wav beside a.wav. */
function isVisible({ name, kind }: Member): boolean {
  return kind !== "other" && name[name.lastIndexOf("/") + 1] !== ".";
}

function explain(path: string, cause: unknown): SpeechError {
  if (cause instanceof SpeechError) return cause;
  if (!(cause instanceof DamagedTar))
    return new SpeechError("AUDIO_UNREADABLE", `${path}: The tar file can't be read (${messageOf(cause)}).`, { cause });
  const problem = `The tar file ${cause.message}, so members may be missing.`;
  return new SpeechError("AUDIO_DAMAGED", `${path}: ${problem} Copy or download it again.`);
}

export function refusal(path: string, problem: string, cure: string): SpeechError {
  return new SpeechError("AUDIO_UNREADABLE", `${path}: The tar file ${problem}. ${cure}`);
}
