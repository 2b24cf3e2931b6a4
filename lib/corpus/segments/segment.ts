import {
  type Audio,
  type DeferredAudio,
  type Samples,
  type SpeechError,
  type Utterance,
  usageError,
} from "../../core/index.js";
import { type Cut, cutBetween, problemOf, rangeIn } from "./cut.js";
import { Recording } from "./recording.js";
import { RecordingCache, type SampleSource } from "./recording-cache.js";

/** Part of a recording: a stretch of time, some of its channels, or both. */
export class Segment implements DeferredAudio {
  /** The recording's sample rate, if it has been scanned. */
  declare rate?: number;
  #cache?: SampleSource;
  #position = 0;

  constructor(
    readonly recording: Recording,
    readonly cut?: Cut,
  ) {}

  get place(): string {
    const { recording, cut } = this;
    if (!cut) return recording.place;
    return `${recording.place}, from ${cut.start} ${cut.end === undefined ? "s" : `to ${cut.end} s`}`;
  }

  /** Makes this segment decode through a listing's shared cache. `position` is its position in that listing. */
  share(cache: SampleSource, position: number): this {
    this.#cache = cache;
    this.#position = position;
    return this;
  }

  /** Makes a part of this segment decode as this one does. */
  shareWith(part: Segment): void {
    if (this.#cache) part.share(this.#cache, this.#position);
  }

  load(signal?: AbortSignal): Promise<Samples> {
    const range = (length: number, rate: number) => rangeIn(this.cut, length, rate, this.place);
    return (this.#cache ?? new RecordingCache()).read(this.recording, this.#position, range, signal);
  }
}

/** Points an entry at a segment of a recording, and fills in its origin and times. */
export function setSegment(entry: Omit<Partial<Utterance>, "split">, recording: Recording, cut?: Cut): void {
  entry.source = new Segment(recording, cut);
  if (recording.origin !== undefined) entry.origin = recording.origin;
  if (cut) entry.start = cut.start;
  if (cut?.end === undefined) return;
  entry.end = cut.end;
  entry.statedDuration = cut.end - cut.start;
}

/** The audio of an utterance that a caller may have given a `start` or an `end`. */
export function audioBetween(
  source: Audio,
  { start, end }: Pick<Utterance, "start" | "end">,
  cache: RecordingCache,
): Audio | SpeechError {
  const listed = source instanceof Segment ? source : undefined;
  if (start === listed?.cut?.start && end === listed?.cut?.end) return source;
  const cut = cutBetween(start ?? 0, end);
  const problem = problemOf(cut);
  if (problem) return usageError(`${problem}. Check start and end.`);
  return new Segment(listed?.recording ?? new Recording([{ source }]), cut).share(cache, 0);
}
