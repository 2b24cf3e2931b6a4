// Finds which columns of a Parquet or Arrow file hold the audio, and which name it.

import { quote, SpeechError } from "../../core/index.js";
import { DOUBTFUL_AUDIO, plainName, TYPED_IDS, VOCABULARY } from "../fields/vocabulary.js";
import type { ListingOptions } from "../listing.js";
import type { TypedColumn, TypedTable } from "./typed-table.js";

const SAMPLES = [...TYPED_IDS.bytes, "array", "samples", "waveform"];

export interface AudioColumns {
  /** The column of the table that the others lie in, or that is one of them. */
  top: TypedColumn[];
  /** Bytes or samples. It is absent where the rows only name files. */
  data?: TypedColumn;
  /** The sample rate, if it lies in one struct with the samples. */
  rate?: TypedColumn;
  path?: TypedColumn;
}

/** Marks a valid table that holds something other than audio. */
export class NoAudioColumn extends Error {}

/** The first column of one of these names that fits, in any case. */
export function pick(
  columns: readonly TypedColumn[] = [],
  names: readonly string[],
  fits: (column: TypedColumn) => unknown,
): TypedColumn | undefined {
  return names.flatMap((name) => columns.filter((column) => column.name.toLowerCase() === name)).find(fits);
}

/** Finds a column by its name, or by a path with dots such as `audio.path`. */
export function columnNamed(columns: readonly TypedColumn[], name: string): TypedColumn | undefined {
  const own =
    columns.find((column) => column.name === name) ??
    columns.find((column) => plainName(column.name) === plainName(name));
  const parent = own ? undefined : columns.find((column) => name.startsWith(`${column.name}.`));
  return parent ? columnNamed(parent.children, name.slice(parent.name.length + 1)) : own;
}

/**
 * @param isLoose - Whether a column such as `path` will do, which in a folder is no sign that a table is about audio.
 * @throws {@link SpeechError} `AUDIO_UNREADABLE`, with a {@link NoAudioColumn} as its cause if there is none.
 */
export function findAudio(table: TypedTable, options: Pick<ListingOptions, "columns">, isLoose: boolean): AudioColumns {
  const { columns } = table;
  const name = options.columns?.roles.audio?.name;
  const found = name ? namedAudio(table, name) : usualAudio(table, isLoose);
  if (!found) throw noAudio(table);
  const inside = found.kind === "struct" ? found.children : [];
  const data =
    found.kind === "struct"
      ? (pick(inside, ["bytes"], is("bytes")) ?? pick(inside, ["array"], is("samples")))
      : found.kind === "text"
        ? undefined
        : found;
  const path =
    (found.kind === "text" ? found : pick(inside, ["path"], is("text"))) ??
    pick(columns, [...TYPED_IDS.path, ...TYPED_IDS.fileName], is("text"));
  const top = [found, path].flatMap((column) => columns[column?.positions[0] ?? -1] ?? []);
  return { top, data, path, rate: pick(inside, ["sampling_rate", "sample_rate"], is("integer", "float")) };
}

function namedAudio({ file, columns }: TypedTable, name: string): TypedColumn {
  const column = columnNamed(columns, name);
  if (column && (isFileStruct(column) || isSampleStruct(column) || is("text", "bytes", "samples")(column)))
    return column;
  const problem = column
    ? `The column ${quote(name)} holds neither files, paths nor samples`
    : `There is no column ${quote(name)} among ${namesOf(columns)}`;
  throw new SpeechError("AUDIO_UNREADABLE", `${file.place}: ${problem}. Check --columns.`, {
    cause: new NoAudioColumn(),
  });
}

function usualAudio(table: TypedTable, isLoose: boolean): TypedColumn | undefined {
  const { columns } = table;
  const isPathByName = ({ name, kind }: TypedColumn, known: string) =>
    kind === "text" && plainName(name) === known && !DOUBTFUL_AUDIO.includes(known);
  return (
    pick(columns, TYPED_IDS.bytes, isFileStruct) ??
    soleAudioStruct(table, isFileStruct) ??
    pick(columns, TYPED_IDS.bytes, is("bytes")) ??
    pick(columns, TYPED_IDS.path, is("text")) ??
    pick(columns, SAMPLES, (column) => isSampleStruct(column) || column.kind === "samples") ??
    soleAudioStruct(table, isSampleStruct) ??
    (isLoose
      ? VOCABULARY.audio.flatMap((known) => columns.filter((column) => isPathByName(column, known)))[0]
      : undefined)
  );
}

/** Images and videos are stored as audio is. Only the features that `datasets` writes tell them apart. */
function soleAudioStruct(table: TypedTable, fits: (column: TypedColumn) => boolean): TypedColumn | undefined {
  const features = featuresOf(table);
  const found = table.columns.filter(
    (column) => fits(column) && (features?.[column.name]?._type ?? "Audio") === "Audio",
  );
  if (found.length < 2) return found[0];
  const cure = `Choose one, as with --columns audio=${found[0]?.name}.`;
  throw new SpeechError(
    "AUDIO_UNREADABLE",
    `${table.file.place}: There are several audio columns: ${namesOf(found)}. ${cure}`,
  );
}

function featuresOf({ description = "" }: TypedTable): Record<string, { _type?: unknown } | undefined> | undefined {
  try {
    return JSON.parse(description).info.features;
  } catch {
    return undefined;
  }
}

function noAudio({ file: { place }, columns }: TypedTable): SpeechError {
  const cure = "Name a column of files, paths, ids or samples with --columns audio=NAME.";
  const other = pick(columns, TYPED_IDS.bytes, () => true);
  if (other) {
    const problem = `The column "${other.name}" holds neither files, paths nor samples of one channel.`;
    return new SpeechError("AUDIO_UNREADABLE", `${place}: ${problem} ${cure}`);
  }
  const message = `${place}: None of the columns holds audio (${namesOf(columns)}). ${cure}`;
  return new SpeechError("AUDIO_UNREADABLE", message, { cause: new NoAudioColumn() });
}

function namesOf(columns: readonly TypedColumn[]): string {
  return columns
    .slice(0, 20)
    .map(({ name }) => name)
    .join(", ");
}

/** Whether a struct holds a file's bytes or path. A `path` beside an `array` of samples only gives their origin. */
function isFileStruct({ children }: TypedColumn): boolean {
  const kindOf = (name: string) => children.find((column) => column.name === name)?.kind;
  return kindOf("bytes") === "bytes" || (kindOf("path") === "text" && kindOf("array") === undefined);
}

function isSampleStruct({ children }: TypedColumn): boolean {
  return pick(children, ["array"], is("samples")) !== undefined;
}

export function is(...kinds: TypedColumn["kind"][]): (column: TypedColumn) => boolean {
  return ({ kind }) => kinds.includes(kind);
}
