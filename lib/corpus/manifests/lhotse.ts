// Lhotse's manifests: recordings, supervisions with the recordings that they refer to, and cuts of one recording.

import { existsSync } from "node:fs";
import { readdir } from "node:fs/promises";
import { basename, dirname, join, resolve } from "node:path";
import { isJsonObject, type JsonObject, quote } from "../../core/index.js";
import type { TextOptions } from "../../io/encoding.js";
import { commandAudio, commandRefusal } from "../command.js";
import { type Eventually, whenAllReady, whenReady } from "../eventually.js";
import { ownFieldsReader, type RecordColumns } from "../fields/records.js";
import { nameOf, secondsOf } from "../fields/values.js";
import type { Entry, ListingOptions } from "../listing.js";
import { Lookup, type Pair } from "../lookup.js";
import { AudioLocator, type Located } from "../naming/locator.js";
import { type Cut, lhotseCut, problemOf } from "../segments/cut.js";
import { Recording, type Track } from "../segments/recording.js";
import { setSegment } from "../segments/segment.js";
import { firstRecord, parseRecord, readRecords } from "./json.js";
import { badFile, badRow, nameRow, problemOfPath, type Where } from "./problems.js";
import { splitByName } from "./split-name.js";

const EXTENSIONS = [".jsonl.gz", ".jsonl", ".json.gz", ".json"];
const SIMPLE_CUTS: unknown[] = ["MonoCut", "MultiCut", "Cut", undefined];
/** A span this close to its recording's length (less than a sample) is the whole recording, and needs no cutting. */
const WHOLE_WITHIN_SECONDS = 1e-6;
const MEND = "Write the manifest again with Lhotse.";
const SAVE_AUDIO = "Write the audio to files with Lhotse's save_audios, and name the manifest that this gives.";
const NAME_FILE_CUTS = "Name cuts whose recording is a file. Features are not read.";

export async function lhotseKind(
  file: string,
  { encoding }: TextOptions = {},
): Promise<"recordings" | "supervisions" | "cuts" | undefined> {
  const first = await firstRecord(file, { encoding }).catch(() => undefined);
  if (!first || "audio_filepath" in first) return undefined;
  if (Array.isArray(first.supervisions) || isJsonObject(first.recording) || /Cut$/.test(nameOf(first.type) ?? ""))
    return "cuts";
  if (Array.isArray(first.sources)) return "recordings";
  return "recording_id" in first && "start" in first ? "supervisions" : undefined;
}

/** Finds the recordings for a supervisions file: a file beside it with a matching name, or else the only one given. */
export function recordingsFor(file: string, given: readonly string[] = []): string | undefined {
  const stem = basename(file).replace(/\.jsonl?(\.gz)?$/, "");
  const namesake = stem.replace(/supervision/, "recording");
  const beside = namesake === stem ? [] : EXTENSIONS.map((extension) => join(dirname(file), namesake + extension));
  const named = given.find((path) => beside.some((other) => resolve(other) === resolve(path)));
  return named ?? beside.find((path) => existsSync(path)) ?? (given.length === 1 ? given[0] : undefined);
}

/** The supervisions at the top of a folder that have their recordings beside them. */
export async function lhotseIn(folder: string): Promise<string[]> {
  const names = await readdir(folder).catch(() => []);
  const supervisions = names.filter((name) => /^[^.]*supervisions.*\.jsonl?(\.gz)?$/.test(name)).sort();
  return supervisions.map((name) => join(folder, name)).filter((file) => recordingsFor(file));
}

export async function* listLhotse(
  file: string,
  options: ListingOptions,
  recordingsFile?: string,
): AsyncGenerator<Entry> {
  const split = splitByName(file);
  if (!options.asLabels && options.splits?.has(split) === false) return;
  const kind = await lhotseKind(file, options);
  let recordings: Lookup | undefined;
  if (kind === "supervisions") {
    const problem = "These are Lhotse supervisions, which don't say where their audio is";
    if (!recordingsFile) throw badFile(file, problem, "Name their recordings manifest too.");
    recordings = new Lookup(byId(recordingsFile, options), { keepsAnswers: true });
  }
  const reader = new LhotseReader(recordingsFile ?? file, split, options);
  try {
    for await (const records of readRecords(file, options)) {
      for (const record of records) {
        const item = parseRecord(record);
        const id = typeof item === "string" ? undefined : nameOf(item.id);
        if (typeof item === "string" || !id) {
          yield badRow(record, split, id, typeof item === "string" ? item : "It has no id", MEND);
        } else if (recordings) {
          const name = nameOf(item.recording_id) ?? "";
          const text = await recordings.get(name);
          if (text) yield reader.supervision(id, item, text, record);
          else {
            const problem = `The recording ${quote(name)} is not in ${recordingsFile}`;
            yield badRow(record, split, id, problem, "Add it there, or remove the supervision.");
          }
        } else yield kind === "cuts" ? reader.cut(id, item, record) : reader.entryOf(id, item, undefined, record);
      }
    }
  } finally {
    await recordings?.close();
  }
}

async function* byId(file: string, options: ListingOptions): AsyncGenerator<Pair[]> {
  for await (const records of readRecords(file, options)) {
    yield records.map((record) => {
      // Lhotse writes the id first, which spares parsing each record twice.
      const id =
        /^\s*\{\s*"id": ?"([^"\\]*)"/.exec(record.text ?? "")?.[1] ?? nameOf((parseRecord(record) as JsonObject).id);
      return [id ?? "", id ? (record.text ?? "") : ""];
    });
  }
}

class LhotseReader {
  #last?: { text: string; recording: JsonObject | string };
  readonly #locator: AudioLocator;
  readonly #own: RecordColumns | undefined;

  /** @param file - The manifest that names the audio. */
  constructor(
    private readonly file: string,
    private readonly split: string,
    private readonly options: ListingOptions,
  ) {
    this.#locator = new AudioLocator(dirname(file), options);
    this.#own = ownFieldsReader(file, options);
  }

  supervision(id: string, item: JsonObject, text: string, where: Where): Eventually<Entry> {
    if (this.#last?.text !== text) this.#last = { text, recording: parseRecord({ text }) };
    const { recording } = this.#last;
    if (typeof recording === "string")
      return badRow(where, this.split, id, `Its recording is malformed: ${recording}`, MEND);
    // A supervision that names no channel is on the first.
    return whenReady(this.entryOf(id, recording, item, where, item.channel ?? 0), (entry) =>
      this.#label(entry, [item]),
    );
  }

  cut(id: string, item: JsonObject, where: Where): Eventually<Entry> {
    const { type, recording, supervisions, channel, custom } = item;
    const labelled = (entry: Entry) =>
      this.#label(entry, Array.isArray(supervisions) ? supervisions.filter(isJsonObject) : [], custom);
    if (this.options.asLabels) return labelled({ id, split: undefined, source: id });
    if (!SIMPLE_CUTS.includes(type))
      return badRow(where, this.split, id, `A ${nameOf(type)} is not a part of one recording`, SAVE_AUDIO);
    if (!isJsonObject(recording)) return badRow(where, this.split, id, "The cut has no recording", NAME_FILE_CUTS);
    if (!Array.isArray(recording.sources) || recording.sources[0]?.type !== "shar") {
      return whenReady(this.entryOf(id, recording, item, where, channel), labelled);
    }
    // Lhotse Shar packs each cut's own audio, under the cut's id.
    const tar = join(dirname(this.file), basename(this.file).replace(/^cuts(\.\d+)?\..*/, "recording$1.tar"));
    return this.#locator.inTar(tar, id).then((found) => labelled({ id, split: this.split, ...found }));
  }

  /** Makes the entry for a recording, or for the part of it that `span` gives by its start and duration. */
  entryOf(
    id: string,
    recording: JsonObject,
    span: JsonObject | undefined,
    where: Where,
    channel?: unknown,
  ): Eventually<Entry> {
    const split = this.split;
    const bad = (problem: string, cure = MEND) => badRow(where, split, id, problem, cure);
    const transforms: unknown[] = Array.isArray(recording.transforms) ? recording.transforms : [];
    const change = transforms
      .map((step) => (isJsonObject(step) && nameOf(step.name)) || "?")
      .find((name) => name !== "Resample");
    if (change) return bad(`The recording has the transform ${change}, which only Lhotse can apply`, SAVE_AUDIO);
    const cut = span && lhotseCut(secondsOf(span.start), secondsOf(span.duration));
    const problem = cut && problemOf(cut);
    if (problem) return bad(problem);

    const found: Eventually<Track & Located>[] = [];
    for (const { type, source, channels, weight } of sourcesOf(recording, channel)) {
      if (type !== "file" && type !== "command")
        return bad(`The audio is of type ${quote(nameOf(type) ?? "")}, not a file`, SAVE_AUDIO);
      if (typeof source !== "string") return bad("The audio's source is not a string");
      if (type === "command" && !this.options.allowCommands) {
        return { id, split, source: nameRow(where), error: commandRefusal(nameRow(where), source.trim()) };
      }
      const unusable = type === "file" && problemOfPath(source);
      if (unusable) return bad(unusable);
      const audio =
        type === "file" ? this.#locator.locate(source) : { source: commandAudio(source.trim(), this.options) };
      found.push(whenReady(audio, ({ source, origin, error }) => ({ source, origin, error, channels, weight })));
    }
    if (found.length === 0) {
      const forChannel = channel === undefined ? "" : ` for channel ${[channel].flat().map(nameOf)}`;
      return bad(`The recording has no source${forChannel}`);
    }
    return whenAllReady(found, (tracks) => this.#entryOfTracks(id, recording, tracks, cut));
  }

  #entryOfTracks(id: string, recording: JsonObject, tracks: (Track & Located)[], cut: Cut | undefined): Entry {
    const split = this.split;
    const first = tracks.find(({ error }) => error) ?? (tracks[0] as Track & Located);
    if (first.error) return { id, split, source: first.source, error: first.error };
    const entry: Entry = { id, split, source: first.source };
    const duration = secondsOf(recording.duration);
    const whole = !cut || (cut.start === 0 && Math.abs((cut.end ?? 0) - duration) <= WHOLE_WITHIN_SECONDS);
    if (duration > 0) entry.statedDuration = duration;
    if (!whole || tracks.length > 1 || first.channels)
      setSegment(entry, new Recording(tracks), whole ? undefined : cut);
    if (first.origin) entry.origin = first.origin;
    if (this.options.fields) entry.recording = nameOf(recording.id);
    return entry;
  }

  /** Gives an entry its supervisions' texts, joined in order of time, and the other labels on which they all agree. */
  #label(entry: Entry, supervisions: JsonObject[], custom?: unknown): Entry {
    const ordered =
      supervisions.length > 1 ? supervisions.toSorted((a, b) => secondsOf(a.start) - secondsOf(b.start)) : supervisions;
    const text = ordered.map(textOf).filter(Boolean).join(" ");
    const speaker = nameOf(supervisions[0]?.speaker);
    if (text) entry.text = text;
    if (speaker && supervisions.every((other) => nameOf(other.speaker) === speaker)) entry.speaker = speaker;
    return this.#own?.label(entry, { ...(isJsonObject(custom) && custom), ...sharedOf(ordered.map(ownOf)) }) ?? entry;
  }
}

/** LibriHeavy has the book's text and a recogniser's as `texts`, in that order. */
function textOf({ text, custom }: JsonObject): string | undefined {
  return nameOf(text) ?? (isJsonObject(custom) && Array.isArray(custom.texts) ? nameOf(custom.texts[0]) : undefined);
}

function ownOf({ id, recording_id, start, duration, channel, text, speaker, custom, ...own }: JsonObject): JsonObject {
  return isJsonObject(custom) ? { ...own, ...custom } : own;
}

/** A field on which the supervisions of a cut differ becomes the list of their values. */
function sharedOf(all: JsonObject[]): JsonObject | undefined {
  if (all.length < 2) return all[0];
  const shared = (name: string) => {
    const values = all.map((own) => own[name] ?? null);
    return values.every((value) => value === values[0]) ? values[0] : values;
  };
  return Object.fromEntries(Array.from(new Set(all.flatMap(Object.keys)), (name) => [name, shared(name)]));
}

/** Finds the sources that hold the wanted channels, and their positions in each. Empty if a channel is missing. */
function sourcesOf({ sources }: JsonObject, channel: unknown) {
  const missing =
    channel === undefined || channel === null ? undefined : new Set(Array.isArray(channel) ? channel : [channel]);
  const found: { type: unknown; source: unknown; channels?: number[]; weight: number }[] = [];
  for (const item of Array.isArray(sources) ? sources : []) {
    if (!isJsonObject(item)) return [];
    const held: unknown[] = Array.isArray(item.channels) ? item.channels : [0];
    const chosen: number[] = [];
    for (let index = 0; index < held.length; index++) if (missing?.delete(held[index]) ?? true) chosen.push(index);
    const channels = chosen.length === held.length ? undefined : chosen;
    if (chosen.length > 0) found.push({ type: item.type, source: item.source, channels, weight: chosen.length });
  }
  return missing?.size ? [] : found;
}
