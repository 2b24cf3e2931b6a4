// Lays the columns of a Parquet or Arrow file out as a row of values, for the vocabulary that all formats share.

import { SpeechError } from "../../core/index.js";
import { Columns } from "../fields/columns.js";
import { ALREADY_CUT } from "../fields/cutter.js";
import { type Role, TIME_ROLES, TYPED_IDS } from "../fields/vocabulary.js";
import type { ListingOptions } from "../listing.js";
import { type AudioColumns, columnNamed, findAudio, is, pick } from "./columns.js";
import type { TypedColumn, TypedTable } from "./typed-table.js";

export interface RowShape {
  audio: AudioColumns;
  columns: Columns;
  /** Whether the row's times cut its audio. Audio that lies in the table is taken to be cut already. */
  cuts: boolean;
  /** The positions of values that are not in the vocabulary, or -1. */
  at: Record<"path" | "rate" | "recording" | "begin" | "end", number>;
  /** The columns that have to be read, and the position of each among a row's values. */
  read: { column: TypedColumn; position: number }[];
}

export interface ShapeChoices {
  isLoose: boolean;
  /** Whether a column named split is obeyed. */
  hasRowSplits: boolean;
}

/** Whether the rows only name audio files, as far as is known without reading them. */
export function namesFiles(table: TypedTable, { data }: AudioColumns): boolean {
  return !data || table.isEmpty(data);
}

/** @throws {@link SpeechError} `AUDIO_UNREADABLE` if the table lacks audio, or a column that the user names. */
export function shapeOf(table: TypedTable, choices: ShapeChoices, options: ListingOptions): RowShape {
  const top = table.columns;
  const audio = findAudio(table, options, choices.isLoose);
  const named = options.columns?.roles ?? {};
  // The Hub's conversion of a WebDataset has each member's JSON as a struct of this name.
  const all = top.flatMap((column) => (column.name === "json" && column.kind === "struct" ? column.children : column));
  const names = all.map(({ name }) => name);
  const positionOf = (column: TypedColumn | undefined, name = "") => {
    if (column && (name !== "" || !all.includes(column))) [all[all.length], names[names.length]] = [column, name];
    return column ? all.indexOf(column) : -1;
  };
  for (const { name } of Object.values(named))
    if (name.includes(".") && !names.includes(name)) positionOf(columnNamed(top, name), name);

  const isName = is("text", "integer");
  // In FLEURS, which has lang_group_id, the id is that of the sentence. Several speakers read it, so it is not unique.
  const id = pick(top, ["lang_group_id"], isName) ? undefined : pick(top, TYPED_IDS.id, isName);
  const at = {
    path: positionOf(audio.path),
    rate: positionOf(audio.rate),
    // Earnings-22 numbers the segments of each recording from 0.
    recording: positionOf(id?.name === "segment_id" && !named.id ? pick(top, ["file_id"], isName) : undefined),
    begin: positionOf(pick(top, ["begin_time", "start_time"], is("float"))),
    end: positionOf(pick(top, ["end_time"], is("float"))),
  };
  const cuts = !options.asLabels && (namesFiles(table, audio) || Boolean(named.start?.name || named.offset?.name));
  const roles: Role[] = ["id", "text", "speaker", "rate", ...(cuts ? TIME_ROLES : (["duration"] as const))];
  if (choices.hasRowSplits) roles.push("split");
  // Such a column is as often the number of channels.
  if (named.channel) roles.push("channel");
  const columns = new Columns(
    {
      place: table.file.place,
      names,
      roles,
      sample: all.map(({ kind }) => (kind === "text" ? "" : kind === "integer" || kind === "float" ? 0n : {})),
      settled: { id: positionOf(id) },
      used: [...audio.top.map((column) => all.indexOf(column)), at.recording],
      opaque: all.flatMap(({ hasBytes }, position) => (hasBytes ? position : [])),
      timesCure: cuts ? undefined : ALREADY_CUT,
    },
    options,
  );
  if (columns.problem)
    throw new SpeechError("AUDIO_UNREADABLE", `${table.file.place}: ${columns.problem}. Check --columns.`);
  // These give the duration, against which the audio is checked when it is read.
  if (at.begin >= 0 && at.end >= 0)
    columns.suspects = columns.suspects.filter((each) => each !== at.begin && each !== at.end);

  const suspects = columns.suspects.filter((position) => is("text", "integer", "float")(all[position] as TypedColumn));
  const used = [
    ...Object.values(at),
    ...Object.values(columns.at),
    ...columns.wanted.map(([each]) => each),
    ...suspects,
  ];
  columns.suspects = suspects;
  const read = all.flatMap((column, position) =>
    used.includes(position) && !column.hasBytes ? { column, position } : [],
  );
  return { audio, columns, cuts, at, read };
}
