// Turns a listing of recordings into one of their segments.

import { availableParallelism } from "node:os";
import { abortError, digestOf, isBadInput, onAbort, placeOf, SpeechError, type Utterance } from "../../core/index.js";
import type { Entry, ListingOptions } from "../listing.js";
import { type Cut, cutBetween, idSuffixOf, rangeIn } from "../segments/cut.js";
import { Recording } from "../segments/recording.js";
import { Segment, setSegment } from "../segments/segment.js";
import { SequentialReader } from "../segments/sequential-reader.js";
import { type Cuts, type ScanListeners, Scanner } from "./scans.js";
import type { Segmenting } from "./settings.js";
import { type Cue, readCues, subtitlesBeside } from "./subtitles.js";

const MOST_SIDE_BY_SIDE = 32;

export interface SegmentListeners extends ScanListeners {
  /** Called for each recording in which there is nothing to cut out. */
  onSilent?(id: string, place: string): void;
}

/** An utterance that still has the corpus's own fields. */
export type Listed = Entry & Utterance;

type Plan = Cuts & { cues?: Cue[] };

/** Recordings that are dropped or set aside keep a place. The ordinals are the caller's to set. */
export async function* segmentsOf(
  inputs: AsyncIterable<Listed>,
  how: Segmenting,
  options: ListingOptions & SegmentListeners,
): AsyncGenerator<Listed> {
  const stop = new AbortController();
  const stopListening = onAbort(options.signal, () => stop.abort(abortError(options.signal)));
  const scanner = new Scanner(how, options, stop.signal);
  const reader = new SequentialReader();
  const planOf = async (input: Listed): Promise<Plan | undefined> => {
    if (input.error || input.dropped) return undefined;
    const cues = how.by === "subtitles" ? await readCues(await subtitlesBeside(fileOf(input)), options) : undefined;
    return { ...(await scanner.cutsOf(input, wholeTrackOf(input) ?? { source: input.source })), cues };
  };
  // The next recordings are scanned on the other cores, while the segments of this one are worked on.
  const ahead: { input: Listed; plan: Promise<Plan | undefined> }[] = [];
  const most = Math.min(availableParallelism(), MOST_SIDE_BY_SIDE);
  async function* next(): AsyncGenerator<Listed> {
    const { input, plan: planning } = ahead.shift() as (typeof ahead)[number];
    const plan = await planning.catch((error) => setAside(input, error));
    yield* plan ? segmentsIn(input, plan, reader, options) : [input];
  }
  try {
    for await (const input of inputs) {
      const plan = planOf(input);
      // A failure is met when this recording's turn comes.
      plan.catch(() => {});
      if (ahead.push({ input, plan }) > most) yield* next();
    }
    while (ahead.length > 0) yield* next();
  } finally {
    stopListening();
    stop.abort();
  }
}

function setAside(input: Listed, error: unknown): undefined {
  const isOwn =
    error instanceof SpeechError && (isBadInput(error) || ["MANIFEST_INVALID", "NO_INPUT"].includes(error.code));
  if (!isOwn) throw error;
  const outcome = error.code === "AUDIO_DAMAGED" ? " No segment of it is given, so there are no rows to discard." : "";
  input.error = new SpeechError(error.code, error.message + outcome, { cause: error });
  return undefined;
}

/** The one track that an input is all of, which can then be decoded as it is used. */
function wholeTrackOf({ source }: Listed) {
  if (!(source instanceof Segment)) return { source };
  return source.cut ? undefined : source.recording.soleTrack;
}

function fileOf(input: Listed): string {
  const source = wholeTrackOf(input)?.source;
  if (typeof source === "string") return source;
  const problem = "Subtitles are found only beside whole audio files on disk.";
  throw new SpeechError(
    "MANIFEST_INVALID",
    `${placeOf(input.source)}: ${problem} Unpack it, or cut it with --segment vad.`,
  );
}

function* segmentsIn(
  input: Listed,
  plan: Plan,
  reader: SequentialReader,
  options: ListingOptions & SegmentListeners,
): Generator<Listed> {
  const { rate, length, spans, cues } = plan;
  const { id, split, ordinal, source, speaker, own, origin, text } = input;
  const outer = source instanceof Segment ? source : undefined;
  const [offset = 0] = outer?.cut?.samplesAt(rate) ?? [];
  const parts: (Partial<Cue> & { cut: Cut })[] =
    cues?.map((cue) => ({ ...cue, cut: cutBetween(cue.start, cue.end) })) ??
    spans.map(([first, end]) => ({ cut: cutBetween((offset + first) / rate, (offset + end) / rate) }));
  if (parts.length === 0) options.onSilent?.(id, placeOf(source));
  if (text && !cues)
    options.warn?.(
      "whole text",
      `The text of ${id} is about all of it, so its segments have none, nor those of others like it.`,
    );

  const recording = outer?.recording ?? new Recording([{ source }]);
  const track = wholeTrackOf(input);
  const samples = track && reader.of(track, { length, rate, segments: parts.length });
  const digest = digestOf(source);
  for (const part of parts) {
    const entry: Listed = { id: id + idSuffixOf(part.cut), split, ordinal, source, own };
    entry.recording = input.recording ?? id;
    if (part.text) entry.text = part.text;
    if (part.speaker ?? speaker) entry.speaker = part.speaker ?? speaker;
    setSegment(entry, recording, part.cut);
    if (origin) entry.origin = origin;
    const segment = Object.assign(entry.source as Segment, { rate }, digest && { digest });
    try {
      if (cues) rangeIn(part.cut, length, rate, placeOf(segment));
    } catch (error) {
      setAside(entry, error);
    }
    if (samples) segment.share(samples, ordinal);
    else outer?.shareWith(segment);
    yield entry;
  }
}
