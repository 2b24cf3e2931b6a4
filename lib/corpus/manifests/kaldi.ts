// A Kaldi data folder: wav.scp, and beside it perhaps segments, text, utt2spk, utt2dur and other tables of labels. Each
// line is a key, white space and a value.

import { existsSync, readdirSync } from "node:fs";
import { basename, dirname, extname, join } from "node:path";
import { type Fields, quote } from "../../core/index.js";
import type { TextOptions } from "../../io/encoding.js";
import { headLines, type Line, MAX_LINE_LENGTH, readLineBatches } from "../../io/lines.js";
import { namesAudio } from "../audio-names.js";
import { commandAudio, commandRefusal } from "../command.js";
import { whenReady } from "../eventually.js";
import { ownName } from "../fields/choice.js";
import { numberIfPlain, toNumber } from "../fields/values.js";
import type { Entry, ListingOptions } from "../listing.js";
import { Lookup, type Pair } from "../lookup.js";
import { AudioLocator } from "../naming/locator.js";
import { cutBetween, problemOf } from "../segments/cut.js";
import { Recording } from "../segments/recording.js";
import { setSegment } from "../segments/segment.js";
import { badRow, nameRow, problemOfPath, type Where } from "./problems.js";
import { splitByName } from "./split-name.js";

const RECORDINGS = "wav.scp";
const SEGMENTS = "segments";
/** A table of one of the corpus's own fields, by utterance or by speaker. */
const FIELD_TABLE = /^(utt|spk)2(?!(?:spk|utt|dur)$)(\w+)$/;
const TOO_LONG = `The line is longer than ${MAX_LINE_LENGTH} characters`;

export async function hasKaldiName(file: string): Promise<boolean> {
  if (extname(file).toLowerCase() === ".scp") return true;
  return basename(file) === SEGMENTS && existsSync(join(dirname(file), RECORDINGS));
}

export async function readsLikeKaldi(file: string): Promise<boolean> {
  const values = (await headLines(file)).map(({ text }) => pairOf(text)[1]);
  return values.length > 0 && values.every((value) => value.endsWith("|") || namesAudio(value));
}

/** Returns the folder's wav.scp, if it has one. */
export async function kaldiIn(folder: string): Promise<string[]> {
  return [join(folder, RECORDINGS)].filter((file) => existsSync(file));
}

export async function* listKaldi(input: string, options: ListingOptions): AsyncGenerator<Entry> {
  const folder = dirname(input);
  const file = basename(input) === SEGMENTS ? join(folder, RECORDINGS) : input;
  // The other files of the folder describe wav.scp, not a list under another name.
  const beside = (name: string) =>
    basename(file) === RECORDINGS && existsSync(join(folder, name)) ? join(folder, name) : undefined;
  const table = (path: string | undefined, keepsAnswers = false) =>
    path ? new Lookup(readPairs(path, options), { keepsAnswers }) : undefined;
  const split = splitByName(basename(file) === RECORDINGS ? folder : file);
  if (options.splits?.has(split) === false) return;

  const segments = beside(SEGMENTS);
  const recordings = table(segments && file, true);
  const [texts, speakers] = options.detail ? [] : [table(beside("text")), table(beside("utt2spk"))];
  const durationsFile = () => beside("utt2dur") ?? (segments ? undefined : beside("reco2dur"));
  const durations = options.durations && !options.detail ? table(durationsFile()) : undefined;
  const own = basename(file) === RECORDINGS ? fieldTablesIn(folder, options) : [];
  const reader = new KaldiReader(file, split, options);
  try {
    for await (const lines of readLineBatches(segments ?? file, options)) {
      for (const line of lines) {
        if (!line.tooLong && line.text.trim() === "") continue;
        const read = segments && recordings ? reader.segment(line, segments, recordings) : reader.whole(line);
        const entry = read instanceof Promise ? await read : read;
        const text = texts && (await texts.get(entry.id));
        const speaker = speakers && (await speakers.get(entry.id));
        const duration = durations && toNumber((await durations.get(entry.id)) ?? "");
        if (text) entry.text = text;
        if (speaker) entry.speaker = speaker;
        if (duration) entry.statedDuration ??= duration;
        if (own.length > 0) entry.own = await ownFieldsOf(entry, own);
        yield entry;
      }
    }
  } finally {
    for (const lookup of [recordings, texts, speakers, durations, ...own.map(({ values }) => values)])
      await lookup?.close();
  }
}

interface FieldTable {
  name: string;
  bySpeaker: boolean;
  values: Lookup;
}

/** Opens the tables of the fields that are wanted, such as utt2lang and spk2gender. */
function fieldTablesIn(folder: string, options: ListingOptions): FieldTable[] {
  if (!options.fields && !options.onField) return [];
  return readdirSync(folder).flatMap((file) => {
    const [, key, field] = FIELD_TABLE.exec(file) ?? [];
    if (field === undefined) return [];
    const [name, bySpeaker] = [field === "lang" ? "language" : ownName(field), key === "spk"];
    options.onField?.(name);
    if (!options.fields?.wants(name)) return [];
    return { name, bySpeaker, values: new Lookup(readPairs(join(folder, file), options), { keepsAnswers: bySpeaker }) };
  });
}

async function ownFieldsOf({ id, speaker = "" }: Entry, tables: FieldTable[]): Promise<Fields> {
  const pairs = [];
  for (const { name, bySpeaker, values } of tables) {
    const value = await values.get(bySpeaker ? speaker : id);
    if (value) pairs.push([name, numberIfPlain(value) ?? value]);
  }
  return Object.fromEntries(pairs);
}

class KaldiReader {
  readonly #locator: AudioLocator;

  constructor(
    private readonly file: string,
    private readonly split: string,
    private readonly options: ListingOptions,
  ) {
    this.#locator = new AudioLocator(dirname(file), options);
  }

  /** Reads a line of wav.scp. */
  whole({ number, text, tooLong }: Line): Entry | Promise<Entry> {
    const where = { file: this.file, number };
    if (tooLong) return badRow(where, this.split, undefined, TOO_LONG, "Shorten it.");
    const [id, audio] = pairOf(text);
    return this.#entryOf(id, audio, where);
  }

  /** Reads a line of `segments`: id, recording, start, end or -1, and perhaps a channel. */
  async segment({ number, text, tooLong }: Line, file: string, recordings: Lookup): Promise<Entry> {
    const where = { file, number };
    const fields = text.trim().split(/\s+/);
    const [id = "", name = "", start = "", end = "", channel] = fields;
    const usualCure = "Write the line as an id, a recording's id, and its start and end in seconds.";
    const bad = (problem: string, cure = usualCure) => badRow(where, this.split, id, problem, cure);
    if (tooLong) return bad(TOO_LONG);
    if (fields.length < 4 || fields.length > 5) return bad(`The line has ${fields.length} fields, not 4 or 5`);
    if (channel !== undefined && !/^\d{1,4}$/.test(channel))
      return bad(`The channel is ${quote(channel)}`, "Give its number, from 0.");
    const until = toNumber(end);
    const cut = cutBetween(toNumber(start), until === -1 ? undefined : until);
    const problem = problemOf(cut);
    if (problem) return bad(problem);
    const audio = await recordings.get(name);
    if (audio === undefined)
      return bad(`The recording ${quote(name)} is not in ${this.file}`, "Add it there, or remove the segment.");

    const whole = this.#entryOf(id, audio, where);
    const entry = whole instanceof Promise ? await whole : whole;
    if (entry.error) return entry;
    if (this.options.fields) entry.recording = name;
    const { origin } = entry;
    const channels = channel === undefined ? undefined : [Number(channel)];
    setSegment(entry, new Recording([{ source: entry.source, channels }]), cut);
    return origin ? Object.assign(entry, { origin }) : entry;
  }

  #entryOf(id: string, audio: string, where: Where): Entry | Promise<Entry> {
    const split = this.split;
    if (audio.endsWith("|")) {
      const command = audio.slice(0, -1).trimEnd();
      const source = commandAudio(command, this.options);
      return this.options.allowCommands
        ? { id, split, source }
        : { id, split, source: source.place, error: commandRefusal(nameRow(where), command) };
    }
    const problem = problemOfPath(audio);
    if (problem) {
      const cure = `Write each line of ${basename(this.file)} as an id, a space and a path.`;
      return badRow(where, split, id, problem, cure);
    }
    return whenReady(this.#locator.locate(audio), (found) => ({ id, split, ...found }));
  }
}

/** Reads lines of a key, white space and a value. */
export async function* readPairs(file: string, options: TextOptions): AsyncGenerator<Pair[]> {
  for await (const lines of readLineBatches(file, options))
    yield lines.map(({ text }) => pairOf(text)).filter(([key]) => key !== "");
}

function pairOf(line: string): Pair {
  const text = line.trim();
  const gap = text.search(/[ \t]/);
  return gap < 0 ? [text, ""] : [text.slice(0, gap), text.slice(gap + 1).trimStart()];
}
