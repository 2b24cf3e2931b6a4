import { isBadInput, SpeechError, type Utterance } from "../core/index.js";
import { durationOf } from "../engine/audio.js";
import type { Selection } from "./options.js";

/** Tolerance that keeps a duration on a bound inside the range: in floating point, 3.3 - 1.3 is less than 2. */
const ROUNDING_SECONDS = 1e-6;

/**
 * Makes the test of the filters that concern the duration, if there are any. It goes by the stated duration, or else by
 * the audio's header. Unreadable audio passes, to be reported.
 */
export function durationTest(selection: Selection): ((utterance: Utterance) => Promise<boolean>) | undefined {
  const conditions = selection.fields?.conditions.filter(({ field }) => field === "duration") ?? [];
  if (conditions.length === 0 && (selection.minDuration ?? selection.maxDuration) === undefined) return undefined;
  const { minDuration = 0, maxDuration = Number.POSITIVE_INFINITY, signal } = selection;
  return async ({ source, statedDuration }) => {
    try {
      const seconds = statedDuration ?? (await durationOf(source, signal));
      if (seconds < minDuration - ROUNDING_SECONDS || seconds > maxDuration + ROUNDING_SECONDS) return false;
      return conditions.every((condition) => condition.holds(Number(seconds.toFixed(6))));
    } catch (error) {
      if (error instanceof SpeechError && (isBadInput(error) || error.code === "INVALID_ARGUMENT")) return true;
      throw error;
    }
  };
}
