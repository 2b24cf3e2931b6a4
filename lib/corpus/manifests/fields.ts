// Rows of named fields, as CSV files and JSON Lines have them. No standard names them: these are the names in use.

import { dirname } from "node:path";
import { quote } from "../../core/index.js";
import { AudioPaths } from "../audio-paths.js";
import type { Entry, ListingOptions } from "../listing.js";
import { type Cut, cutBetween, nemoCut, problemOf } from "../segments/cut.js";
import { Recording } from "../segments/recording.js";
import { setSegment } from "../segments/segment.js";
import { badRow, problemOfPath, type Where } from "./problems.js";
import { splitByName } from "./split-name.js";

/** The names of each field in order of preference, in lower case and without separators. */
const NAMES = {
  path: [
    ...["audiofilepath", "audiopath", "wavpath", "wavfilename", "audiofilename", "audiofile", "wavfile", "path"],
    ...["filepath", "audio", "wav", "filename", "file"],
  ],
  id: ["segmentid", "utteranceid", "uttid", "id", "key", "utt"],
  text: ["text", "sentence", "transcript", "transcription", "normalizedtext", "txt", "wrd"],
  speaker: ["speaker", "speakerid", "spkid", "spk", "speakername", "clientid"],
  split: ["split"],
  duration: ["duration", "durations", "durationsec", "durationseconds"],
  offset: ["offset"],
  start: ["start", "starttime", "begin", "begintime", "starts", "startsec", "startseconds"],
  end: ["end", "endtime", "ends", "endsec", "endseconds"],
  channel: ["channel", "channelselector"],
  /** Times that aren't in seconds. SpeechBrain's `start` and `stop` count samples. */
  otherTime: ["stop", "startms", "endms", "offsetms", "startsample", "endsample", "startframe", "endframe"],
};
const PATH_CURE = "Name an audio file there.";
const TIMES_CURE = "Give start and end, or offset and duration, in seconds, as in 12.5.";

/** The position of each field among a row's values, or -1. */
export type Columns = Record<keyof typeof NAMES, number>;

export function findColumns(header: readonly string[]): Columns {
  const names = header.map((name) => name.toLowerCase().replace(/[\s_()[\]-]/g, ""));
  const find = (known: string[]) => known.map((name) => names.indexOf(name)).find((index) => index >= 0) ?? -1;
  const columns = Object.fromEntries(Object.entries(NAMES).map(([field, known]) => [field, find(known)])) as Columns;
  // NeMo cuts only by offset. Any other times in its rows say where an already cut clip came from.
  return names[columns.path] === "audiofilepath" ? { ...columns, start: -1, end: -1, otherTime: -1 } : columns;
}

/** Turns the rows of one file into entries. */
export class RowReader {
  readonly split: string;
  readonly #paths: AudioPaths;
  readonly #decimalComma: boolean;
  readonly #durations?: boolean;

  constructor(file: string, options: ListingOptions, { decimalComma = false } = {}) {
    this.split = splitByName(file);
    this.#paths = new AudioPaths(dirname(file), options);
    this.#decimalComma = decimalComma;
    this.#durations = options.durations;
  }

  /** The split of all the rows. Undefined if there is a split column, since an unreadable row could then be in any. */
  commonSplit(columns: Columns): string | undefined {
    return columns.split < 0 ? this.split : undefined;
  }

  entryOf(values: readonly unknown[], columns: Columns, where: Where): Entry {
    const split = nameOf(cell(values, columns.split)) ?? this.split;
    const ownId = nameOf(cell(values, columns.id));
    const path = cell(values, columns.path) ?? "";
    const bad = (problem: string, cure: string) => badRow(where, split, ownId, problem, cure);
    if (typeof path !== "string") return bad("The path is not a string", PATH_CURE);
    const pathProblem = problemOfPath(path);
    if (pathProblem) return bad(pathProblem, PATH_CURE);

    const duration = this.#seconds(cell(values, columns.duration));
    const cut = this.#cutOf(values, columns, duration);
    if (typeof cut === "string") return bad(cut, TIMES_CURE);
    const cutProblem = cut && problemOf(cut);
    if (cutProblem) return bad(cutProblem, TIMES_CURE);

    const source = this.#paths.locate(path);
    const channel = channelOf(cell(values, columns.channel));
    const id = ownId ?? this.#paths.idOf(path, source) + suffixOf(cut, channel);
    const entry: Entry = { id, split, source };
    const text = cell(values, columns.text);
    const speaker = nameOf(cell(values, columns.speaker));
    if (typeof text === "string" || typeof text === "number") entry.text = String(text);
    if (speaker) entry.speaker = speaker;
    if (this.#durations && duration !== undefined && duration > 0) entry.statedDuration = duration;
    if (cut || channel !== undefined) {
      setSegment(entry, new Recording([{ source, channels: channel === undefined ? undefined : [channel] }]), cut);
    }
    return entry;
  }

  /** Returns the row's cut, or a string that says what is wrong. A duration alone describes the file, and is no cut. */
  #cutOf(values: readonly unknown[], columns: Columns, duration: number | undefined): Cut | string | undefined {
    const offset = this.#seconds(cell(values, columns.offset));
    if (offset !== undefined) return nemoCut(offset, duration === 0 ? undefined : duration);
    const start = this.#seconds(cell(values, columns.start));
    const end = this.#seconds(cell(values, columns.end));
    const other = end === undefined ? cell(values, columns.otherTime) : undefined;
    if (other !== undefined)
      return `The segment's time ${quote(String(other))} is in a column whose unit is not seconds`;
    if (start === undefined && end === undefined) return undefined;
    if (start === undefined) return "The segment has an end but no start";
    if (end === undefined && duration === undefined) return "The segment has a start but no end";
    return cutBetween(start, end === -1 ? undefined : (end ?? start + (duration ?? 0)));
  }

  /** Returns NaN for a value that is not a number. */
  #seconds(value: unknown): number | undefined {
    if (typeof value === "number" || value === undefined) return value;
    return typeof value === "string" ? toNumber(this.#decimalComma ? value.replace(",", ".") : value) : Number.NaN;
  }
}

/** Reads a time from JSON. Returns NaN for a value that is not a number. */
export function secondsOf(value: unknown): number {
  return typeof value === "number" ? value : Number.NaN;
}

/** Like `Number`, but accepts only decimal notation. */
export function toNumber(text: string): number {
  return /^[-+]?(\d+(\.\d*)?|\.\d+)(e[-+]?\d+)?$/i.test(text) ? Number(text) : Number.NaN;
}

/** An id or a speaker, which JSON may give as a number. */
export function nameOf(value: unknown): string | undefined {
  return typeof value === "number" ? String(value) : typeof value === "string" && value !== "" ? value : undefined;
}

function cell(values: readonly unknown[], index: number): unknown {
  const value = index < 0 ? undefined : values[index];
  return value === "" || value === null ? undefined : value;
}

/** Reads a channel number, or A or B as in telephone corpora. Anything else, such as a YouTube channel, is ignored. */
function channelOf(value: unknown): number | undefined {
  const name = nameOf(value);
  if (name === "A" || name === "B") return name === "A" ? 0 : 1;
  return name !== undefined && /^\d{1,4}(\.0)?$/.test(name) ? Number(name) : undefined;
}

function suffixOf(cut: Cut | undefined, channel: number | undefined): string {
  const times = cut
    ? `_${Math.round(cut.start * 1000)}-${cut.end === undefined ? "end" : Math.round(cut.end * 1000)}`
    : "";
  return channel === undefined ? times : `_ch${channel}${times}`;
}
