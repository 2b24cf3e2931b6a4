// WebDataset shards: tar files in which KEY.flac, KEY.txt and KEY.json belong together, wherever they lie.

import { type FileHandle, open, stat } from "node:fs/promises";
import { extname, normalize } from "node:path";
import { messageOf, SpeechError } from "../core/index.js";
import { headText, isGzipped, MAX_LINE_LENGTH } from "../io/lines.js";
import { DamagedTar, isTarHeader, type Member, TarReader } from "../io/tar.js";
import { hasAudioExtension, withoutExtension } from "./audio-names.js";
import type { Entry, ListingOptions } from "./listing.js";
import { Lookup, type Pair } from "./lookup.js";
import { findColumns, nameOf } from "./manifests/fields.js";
import { parseRecord } from "./manifests/json.js";
import { splitByName } from "./manifests/split-name.js";
import { SIDECAR_EXTENSIONS, transcriptOf } from "./sidecars.js";

/** Key prefixes that tell transcripts from JSON in the table of labels. */
const [TEXT, JSON_FIELDS] = ["t", "j"];

export function hasTarExtension(path: string): boolean {
  return extname(path).toLowerCase() === ".tar";
}

export async function isTar(path: string): Promise<boolean> {
  return isTarHeader(Buffer.from(await headText(path), "latin1"));
}

/** Reads headers and transcripts. The audio is left where it lies, as ranges of bytes. */
export async function* listTar(path: string, options: ListingOptions): AsyncGenerator<Entry> {
  const split = splitByName(path.replace(/[-_.]?\d+(-of-\d+)?(\.tar)$/i, "$2"));
  const whole = { id: normalize(path), split, source: path };
  if (options.detail === "splits" || options.splits?.has(split) === false) return yield { ...whole, pack: true };
  if (options.takesPack?.() === false) return;

  let file: FileHandle | undefined;
  let found = false;
  try {
    const status = await stat(path);
    // Opening a pipe waits for its writer.
    if (!status.isFile()) throw new Error("it is not a regular file");
    if (await isGzipped(path)) throw new Error("it is compressed; unpack it with gunzip");
    file = await open(path);
    const { size } = status;
    const labelReader = options.detail ? undefined : new TarReader(file, size);
    const labels = labelReader && new Lookup(readLabels(labelReader), { keepsAnswers: true });
    const describe = labels && describer(labels, options);
    try {
      for await (const members of new TarReader(file, size).members()) {
        for (const member of members) {
          if (!isVisible(member) || !hasAudioExtension(member.name)) continue;
          found = true;
          const key = withoutExtension(plainName(member));
          const id = options.ids === "path" ? `${withoutExtension(whole.id)}/${key}` : key;
          const entry: Entry = { id, split, source: { path, offset: member.offset, length: member.length } };
          if (member.kind === "link") {
            const cure = "Write it again with `tar --dereference --hard-dereference`.";
            entry.error = refusal(path, `holds ${member.name} as a link`, cure);
          }
          await describe?.(entry, key);
          yield entry;
        }
      }
    } finally {
      await labels?.close();
    }
    if (!found)
      yield { ...whole, error: refusal(path, "holds no audio", "Its members need extensions such as .wav or .flac.") };
  } catch (cause) {
    // The temporary file for the labels can't be written, as on a full disk. That is not this tar file's fault.
    if (cause instanceof SpeechError && cause.code === "OUTPUT_FAILED") throw cause;
    yield { ...whole, error: explain(path, cause) };
  } finally {
    await file?.close();
  }
}

function describer(labels: Lookup, options: ListingOptions): (entry: Entry, key: string) => Promise<void> {
  let names = "";
  let columns = findColumns([]);
  return async (entry, key) => {
    // WebDataset itself ends a key at the first dot, so a.clean.wav may have its labels under a.
    const dot = key.indexOf(".", key.lastIndexOf("/") + 1);
    const short = dot < 0 ? undefined : key.slice(0, dot);
    const text = (await labels.get(TEXT + key)) ?? (short && (await labels.get(TEXT + short)));
    const json = (await labels.get(JSON_FIELDS + key)) ?? (short && (await labels.get(JSON_FIELDS + short)));
    const fields = json ? parseRecord({ text: json }) : "";
    if (text) entry.text = text;
    if (typeof fields === "string") return;
    const own = Object.keys(fields);
    if (own.join() !== names) [names, columns] = [own.join(), findColumns(own)];
    const values = Object.values(fields);
    const said = nameOf(values[columns.text]);
    const speaker = nameOf(values[columns.speaker]);
    const duration = values[columns.duration];
    if (said) entry.text ??= said;
    if (speaker) entry.speaker = speaker;
    if (options.durations && typeof duration === "number" && duration > 0) entry.statedDuration = duration;
  };
}

async function* readLabels(reader: TarReader): AsyncGenerator<Pair[]> {
  try {
    for await (const members of reader.members()) {
      const pairs: Pair[] = [];
      for (const member of members) {
        const name = plainName(member);
        const lower = name.toLowerCase();
        const extension = lower.endsWith(".json") ? ".json" : SIDECAR_EXTENSIONS.find((known) => lower.endsWith(known));
        if (!extension || member.kind !== "file" || !isVisible(member) || member.length > MAX_LINE_LENGTH) continue;
        const bytes = await reader.read(member.offset, member.length);
        if (bytes.length < member.length) continue;
        const prefix = extension === ".json" ? JSON_FIELDS : TEXT;
        pairs.push([prefix + name.slice(0, -extension.length), transcriptOf(bytes)]);
      }
      yield pairs;
    }
  } catch (error) {
    // The listing reports the damage itself, after yielding the audio that comes before it.
    if (!(error instanceof DamagedTar)) throw error;
  }
}

function plainName({ name }: Member): string {
  return name.startsWith("./") ? name.slice(2) : name;
}

/** Whether a member is a file or link that is not hidden. macOS adds a hidden ._a.wav beside a.wav. */
function isVisible({ name, kind }: Member): boolean {
  return kind !== "other" && name[name.lastIndexOf("/") + 1] !== ".";
}

function explain(path: string, cause: unknown): SpeechError {
  if (!(cause instanceof DamagedTar))
    return new SpeechError("AUDIO_UNREADABLE", `${path}: The tar file can't be read (${messageOf(cause)}).`, { cause });
  const problem = `The tar file ${cause.message}, so members may be missing.`;
  return new SpeechError("AUDIO_DAMAGED", `${path}: ${problem} Copy or download it again.`);
}

function refusal(path: string, problem: string, cure: string): SpeechError {
  return new SpeechError("AUDIO_UNREADABLE", `${path}: The tar file ${problem}. ${cure}`);
}
