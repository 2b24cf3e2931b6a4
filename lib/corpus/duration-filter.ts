import { isBadInput, SpeechError } from "../core/errors.js";
import type { Utterance } from "../core/utterance.js";
import { durationOf } from "../engine/audio.js";
import type { Selection } from "./options.js";

/** A bound is inside the range, though 3.3 - 1.3 falls short of 2. */
const ROUNDING_SECONDS = 1e-6;

/** Goes by the stated duration, or else by the audio's header. Audio that can't be measured is kept, to be reported. */
export async function isDropped({ source, statedDuration }: Utterance, selection: Selection): Promise<boolean> {
  const { minDuration = 0, maxDuration = Number.POSITIVE_INFINITY, signal } = selection;
  try {
    const seconds = statedDuration ?? (await durationOf(source, signal));
    return seconds < minDuration - ROUNDING_SECONDS || seconds > maxDuration + ROUNDING_SECONDS;
  } catch (error) {
    if (error instanceof SpeechError && (isBadInput(error) || error.code === "INVALID_ARGUMENT")) return false;
    throw error;
  }
}
