import { type FileHandle, open, stat } from "node:fs/promises";
import { DamagedTar, TarReader } from "../../io/tar.js";
import { labelsBesideTar } from "../layouts/tarred.js";
import type { Entry, ListingOptions } from "../listing.js";
import { Lookup, type Pair } from "../lookup.js";
import { SidecarReader, transcriptOf } from "../sidecars.js";
import {
  audioKeyOf,
  entryOfMember,
  failureOf,
  JSON_FIELDS,
  labelKeyOf,
  noAudio,
  shortKey,
  type TarFile,
  TEXT,
  warnIfTable,
} from "./members.js";

/** Reads headers and labels, wherever in the file those lie. The audio is left where it is, as ranges of bytes. */
export async function* listTar(tar: TarFile, options: ListingOptions): AsyncGenerator<Entry> {
  const { path } = tar;
  let file: FileHandle | undefined;
  let labels: Lookup | undefined;
  let found = false;
  try {
    const status = await stat(path);
    // Opening a pipe waits for its writer.
    if (!status.isFile()) throw new Error("it is not a regular file");
    file = await open(path);
    const { size } = status;
    const table = options.detail ? undefined : await labelsBesideTar(path, options);
    if (!options.detail && !table) {
      labels = new Lookup(readLabels(path, new TarReader(file, size), options), { keepsAnswers: true });
    }
    const sidecars = new SidecarReader(path, options, { statesDuration: true });
    for await (const members of new TarReader(file, size).members()) {
      for (const member of members) {
        const key = audioKeyOf(member);
        if (key === undefined) {
          warnIfTable(tar, member, options);
          continue;
        }
        found = true;
        const entry = entryOfMember(tar, member, key, { path, offset: member.offset, length: member.length }, options);
        if (table) Object.assign(entry, table.of(key), { split: tar.split });
        else if (labels) {
          const short = shortKey(key);
          const text = (await labels.get(TEXT + key)) ?? (short === key ? undefined : await labels.get(TEXT + short));
          const json =
            (await labels.get(JSON_FIELDS + key)) ??
            (short === key ? undefined : await labels.get(JSON_FIELDS + short));
          sidecars.label(entry, text, json);
        }
        yield entry;
      }
    }
    if (!found) throw noAudio(path);
  } catch (cause) {
    yield failureOf(tar, cause);
  } finally {
    await labels?.close();
    await file?.close();
  }
}

async function* readLabels(path: string, reader: TarReader, options: ListingOptions): AsyncGenerator<Pair[]> {
  try {
    for await (const members of reader.members()) {
      const pairs: Pair[] = [];
      for (const member of members) {
        const key = labelKeyOf(member);
        if (key === undefined) continue;
        const bytes = await reader.read(member.offset, member.length);
        if (bytes.length === member.length) pairs.push([key, transcriptOf(bytes, `${path}:${member.name}`, options)]);
      }
      yield pairs;
    }
  } catch (error) {
    // The listing reports the damage itself, after yielding the audio that comes before it.
    if (!(error instanceof DamagedTar)) throw error;
  }
}
