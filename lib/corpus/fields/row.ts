// Turns the rows of a table or of JSON into entries.

import { basename, dirname } from "node:path";
import { isJsonObject } from "../../core/index.js";
import { withoutExtension } from "../audio-names.js";
import { whenReady } from "../eventually.js";
import type { Entry, ListingOptions } from "../listing.js";
import { badRow, nameRow, problemOfPath, type Where } from "../manifests/problems.js";
import { splitByName } from "../manifests/split-name.js";
import { AudioLocator, type Located } from "../naming/locator.js";
import { samplesAudio } from "../naming/samples.js";
import type { Columns, Layout } from "./columns.js";
import { Cutter, TIMES_CURE } from "./cutter.js";
import { amountOf, durationIn, inSamples, type Times, timesOf } from "./times.js";
import { cell, nameOf } from "./values.js";

const PATH_CURE = "Name an audio file there.";

/** A row's audio, and the id that it has by its name. */
type Named = Located & { name?: string };

/** What the columns of a file are for. A file that labels a folder's audio can neither cut it nor change its ids. */
export function layoutFor(place: string, { asLabels }: ListingOptions): Omit<Layout, "names"> {
  if (!asLabels) return { place };
  const timesCure = `Each file is taken whole. If rows are parts of recordings, name ${place} as the input.`;
  return { place, roles: ["audio", "id", "text", "speaker", "split", "duration"], timesCure };
}

export class RowReader {
  readonly split: string;
  readonly #locator: AudioLocator;
  readonly #cutter: Cutter;

  constructor(
    private readonly file: string,
    private readonly options: ListingOptions,
    private readonly decimalComma = false,
  ) {
    this.split = splitByName(file);
    this.#locator = new AudioLocator(dirname(file), options);
    this.#cutter = new Cutter(options);
  }

  /** The split of all the rows. Undefined if there is a split column, since an unreadable row could then be in any. */
  commonSplit(columns: Columns): string | undefined {
    return columns.at.split < 0 ? this.split : undefined;
  }

  /** It is synchronous unless it has to look on the disk, which most rows spare it. */
  entryOf(values: readonly unknown[], columns: Columns, where: Where): Entry | Promise<Entry> {
    const { at } = columns;
    const split = nameOf(cell(values, at.split)) ?? (this.options.asLabels ? undefined : this.split);
    const ownId = nameOf(cell(values, at.id));
    const bad = (problem: string, cure: string) => badRow(where, split, ownId, problem, cure);
    const given = at.audio < 0 ? ownId : cell(values, at.audio);
    // As `datasets` has it, { path } or { array, sampling_rate }, or as SpeechBrain has, { file, start, stop }.
    const inner = isJsonObject(given) ? given : undefined;
    const audio = (inner ? (inner.array ?? inner.samples ?? inner.path ?? inner.file) : given) ?? "";
    const isSamples = Array.isArray(audio) && typeof audio[0] === "number" && !this.options.asLabels;
    if (!isSamples) {
      const problem = typeof audio === "string" ? problemOfPath(audio) : "The path is not a string";
      if (problem) return bad(problem, PATH_CURE);
    }
    if (this.options.asLabels) return columns.label({ id: ownId ?? "", split, source: String(audio) }, values);

    const isCounted = inner?.start !== undefined || inner?.stop !== undefined;
    const times: Times | string | undefined = isCounted
      ? inSamples(amountOf(inner?.start ?? 0), amountOf(inner?.stop ?? -1))
      : timesOf(values, columns, this.decimalComma);
    if (typeof times === "string") return bad(times, TIMES_CURE);

    const complete = ({ source, origin, error, name }: Named): Entry | Promise<Entry> => {
      const isPlain = ownId !== undefined && !this.options.fields;
      const recording = isPlain ? "" : (name ?? this.#locator.idOf(String(audio), source));
      const entry = columns.label<Entry>({ id: ownId ?? recording, split, source }, values);
      if (origin) entry.origin = origin;
      if (error) return Object.assign(entry, { error });
      const duration = this.options.durations ? durationIn(values, columns, this.decimalComma) : undefined;
      if (duration) entry.statedDuration = duration;
      const cut = this.#cutter.cut({ entry, values, columns, times, recording, isUnnamed: ownId === undefined });
      const checked = (result: Entry | string) => (typeof result === "string" ? bad(result, TIMES_CURE) : result);
      return whenReady(cut, checked);
    };
    if (isSamples) {
      const rate = inner?.sampling_rate ?? inner?.sample_rate ?? inner?.sampleRate ?? cell(values, at.rate);
      const name = `${withoutExtension(basename(this.file))}_${where.number}`;
      return complete({ source: samplesAudio(nameRow(where), async () => audio, rate), origin: this.file, name });
    }
    const shard = columns.layout.names.indexOf("shard_id");
    const located =
      at.audio < 0
        ? this.#locator.byId(String(audio))
        : this.#locator.locate(String(audio), nameOf(cell(values, shard)));
    return whenReady(located, complete);
  }
}
