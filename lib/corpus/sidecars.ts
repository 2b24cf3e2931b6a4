// Transcripts that lie beside their audio, under its name.

import { readFile, stat } from "node:fs/promises";
import { basename, dirname, join } from "node:path";
import { decodeText } from "../io/encoding.js";
import { MAX_LINE_LENGTH } from "../io/lines.js";
import { hasAudioExtension, withoutExtension } from "./audio-names.js";

/** Best first. The first is LibriTTS's. */
export const SIDECAR_EXTENSIONS = [".normalized.txt", ".txt", ".lab"];

/** The names in a folder that start so. */
export type Siblings = (start: string) => string[];

/** For a.wav, that of a.txt or a.wav.txt. Tokens don't need the text, so one that can't be read is no failure. */
export async function readSidecar(audio: string, siblings: Siblings): Promise<string | undefined> {
  const stem = withoutExtension(basename(audio));
  const near = siblings(`${stem}.`);
  if (near.length < 2) return undefined;
  const named = (start: string, extension: string) =>
    near.find((name) => name.startsWith(start) && name.slice(start.length).toLowerCase() === extension);
  const name = SIDECAR_EXTENSIONS.map((extension) => named(stem, extension) ?? named(basename(audio), extension)).find(
    Boolean,
  );
  if (!name) return undefined;
  try {
    const path = join(dirname(audio), name);
    const status = await stat(path);
    return status.isFile() && status.size <= MAX_LINE_LENGTH ? transcriptOf(await readFile(path)) : undefined;
  } catch {
    return undefined;
  }
}

export function isSidecar(path: string, siblings: Siblings): boolean {
  const name = basename(path);
  const extension = SIDECAR_EXTENSIONS.find((known) => name.toLowerCase().endsWith(known));
  if (!extension) return false;
  const stem = name.slice(0, -extension.length);
  const isItsAudio = (other: string) =>
    hasAudioExtension(other) && (other === stem || withoutExtension(other) === stem);
  return siblings(hasAudioExtension(stem) ? stem : `${stem}.`).some(isItsAudio);
}

/** As one line. */
export function transcriptOf(bytes: Buffer): string {
  const text = decodeText(bytes).trim();
  return /[\r\n]/.test(text)
    ? text
        .split(/[\r\n]/)
        .map((line) => line.trim())
        .filter(Boolean)
        .join(" ")
    : text;
}
