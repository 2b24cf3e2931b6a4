// JSON whose records name audio each: NeMo's manifests, WeNet's and FunASR's lists, and SpeechBrain's objects by id.

import { isJsonObject, type JsonObject, quote } from "../../core/index.js";
import { namesAudio } from "../audio-names.js";
import type { Columns } from "../fields/columns.js";
import { RecordColumns } from "../fields/records.js";
import { layoutFor, RowReader } from "../fields/row.js";
import type { Entry, ListingOptions } from "../listing.js";
import { firstRecord, isKeyed, type JsonRecord, parseRecord, readMembers, readRecords } from "./json.js";
import { badFile, badRow } from "./problems.js";

const CURE =
  'Write one object a line, such as {"audio_filepath": "a.wav", "text": "hello"}, or name the key with --columns audio=KEY.';

export async function* listJsonRows(file: string, options: ListingOptions): AsyncGenerator<Entry> {
  const isUsable = (row: JsonObject | string | undefined) => {
    const probe = new RecordColumns({ place: file }, { ids: options.ids, columns: options.columns });
    const values = typeof row === "object" ? probe.valuesOf(row) : [];
    return findsAudio(probe.columns, values);
  };
  const first = await firstRecord(file, options);
  const isById = !isUsable(first) && (await isKeyed(file)) && isUsable(await firstMember(file));
  // Fail once here. Otherwise every line of some other, indented JSON file would be reported as a bad row.
  if (!first && !isById) throw badFile(file, "This JSON is not a manifest of a known kind", CURE);

  const reader = new RowReader(file, options);
  const shapes = new RecordColumns(layoutFor(file, options), options);
  for await (const records of isById ? readMembers(file, options) : readRecords(file, options)) {
    for (const record of records) {
      const row = isById ? parseMember(record) : parseRecord(record);
      const splitOfBadRow = reader.commonSplit(shapes.columns);
      if (typeof row === "string") {
        yield badRow(record, splitOfBadRow, undefined, row, CURE);
        continue;
      }
      const values = shapes.valuesOf(row);
      if (findsAudio(shapes.columns, values)) yield reader.entryOf(values, shapes.columns, record);
      else {
        const problem = `No audio_filepath is among its keys, ${quote(Object.keys(row).join(", "))}`;
        yield badRow(record, splitOfBadRow, undefined, problem, CURE);
      }
    }
  }
}

/** A record without a path may have its audio found by its id, unless it has a path under a key that is not known. */
function findsAudio(columns: Columns, values: readonly unknown[]): boolean {
  if (columns.at.audio >= 0) return true;
  return columns.findsAudioById && !values.some((value) => typeof value === "string" && namesAudio(value));
}

async function firstMember(file: string): Promise<JsonObject | string | undefined> {
  for await (const [record] of readMembers(file)) if (record) return parseMember(record);
  return undefined;
}

function parseMember(record: JsonRecord): JsonObject | string {
  const member = parseRecord(record);
  if (typeof member === "string") return member;
  const [id, row] = Object.entries(member)[0] ?? [];
  return isJsonObject(row) ? { ...row, id } : "This is not a JSON object";
}
