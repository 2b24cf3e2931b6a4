// Transcripts that lie beside their audio, under its name.

import { readFile, stat } from "node:fs/promises";
import { basename, dirname, join } from "node:path";
import { decodeText } from "../io/encoding.js";
import { MAX_LINE_LENGTH } from "../io/lines.js";
import { hasAudioExtension, withoutExtension } from "./audio-names.js";

/** In order of preference. LibriTTS uses the first. */
export const SIDECAR_EXTENSIONS = [".normalized.txt", ".txt", ".lab"];

/** Lists the names in a file's folder that begin with `start`. */
export type Siblings = (start: string) => string[];

/** Reads the transcript of a.wav from a file like a.txt or a.wav.txt. Tokens don't need it, so errors are ignored. */
export async function readSidecar(audio: string, siblings: Siblings): Promise<string | undefined> {
  const stem = withoutExtension(basename(audio));
  const near = siblings(`${stem}.`);
  if (near.length < 2) return undefined;
  const named = (start: string, extension: string) =>
    near.find((name) => name.startsWith(start) && name.slice(start.length).toLowerCase() === extension);
  const found = SIDECAR_EXTENSIONS.map((extension) => named(stem, extension) ?? named(basename(audio), extension));
  const name = found.find(Boolean);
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

/** Decodes a transcript and joins its lines into one. */
export function transcriptOf(bytes: Buffer): string {
  const text = decodeText(bytes).trim();
  if (!/[\r\n]/.test(text)) return text;
  const lines = text.split(/[\r\n]/).map((line) => line.trim());
  return lines.filter(Boolean).join(" ");
}
