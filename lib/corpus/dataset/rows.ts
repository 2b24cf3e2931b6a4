// Turns the rows of a Parquet or Arrow file into entries.

import { posix } from "node:path";
import { type DigestedAudio, isBadInput, type ReadyAudio, SpeechError } from "../../core/index.js";
import { durationOf } from "../../engine/audio.js";
import { hasAudioExtension, withoutExtension } from "../audio-names.js";
import { whenReady } from "../eventually.js";
import { ALREADY_CUT, Cutter, TIMES_CURE } from "../fields/cutter.js";
import { timesOf } from "../fields/times.js";
import { asWritten, cell, nameOf } from "../fields/values.js";
import type { Entry, ListingOptions } from "../listing.js";
import { toSamples } from "../naming/samples.js";
import { asDamage } from "../parquet/file.js";
import type { RowShape } from "./row-shape.js";
import type { TypedRow, TypedTable } from "./typed-table.js";

/** Audio that is this much longer than its times say was not cut by them. */
const MOST_EXCESS_SECONDS = 1;

export interface TableListing {
  /** The prefix of the ids that are made for rows without one. */
  stem: string;
  split: string;
}

/** Yields one entry for each row, even a damaged one. No audio is read. */
export async function* listRows(
  table: TypedTable,
  shape: RowShape,
  listing: TableListing,
  options: ListingOptions,
): AsyncGenerator<Entry> {
  const { file, format } = table;
  const { stem, split } = listing;
  const onlyCounts = options.detail === "rows" && shape.columns.at.split < 0 && !hasTimes(shape);
  const wanted = { columns: shape.read.map(({ column }) => column), audio: shape.audio.data };
  const rows = new TypedRows(table, shape, options);
  const failure = (place: string, cause: unknown) => {
    const error = asDamage(place, cause, format);
    if (isBadInput(error)) return error;
    throw error;
  };
  let position = 0;
  const bareEntry = (): Entry & { source: string } => ({
    id: `${stem}_${position}`,
    split,
    source: `${file.place}, row ${position}`,
    ...(file.origin && { origin: file.origin }),
  });
  try {
    for await (const group of table.groups(onlyCounts ? undefined : wanted)) {
      for (let row = 0; row < group.rows; row++, position++) {
        let entry: Entry = bareEntry();
        try {
          if (!onlyCounts) entry = await rows.entryOf(bareEntry(), await group.rowAt(row));
        } catch (cause) {
          entry.error = failure(String(entry.source), cause);
        }
        yield entry;
      }
    }
  } catch (cause) {
    // The number of the rows that are lost is unknown, so they take one place.
    yield { ...bareEntry(), error: failure(file.place, cause) };
  }
}

function hasTimes({ cuts, columns: { at } }: RowShape): boolean {
  return cuts && Math.max(at.start, at.end, at.offset) >= 0;
}

class TypedRows {
  readonly #cutter: Cutter;
  #hasCheckedLength = false;

  constructor(
    private readonly table: TypedTable,
    private readonly shape: RowShape,
    private readonly options: ListingOptions,
  ) {
    this.#cutter = new Cutter(options, { mayBePrecut: true });
  }

  entryOf(entry: Entry & { source: string }, row: TypedRow): Entry | Promise<Entry> {
    const { columns, at, read, cuts } = this.shape;
    const values: unknown[] = [];
    for (const [index, { position }] of read.entries()) values[position] = row.values[index];
    // A float32 is widened as it is here, so the difference is the same as in Python.
    const [begin, end] = [values[at.begin], values[at.end]];
    const seconds = typeof begin === "number" && typeof end === "number" ? end - begin : Number.NaN;
    for (const { column, position } of read) {
      if (column.isFloat32 && typeof values[position] === "number") values[position] = asWritten(values[position]);
    }

    const [place, path] = [entry.source, nameOf(values[at.path])];
    const ownId = nameOf(values[columns.at.id]);
    const recording = nameOf(values[at.recording]);
    if (this.options.asLabels)
      return columns.label({ id: "", split: nameOf(values[columns.at.split]), source: path ?? "" }, values);
    const name = this.options.ids === "name" ? idOfPath(path) : undefined;
    const isUnnamed = this.options.ids === "name" && ownId === undefined && name !== undefined;
    if (this.options.ids === "name")
      entry.id = (ownId && recording ? `${recording}_${ownId}` : ownId) ?? name ?? entry.id;
    entry.split = nameOf(cell(values, columns.at.split)) ?? entry.split;
    if (values[columns.at.text] === "") entry.text = "";
    if (Number.isFinite(seconds)) entry.statedDuration = seconds;
    columns.label(entry, values);

    const times = cuts ? timesOf(values, columns, false) : undefined;
    const rate = values[at.rate] ?? values[columns.at.rate];
    // The segments of one file have to name it alike, so that it is decoded once.
    const shared = times && path && !this.shape.audio.data ? `${this.table.file.place}, ${path}` : place;
    const whole: Entry = Object.assign(entry, {
      source: this.#sourceOf(shared, row, { path, rate, seconds: cuts ? Number.NaN : seconds }),
    });
    if (typeof row.audio === "object") whole.origin = undefined;
    const checked = (result: Entry | string) => {
      if (typeof result !== "string") return result;
      return { ...whole, error: new SpeechError("MANIFEST_INVALID", `${place}: ${result}. ${TIMES_CURE}`) };
    };
    if (typeof times === "string") return checked(times);
    const cut = this.#cutter.cut({
      entry: whole,
      values,
      columns,
      times,
      recording: recording ?? name ?? entry.id,
      isUnnamed,
    });
    return whenReady(cut, checked);
  }

  #sourceOf(
    place: string,
    { audio }: TypedRow,
    row: { path?: string; rate: unknown; seconds: number },
  ): Entry["source"] {
    if (typeof audio === "object") return audio;
    const { file, format } = this.table;
    const { path, rate, seconds } = row;
    const read = async (signal?: AbortSignal): Promise<ReadyAudio> => {
      try {
        const data = await audio?.(signal);
        if (data && this.shape.audio.data?.kind === "samples") return toSamples(place, data, rate);
        if (data instanceof Uint8Array && (data.length > 0 || !path)) return data;
        if (path && !path.includes("\0")) return await file.locate(path, signal);
      } catch (error) {
        throw asDamage(place, error, format);
      }
      throw new SpeechError("AUDIO_NOT_FOUND", `${place}: The row has no audio. Fill it in, or remove the row.`);
    };
    const load = async (signal?: AbortSignal) => {
      const ready = await read(signal);
      if (seconds > 0) await this.#checkLength(ready, seconds);
      return ready;
    };
    const source: DigestedAudio = { place, ...(file.digest && { digest: file.digest }), load };
    return source;
  }

  /** One row shows whether a table holds whole recordings beside the times of their parts. */
  async #checkLength(audio: ReadyAudio, stated: number): Promise<void> {
    if (this.#hasCheckedLength || !this.options.warn) return;
    this.#hasCheckedLength = true;
    const { columns, at } = this.shape;
    // Audio that can't be decoded is reported when it is used.
    const seconds = await durationOf(audio).catch(() => 0);
    if (seconds > stated + MOST_EXCESS_SECONDS) columns.warnOfUnused([at.begin, at.end], ALREADY_CUT);
  }
}

function idOfPath(path: string | undefined): string | undefined {
  const written = path?.replaceAll("\\", "/");
  if (!written) return undefined;
  // The folders of an absolute path are those of the machine that made the dataset.
  const name = /^(\/|\w+:\/)/.test(written) ? posix.basename(written) : posix.normalize(written);
  return hasAudioExtension(name) ? withoutExtension(name) : name;
}
