// Where a recording is cut. The rules for speech are those of Silero's `get_speech_timestamps`, with its defaults.

/** `[first, end)`, in samples. */
export type Span = [first: number, end: number];

export const VAD_RATE = 16_000;
const WINDOW = 512;
/** A probability between these two neither starts nor ends a pause. */
const [HIGH, LOW] = [0.5, 0.35];
const LEAST_SPEECH = 4000;
const LEAST_SILENCE = 1600;
/** A pause has to be longer than this for an overlong segment to be cut at it. */
const LEAST_PAUSE = 1568;
const PAD = 480;
/** A last piece that is shorter would be too short for one frame of most models. */
const LEAST_TAIL_SECONDS = 0.025;

/**
 * @param probabilities - One for each window.
 * @param length - The recording's samples at the VAD's rate, in which the spans are too.
 */
export function speechSpans(probabilities: Float32Array, length: number, maxSeconds: number): Span[] {
  const most = VAD_RATE * maxSeconds - WINDOW - 2 * PAD;
  const spans: Span[] = [];
  /** Where the current segment began, where its current pause did, and its longest pause so far. */
  let start: number | undefined;
  let quiet: number | undefined;
  let pause: Span | undefined;
  for (const [window, probability] of probabilities.entries()) {
    const now = WINDOW * window;
    const [isHigh, isLow] = [probability >= HIGH, probability < LOW];
    if (isHigh && quiet !== undefined) {
      if (now - quiet > (pause ? pause[1] - pause[0] : LEAST_PAUSE)) pause = [quiet, now];
      quiet = undefined;
    }
    if (start === undefined) {
      if (isHigh) start = now;
      continue;
    }
    if (now - start > most) {
      spans.push([start, pause?.[0] ?? now]);
      if (!pause) {
        [start, quiet] = [quiet !== undefined || isLow ? undefined : now, undefined];
        continue;
      }
      [start, quiet, pause] = [pause[1], undefined, undefined];
    }
    if (!isLow) continue;
    quiet ??= now;
    if (now - quiet < LEAST_SILENCE) continue;
    if (quiet - start > LEAST_SPEECH) spans.push([start, quiet]);
    [start, quiet, pause] = [undefined, undefined, undefined];
  }
  if (start !== undefined && length - start > LEAST_SPEECH) spans.push([start, length]);
  const padTo = (gap: number) => Math.min(PAD, Math.floor(gap / 2));
  return spans.map(([first, end], index) => [
    Math.max(0, first - padTo(first - (spans[index - 1]?.[1] ?? Number.NEGATIVE_INFINITY))),
    Math.min(length, end + padTo((spans[index + 1]?.[0] ?? Number.POSITIVE_INFINITY) - end)),
  ]);
}

/** Joins each span to the one before it, if they are less than `gap` apart and together no longer than `most`. */
export function joinSpans(spans: Span[], gap: number, most: number): Span[] {
  const joined: Span[] = [];
  for (const [first, end] of spans) {
    const last = joined.at(-1);
    if (last && first - last[1] < gap && end - last[0] <= most) last[1] = end;
    else joined.push([first, end]);
  }
  return joined;
}

export function evenSpans(length: number, rate: number, seconds: number): Span[] {
  const count = Math.max(1, Math.floor((length / rate - LEAST_TAIL_SECONDS) / seconds + 1e-9) + 1);
  const edge = (index: number) => (index === count ? length : Math.round(index * seconds * rate));
  return Array.from({ length: count }, (_, index) => [edge(index), edge(index + 1)]);
}
