// A gzipped tar file can't be read out of order. So it is read once, and each entry carries its audio's bytes.

import { hash } from "node:crypto";
import { type DigestedAudio, messageOf, SpeechError, throwIfAborted } from "../../core/index.js";
import { ForwardReader } from "../../io/forward-reader.js";
import { readChunks } from "../../io/lines.js";
import { DamagedTar, type Member, TarReader } from "../../io/tar.js";
import { KeyIndex } from "../key-index.js";
import type { Entry, ListingOptions } from "../listing.js";
import { SidecarReader, transcriptOf } from "../sidecars.js";
import { StringMap } from "../string-map.js";
import {
  audioKeyOf,
  entryOfMember,
  failureOf,
  JSON_FIELDS,
  labelKeyOf,
  noAudio,
  refusal,
  shortKey,
  type TarFile,
  TEXT,
  warnIfTable,
} from "./members.js";

const MOST_MEMBER_BYTES = 2 ** 31;
/** Audio waits for labels that come later in the file, but no more of it than this. */
const MOST_WAITING = { bytes: 32 << 20, members: 4096 };

type Unpacked = Member & { bytes?: Buffer };

export async function* listGzippedTar(tar: TarFile, options: ListingOptions): AsyncGenerator<Entry> {
  const { path } = tar;
  if (options.cheaply) throw new SpeechError("ABORTED", `${path} would have to be unpacked to be counted.`);
  const sidecars = new SidecarReader(path, options, { statesDuration: true });
  const labels = new StringMap();
  const labelOf = (kind: string, key: string) => labels.get(kind + key) ?? labels.get(kind + shortKey(key));
  const gone = new KeyIndex();
  const waiting: { entry: Entry; key: string; length: number }[] = [];
  let [waitingBytes, found] = [0, false];

  /** Yields the entries whose labels have come. Those of the `current` key may have more to come. */
  function* release(current?: string): Generator<Entry> {
    for (let first = waiting[0]; first; first = waiting[0]) {
      const [text, json] = [labelOf(TEXT, first.key), labelOf(JSON_FIELDS, first.key)];
      const isFull = waitingBytes - first.length > MOST_WAITING.bytes || waiting.length > MOST_WAITING.members;
      const isLabelled = options.detail !== undefined || (text ?? json) !== undefined;
      if (current !== undefined && !isFull && (!isLabelled || shortKey(first.key) === current)) return;
      waiting.shift();
      waitingBytes -= first.length;
      gone.set(shortKey(first.key), 0);
      yield sidecars.label(first.entry, text, json);
    }
  }

  const isWanted = (member: Unpacked) => !options.detail && (audioKeyOf(member) ?? labelKeyOf(member)) !== undefined;
  try {
    for await (const members of unpack(path, isWanted)) {
      throwIfAborted(options.signal);
      for (const member of members) {
        const [key, labelKey] = [audioKeyOf(member), labelKeyOf(member)];
        warnIfTable(tar, member, options);
        const current = key ?? labelKey?.slice(1);
        if (current === undefined) continue;
        yield* release(shortKey(current));
        if (key !== undefined) {
          found = true;
          waiting.push({ entry: entryOf(tar, member, key, options), key, length: member.bytes?.length ?? 0 });
          waitingBytes += member.bytes?.length ?? 0;
        } else if (labelKey && member.bytes && !labels.has(labelKey)) {
          labels.set(labelKey, transcriptOf(member.bytes, `${path}:${member.name}`, options));
          if (gone.get(current) !== undefined) warnOfLateLabels(path, member.name, options);
        }
      }
      await labels.settle();
    }
    yield* release();
    if (!found) throw noAudio(path);
  } catch (cause) {
    const failure = failureOf(tar, cause);
    yield* release();
    yield failure;
  } finally {
    labels.close();
  }
}

function entryOf(tar: TarFile, member: Unpacked, key: string, options: ListingOptions): Entry {
  const { name, length, bytes = Buffer.alloc(0) } = member;
  const source: DigestedAudio = {
    place: `${tar.path}:${name}`,
    load: async () => bytes,
    // With this, a store need not read the tar file again to know its content.
    get digest() {
      return hash("sha256", bytes).slice(0, 16);
    },
  };
  const entry = Object.assign(entryOfMember(tar, member, key, source, options), { origin: tar.path });
  if (length > MOST_MEMBER_BYTES)
    entry.error = refusal(tar.path, `holds ${name}, of over 2 GiB`, "Unpack it with gunzip.");
  return entry;
}

function warnOfLateLabels(path: string, name: string, { warn }: ListingOptions): void {
  const cure = "Unpack it with gunzip: in a plain tar file, labels may lie anywhere.";
  warn?.("late labels", `${path}: ${name} comes long after its audio, so it is not used, nor others like it. ${cure}`);
}

/** Yields the members in batches, with the bytes of those that are wanted. */
async function* unpack(path: string, isWanted: (member: Member) => boolean): AsyncGenerator<Unpacked[]> {
  const stream = new ForwardReader(readChunks(path));
  const reader = new TarReader(stream, Number.POSITIVE_INFINITY);
  const whole: Unpacked[] = [];
  try {
    for await (const members of reader.members()) {
      for (const member of members) {
        const { offset, length } = member;
        // Copied, because a view would keep the reader's whole window alive.
        const bytes =
          isWanted(member) && length <= MOST_MEMBER_BYTES ? Buffer.from(await reader.read(offset, length)) : undefined;
        if (bytes && bytes.length < length) throw new DamagedTar("is cut short");
        whole.push({ ...member, bytes });
      }
      yield whole.splice(0);
    }
  } catch (error) {
    yield whole;
    if (!(error instanceof SpeechError)) throw error;
    const isDamaged = error.code === "MANIFEST_INVALID";
    throw isDamaged ? new DamagedTar(`is cut short or damaged (${messageOf(error.cause)})`) : (error.cause ?? error);
  } finally {
    await stream.close();
  }
}
