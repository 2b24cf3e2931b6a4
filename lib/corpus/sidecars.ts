// Labels that lie beside their audio, under its name: in a folder, or in a tar file.

import { readFile, stat } from "node:fs/promises";
import { basename, dirname, join } from "node:path";
import { decodeText, type TextOptions } from "../io/encoding.js";
import { MAX_LINE_LENGTH } from "../io/lines.js";
import { hasAudioExtension, withoutExtension } from "./audio-names.js";
import { RecordColumns } from "./fields/records.js";
import { durationIn } from "./fields/times.js";
import type { Labels, ListingOptions } from "./listing.js";
import { parseRecord } from "./manifests/json.js";

/** Those of transcripts, in order of preference. LibriTTS uses the first. */
const SIDECAR_EXTENSIONS = [".normalized.txt", ".txt", ".lab"];
export const JSON_EXTENSION = ".json";
const LABEL_EXTENSIONS = [...SIDECAR_EXTENSIONS, JSON_EXTENSION];

/** Lists the names in a file's folder that begin with `start`. */
export type Siblings = (start: string) => string[];

/** The extension of a file that may hold a transcript or JSON, in lower case. Undefined for any other. */
export function labelExtensionOf(name: string): string | undefined {
  const lower = name.toLowerCase();
  return LABEL_EXTENSIONS.find((known) => lower.endsWith(known));
}

export class SidecarReader {
  readonly #shapes: RecordColumns;
  readonly #statesDuration: boolean;

  /** @param place - The folder or the tar file. */
  constructor(
    private readonly place: string,
    private readonly options: ListingOptions,
    { statesDuration = false } = {},
  ) {
    const timesCure = "Each file is taken whole. To cut by them, put the rows in one manifest; --keep keeps them.";
    this.#shapes = new RecordColumns({ place, roles: ["text", "speaker", "duration"], timesCure }, options);
    this.#statesDuration = statesDuration && options.durations === true;
  }

  /** Gives an entry its labels. A transcript file goes before any text in the JSON. */
  label<Labelled extends Labels & { id: string }>(
    entry: Labelled,
    text: string | undefined,
    json: string | undefined,
  ): Labelled {
    const record = json ? parseRecord({ text: json }) : undefined;
    if (typeof record === "string") {
      const problem = `The JSON beside ${entry.id} gives no labels, nor others like it. ${record}.`;
      this.options.warn?.("sidecar", `${this.place}: ${problem} Write one object in it.`);
    } else if (record) {
      const values = this.#shapes.valuesOf(record);
      const duration = this.#statesDuration ? durationIn(values, this.#shapes.columns) : undefined;
      this.#shapes.columns.label(entry, values);
      if (duration) entry.statedDuration = duration;
    }
    if (text && !(entry.text && this.#shapes.columns.isNamed("text"))) entry.text = text;
    return entry;
  }

  /** Labels a.wav from files like a.txt, a.wav.txt and a.json. */
  async labelFile(entry: Labels & { id: string }, audio: string, siblings: Siblings): Promise<void> {
    const stem = withoutExtension(basename(audio));
    const near = siblings(`${stem}.`);
    if (near.length < 2) return;
    const named = (start: string, extension: string) =>
      near.find((name) => name.startsWith(start) && name.slice(start.length).toLowerCase() === extension);
    const read = (extensions: string[]) => {
      const name = extensions
        .map((extension) => named(stem, extension) ?? named(basename(audio), extension))
        .find(Boolean);
      return name === undefined ? undefined : readTranscript(join(dirname(audio), name), this.options);
    };
    this.label(entry, await read(SIDECAR_EXTENSIONS), await read([JSON_EXTENSION]));
  }
}

/** Tokens don't need a transcript, so one that can't be read is no failure. */
export async function readTranscript(path: string, options: TextOptions): Promise<string | undefined> {
  try {
    const status = await stat(path);
    return status.isFile() && status.size <= MAX_LINE_LENGTH
      ? transcriptOf(await readFile(path), path, options)
      : undefined;
  } catch {
    return undefined;
  }
}

export function isSidecar(path: string, siblings: Siblings): boolean {
  const name = basename(path);
  const extension = labelExtensionOf(name);
  if (!extension) return false;
  const stem = name.slice(0, -extension.length);
  const isItsAudio = (other: string) =>
    hasAudioExtension(other) && (other === stem || withoutExtension(other) === stem);
  return siblings(hasAudioExtension(stem) ? stem : `${stem}.`).some(isItsAudio);
}

/** Decodes a transcript and joins its lines into one. */
export function transcriptOf(bytes: Buffer, place: string, options: TextOptions): string {
  const text = decodeText(bytes, place, options).trim();
  if (!/[\r\n]/.test(text)) return text;
  const lines = text.split(/[\r\n]/).map((line) => line.trim());
  return lines.filter(Boolean).join(" ");
}
