// The API's messages say `maxChunk` where those of the command line say --max-chunk.

import { type FlagNames, rethrowWith, reworded, type SpeechError } from "../core/index.js";
import { flagOf, OPTIONS } from "../core/option-table.js";

export const OPTION_NAMES: FlagNames = Object.fromEntries(
  Object.keys(OPTIONS).map((name) => [flagOf(name), `\`${name}\``]),
);

export const rethrowForApi: (error: unknown) => never = rethrowWith(OPTION_NAMES);

/** Passes items through, and rewords their errors and any thrown error to name options as the API does. */
export async function* inApiTerms<Item extends { error?: SpeechError }>(
  items: AsyncIterable<Item>,
): AsyncGenerator<Item, void> {
  try {
    for await (const item of items) yield item.error ? { ...item, error: reworded(item.error, OPTION_NAMES) } : item;
  } catch (error) {
    rethrowForApi(error);
  }
}
