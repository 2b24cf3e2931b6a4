import { isBadInput, SpeechError, type Utterance } from "../../core/index.js";
import { pythonRandom } from "../../core/python-random.js";
import { durationOf } from "../../engine/audio.js";

/** The first this many utterances are all measured. Later ones are sampled ever more rarely, and weighted to match. */
const MEASURED = 200;

/** Estimates the length of a corpus from the headers of a few of its utterances. */
export async function estimateHours(listing: AsyncIterable<Utterance>): Promise<number> {
  const random = pythonRandom(0n);
  let [seen, seconds] = [0, 0];
  for await (const { source, statedDuration, dropped, error } of listing) {
    if (dropped || error) continue;
    const share = Math.min(1, MEASURED / ++seen);
    if (statedDuration !== undefined) seconds += statedDuration;
    else if (random() < share) seconds += (await durationOf(source).catch(noneIfBad)) / share;
  }
  return seconds / 3600;
}

/** Keeps each utterance with probability `share`, repeatably. The first is always kept, so that there is one. */
export async function* sampleOf(
  listing: AsyncIterable<Utterance>,
  share: number,
  seed: number,
): AsyncGenerator<Utterance> {
  const random = pythonRandom(BigInt(seed));
  let taken = 0;
  for await (const utterance of listing) {
    if (!utterance.dropped && (random() < share || taken === 0)) yield { ...utterance, ordinal: taken++ };
  }
}

function noneIfBad(error: unknown): number {
  if (error instanceof SpeechError && (isBadInput(error) || error.code === "INVALID_ARGUMENT")) return 0;
  throw error;
}
