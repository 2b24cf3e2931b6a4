// Finds which columns hold what. There is no standard, so these are the names in public speech datasets, best first.

import { type FileMetaData, parquetSchema, type SchemaTree } from "hyparquet";
import { SpeechError } from "../../core/index.js";
import type { Column } from "./footer.js";

const AUDIO = ["audio", "wav", "speech", "flac", "mp3", "opus", "ogg", "audio_bytes", "audio_data"];
const AUDIO_PATH = ["audio", "wav", "audio_path", "audio_filepath", "audio_file", "wav_path"];
/** These name the audio, but are too common to show that a table is about audio. */
const FILE_NAME = ["path", "file", "file_name", "filename"];
/** GigaSpeech's `audio_id` names the long recording; in AMI and VoxPopuli it names the utterance. */
const ID = ["segment_id", "utterance_id", "utt_id", "id", "audio_id", "__key__", "key"];
const TEXT = [
  ...["text", "sentence", "transcription", "transcript", "text_normalized", "normalized_text"],
  ...["raw_text", "raw_transcription", "text_original", "txt"],
];
const SPEAKER = ["speaker", "speaker_id", "spk_id", "client_id"];
const BEGIN = ["begin_time", "start_time"];
const END = ["end_time"];

export type Label = "id" | "recording" | "path" | "text" | "speaker" | "begin" | "end";

export interface Columns {
  /** Absent where the rows only name files. */
  bytes?: Column;
  labels: Partial<Record<Label, Column>>;
}

/** Marks a valid table that holds something other than audio. */
export class NoAudioColumn extends Error {}

/** @throws {@link SpeechError} `AUDIO_UNREADABLE`, with a {@link NoAudioColumn} as its cause if there is none. */
export function findColumns(place: string, footer: FileMetaData): Columns {
  const root = parquetSchema(footer);
  const pick = (names: string[], fits: (node: SchemaTree) => boolean, parent: Column = [root]) => {
    const fields = parent.at(-1)?.children.filter((node) => node.element.repetition_type !== "REPEATED") ?? [];
    const named = names.flatMap((name) => fields.filter((node) => node.element.name.toLowerCase() === name));
    const node = named.find(fits);
    return node && [...parent, node];
  };
  const struct = pick(AUDIO, isFileStruct) ?? soleAudioStruct(place, root, footer);
  const bytes = struct ? pick(["bytes"], isBinary, struct) : pick(AUDIO, isBinary);
  const path = (struct && pick(["path"], isText, struct)) ?? pick(AUDIO_PATH, isText);
  if (!bytes && !path) throw noAudio(place, root);

  // In FLEURS, which has lang_group_id, the id is that of the sentence. Several speakers read it, so it is not unique.
  const id = pick(["lang_group_id"], isName) ? undefined : pick(ID, isName);
  const labels = {
    id,
    // Earnings-22 numbers the segments of each recording from 0.
    recording: id?.at(-1)?.element.name === "segment_id" ? pick(["file_id"], isName) : undefined,
    path: path ?? pick(FILE_NAME, isText),
    text: pick(TEXT, isText),
    speaker: pick(SPEAKER, isName),
    begin: pick(BEGIN, isFloat),
    end: pick(END, isFloat),
  };
  return { bytes, labels };
}

/** Images and videos are stored as audio is. Only the features that `datasets` writes in the footer tell them apart. */
function soleAudioStruct(place: string, root: SchemaTree, footer: FileMetaData): Column | undefined {
  const features = featuresOf(footer);
  const [first, ...others] = root.children.filter(
    (node) => isFileStruct(node) && (features?.[node.element.name]?._type ?? "Audio") === "Audio",
  );
  if (!first || others.length === 0) return first && [root, first];
  const names = [first, ...others].map((node) => node.element.name).join(", ");
  const message = `${place}: There are several audio columns: ${names}. Rename the one that you want to "audio".`;
  throw new SpeechError("AUDIO_UNREADABLE", message);
}

function featuresOf(footer: FileMetaData): Record<string, { _type?: unknown } | undefined> | undefined {
  try {
    return JSON.parse(footer.key_value_metadata?.find(({ key }) => key === "huggingface")?.value ?? "").info.features;
  } catch {
    return undefined;
  }
}

function noAudio(place: string, root: SchemaTree): SpeechError {
  const names = root.children.map((node) => node.element.name);
  const cure = 'Audio is read from a column of files, as `cast_column("audio", datasets.Audio())` makes it.';
  const other = names.find((name) => AUDIO.includes(name.toLowerCase()));
  if (other) {
    const problem = `The column "${other}" holds neither files nor paths.`;
    return new SpeechError("AUDIO_UNREADABLE", `${place}: ${problem} ${cure}`);
  }
  const message = `${place}: None of the columns holds audio (${names.slice(0, 20).join(", ")}). ${cure}`;
  return new SpeechError("AUDIO_UNREADABLE", message, { cause: new NoAudioColumn() });
}

/** Whether a struct holds a file's bytes or path. A `path` beside an `array` of samples only gives their origin. */
function isFileStruct({ element, children }: SchemaTree): boolean {
  const field = (name: string) => children.find((node) => node.element.name === name);
  const [bytes, path] = [field("bytes"), field("array") ? undefined : field("path")];
  return element.repetition_type !== "REPEATED" && Boolean((bytes && isBinary(bytes)) || (path && isText(path)));
}

function isText({ element }: SchemaTree): boolean {
  return element.converted_type === "UTF8" || element.logical_type?.type === "STRING";
}

function isBinary(node: SchemaTree): boolean {
  return node.element.type === "BYTE_ARRAY" && !isText(node);
}

function isName(node: SchemaTree): boolean {
  return isText(node) || node.element.type === "INT32" || node.element.type === "INT64";
}

function isFloat({ element }: SchemaTree): boolean {
  return element.type === "FLOAT" || element.type === "DOUBLE";
}
