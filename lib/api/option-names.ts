// The API's messages say `maxChunk` where those of the command line say --max-chunk.

import { type FlagNames, rethrowWith, reword, reworded, type SpeechError } from "../core/index.js";
import { flagOf, OPTIONS } from "../core/option-table.js";

export const OPTION_NAMES: FlagNames = Object.fromEntries(
  Object.keys(OPTIONS).map((name) => [flagOf(name), `\`${name}\``]),
);

export const rethrowForApi: (error: unknown) => never = rethrowWith(OPTION_NAMES);

export function warnInApiTerms(message: string): void {
  process.emitWarning(reword(message, OPTION_NAMES), "SpeechWarning");
}

/**
 * Passes items through, and rewords their errors and any thrown error to name options as the API does. It is no
 * generator, which would cost a listing a tenth of its speed.
 */
export function inApiTerms<Item extends { error?: SpeechError }>(
  items: AsyncIterable<Item>,
): AsyncIterableIterator<Item> {
  const inner = items[Symbol.asyncIterator]();
  const reword = (step: IteratorResult<Item>): IteratorResult<Item> =>
    step.done || !step.value.error
      ? step
      : { done: false, value: { ...step.value, error: reworded(step.value.error, OPTION_NAMES) } };
  return {
    next: () => inner.next().then(reword, rethrowForApi),
    return: async () => (await inner.return?.()) ?? { done: true, value: undefined },
    [Symbol.asyncIterator]() {
      return this;
    },
  };
}
