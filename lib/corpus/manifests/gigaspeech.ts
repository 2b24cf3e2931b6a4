// GigaSpeech.json: one object, whose `audios` are long recordings with their `segments`.

import { dirname } from "node:path";
import { isJsonObject, type JsonObject } from "../../core/index.js";
import { headText } from "../../io/lines.js";
import { ownFieldsReader } from "../fields/records.js";
import { nameOf, secondsOf } from "../fields/values.js";
import { DEFAULT_SPLIT, type Entry, type ListingOptions } from "../listing.js";
import { AudioPaths } from "../naming/audio-paths.js";
import { cutBetween, problemOf } from "../segments/cut.js";
import { Recording } from "../segments/recording.js";
import { setSegment } from "../segments/segment.js";
import { parseRecord, readItems } from "./json.js";
import { badRow, problemOfPath, type Where } from "./problems.js";

const AUDIOS = /"audios"\s*:\s*\[(?=\s*[{\]])/;
const JSON_LINES = /^[^\r\n]*\}[ \t]*[\r\n]\s*\{/;
/** Each of these subsets contains the ones after it. */
const NESTED = ["XL", "L", "M", "S", "XS"];
const CURE = "Download the file again, or mend that entry.";

export async function isGigaSpeech(file: string): Promise<boolean> {
  const head = await headText(file);
  return /^(\xef\xbb\xbf)?\s*\{/.test(head) && AUDIOS.test(head) && !JSON_LINES.test(head);
}

export async function* listGigaSpeech(file: string, options: ListingOptions): AsyncGenerator<Entry> {
  const paths = new AudioPaths(dirname(file), options);
  const wanted = options.splits && new Map(Array.from(options.splits, (name) => [name.toUpperCase(), name]));
  const own = ownFieldsReader(file, options);
  for await (const records of readItems(file, AUDIOS, options)) {
    for (const record of records) {
      const where = { ...record, unit: "audio" };
      const audio = readAudioRecord(parseRecord(record));
      if (typeof audio === "string") {
        yield badRow(where, undefined, undefined, audio, CURE);
        continue;
      }
      const recording = new Recording([{ source: paths.locate(audio.path) }]);
      for (const [index, value] of audio.segments.entries()) {
        const segment = isJsonObject(value) ? value : {};
        const splits = splitsOf(segment, wanted);
        // A segment is listed once, but shows that each of its subsets exists.
        for (const split of options.detail === "splits" ? splits : splits.slice(0, 1)) {
          const entry = entryOf(segment, index, recording, split, where);
          // The names of the fields are all that is needed where none is wanted, and one segment shows them.
          if (options.fields || index === 0) own?.label(entry, { ...audio.own, ...ownOf(segment) });
          if (options.fields) entry.recording = audio.id ?? paths.idOf(audio.path, recording.place);
          yield entry;
        }
      }
    }
  }
}

function readAudioRecord(
  audio: JsonObject | string,
): { id?: string; path: string; segments: unknown[]; own: JsonObject } | string {
  if (typeof audio === "string") return audio;
  // The duration is that of the whole recording.
  const { aid, path, segments = [], duration, ...own } = audio;
  if (typeof path !== "string" || !Array.isArray(segments)) return "It needs a path and a list of segments";
  return problemOfPath(path) ?? { id: nameOf(aid), path, segments, own };
}

function ownOf({ sid, begin_time, end_time, text_tn, text, speaker, ...own }: JsonObject): JsonObject {
  return own;
}

/** A segment's subsets, largest first. If it is in any wanted ones, returns only those, as the user spelt them. */
function splitsOf({ subsets }: JsonObject, wanted: Map<string, string> | undefined): string[] {
  const listed: unknown[] = Array.isArray(subsets) ? subsets : [];
  const names = listed
    .filter((name) => typeof name === "string")
    .map((name) => (name.startsWith("{") ? name.slice(1, -1) : name));
  if (names.length === 0) return [DEFAULT_SPLIT];
  names.sort((a, b) => NESTED.indexOf(a) - NESTED.indexOf(b));
  const chosen = wanted ? names.flatMap((name) => wanted.get(name.toUpperCase()) ?? []) : [];
  return chosen.length > 0 ? chosen : names;
}

function entryOf(segment: JsonObject, index: number, recording: Recording, split: string, where: Where): Entry {
  const { sid, begin_time, end_time, text_tn, text = text_tn, speaker } = segment;
  const id = nameOf(sid);
  // GigaSpeech's own tools hand the times to Kaldi, so they are rounded as Kaldi does.
  const cut = cutBetween(secondsOf(begin_time), secondsOf(end_time));
  const problem = id ? problemOf(cut) : `Segment ${index + 1} has no sid`;
  if (problem || !id) return badRow(where, split, id ?? `${recording.place}:${index + 1}`, problem ?? "", CURE);
  const entry: Entry = { id, split, source: recording.place };
  if (typeof text === "string" && text !== "") entry.text = text;
  if (nameOf(speaker) && speaker !== "N/A") entry.speaker = nameOf(speaker);
  setSegment(entry, recording, cut);
  return entry;
}
