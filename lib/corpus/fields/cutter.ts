// Points an entry at the part of its audio that its row's times and channel name.

import { isBadInput, placeOf, SpeechError } from "../../core/index.js";
import { durationOf, sampleRateOf } from "../../engine/audio.js";
import type { Entry, ListingOptions } from "../listing.js";
import { type Cut, idSuffixOf } from "../segments/cut.js";
import { Recording } from "../segments/recording.js";
import { setSegment } from "../segments/segment.js";
import type { Columns } from "./columns.js";
import { countsSamples, cutOf, ROUNDED_SECONDS, type Times, usesOffset } from "./times.js";
import { cell, nameOf } from "./values.js";

export const TIMES_CURE =
  "Give start and end, or offset and duration, in seconds, as in 12.5. --columns names other columns and units, as in start=t0:ms,end=t1:samples.";
export const ALREADY_CUT =
  "The audio is taken to be cut already. To cut it by them, give --columns start=NAME,end=NAME.";

/** After so many rows whose audio did not tell, the times are taken to cut. */
const MOST_PROBES = 32;

export interface CutRow {
  /** Its source is the whole recording. */
  entry: Entry;
  values: readonly unknown[];
  columns: Columns;
  times: Times | undefined;
  /** The id that the recording has by its name. */
  recording: string;
  /** Whether the entry's id is that of the recording, and so has to tell the parts apart. */
  isUnnamed: boolean;
}

/** Serves the rows of one file. Its result is a string if the row's times are wrong, which says how. */
export class Cutter {
  #lastRate?: { place: string; rate: number };
  /** Whether the start and end only say where the clips came from. */
  #isPrecut?: boolean;
  #probes = 0;

  /** @param how - `mayBePrecut` says that start and end may as well be the origin of a clip that is cut already. */
  constructor(
    private readonly options: ListingOptions,
    private readonly how: { mayBePrecut?: boolean } = {},
  ) {}

  /** It is synchronous unless it has to look at the audio, which most rows spare it. */
  cut(row: CutRow): Entry | string | Promise<Entry | string> {
    const { times, columns } = row;
    if (!times) return this.#apply(row, undefined);
    if (times.offset && (times.start || (times.end && usesOffset(times)))) {
      columns.warnOfUnused(usesOffset(times) ? [columns.at.start, columns.at.end] : [columns.at.offset]);
    }
    if (countsSamples(times)) return this.#cutBySamples(row, times);
    const cut = cutOf(times);
    const mayBePrecut = this.how.mayBePrecut ?? columns.isCalled("audio", "audiofilepath");
    if (mayBePrecut && !times.offset && !columns.isNamed("start") && this.#isPrecut !== false)
      return this.#cutUnlessPrecut(row, cut);
    return typeof cut === "string" ? cut : this.#apply(row, cut);
  }

  async #cutBySamples(row: CutRow, times: Times): Promise<Entry | string> {
    const { source } = row.entry;
    const place = placeOf(source);
    try {
      if (this.#lastRate?.place !== place)
        this.#lastRate = { place, rate: await sampleRateOf(source, this.options.signal) };
    } catch (error) {
      if (!(error instanceof SpeechError && isBadInput(error))) throw error;
      return { ...row.entry, error };
    }
    const cut = cutOf(times, this.#lastRate.rate);
    return typeof cut === "string" ? cut : this.#apply(row, cut);
  }

  /** NeMo and `datasets` cut by no start and end. Such times may be a VAD's cuts, or the origin of a short clip. */
  async #cutUnlessPrecut(row: CutRow, cut: Cut | string): Promise<Entry | string> {
    const { entry, columns, times } = row;
    // Times such as dates, or a start alone, are no segment.
    const isNoSegment =
      typeof cut === "string" && !(Number.isFinite(times?.start?.amount) && Number.isFinite(times?.end?.amount));
    let isWhole = this.#isPrecut || isNoSegment;
    if (!isWhole && typeof cut !== "string") {
      const seconds = await durationOf(entry.source, this.options.signal).catch(() => Number.NaN);
      const fits = Math.abs(seconds - ((cut.end ?? Number.NaN) - cut.start)) < ROUNDED_SECONDS;
      // A segment from the very start that is as long as its file is the same either way, and decides nothing.
      if (fits && cut.start > ROUNDED_SECONDS) this.#isPrecut = true;
      else if (!fits && (seconds > 0 || ++this.#probes === MOST_PROBES)) this.#isPrecut = false;
      isWhole = fits;
    }
    if (this.#isPrecut || isNoSegment) columns.warnOfUnused([columns.at.start, columns.at.end], ALREADY_CUT);
    return isWhole ? this.#apply(row, undefined) : typeof cut === "string" ? cut : this.#apply(row, cut);
  }

  #apply({ entry, values, columns, recording, isUnnamed }: CutRow, cut: Cut | undefined): Entry {
    const channel = channelOf(cell(values, columns.at.channel));
    if (!cut && channel === undefined) return entry;
    const { source, origin } = entry;
    if (isUnnamed) entry.id += suffixOf(cut, channel);
    if (this.options.fields) entry.recording = recording;
    setSegment(entry, new Recording([{ source, channels: channel === undefined ? undefined : [channel] }]), cut);
    if (origin) entry.origin = origin;
    return entry;
  }
}

/** Reads a channel number, or A or B as in telephone corpora. Anything else, such as a YouTube channel, is ignored. */
function channelOf(value: unknown): number | undefined {
  const name = nameOf(value);
  if (name === "A" || name === "B") return name === "A" ? 0 : 1;
  return name !== undefined && /^\d{1,4}(\.0)?$/.test(name) ? Number(name) : undefined;
}

function suffixOf(cut: Cut | undefined, channel: number | undefined): string {
  const times = cut ? idSuffixOf(cut) : "";
  return channel === undefined ? times : `_ch${channel}${times}`;
}
