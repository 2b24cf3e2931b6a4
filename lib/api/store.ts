import { z } from "zod";
import { type CallOptions, fieldsOfResult, SpeechError, throwIfAborted } from "../core/index.js";
import { callOptions, checkOptions, invalidArgument } from "../core/option-checks.js";
import { readTokenStore } from "../store/description.js";
import { readRows } from "../store/read.js";
import { requireFinished, surveyStore } from "../store/survey.js";
import type { Tokenized } from "./tokenizer.js";

export interface OpenStoreOptions extends CallOptions {
  /** Reads a store that is unfinished, leaving out what is not done yet. */
  partial?: boolean;
}

const optionsSchema = callOptions.extend({ partial: z.boolean("true or false") }).partial();

/**
 * Reads a store of tokens back, in the order of its latest listing. It needs no model. Each iteration reads afresh.
 * @returns What `tokenizeAll` yields, with `ordinal` counting the places of the listing.
 * @throws {@link SpeechError} from the iteration: `STORE_INVALID`, or `STORE_UNFINISHED` before any result.
 * @example `for await (const result of openStore("tokens")) if (!result.error) console.log(result.id, result.shape);`
 */
export function openStore(path: string, options?: OpenStoreOptions): AsyncIterable<Tokenized> {
  if (typeof path !== "string" || !/^[^\0]+$/.test(path)) throw invalidArgument("The store", "a path", path);
  const checked = checkOptions(optionsSchema, options);
  return { [Symbol.asyncIterator]: () => results(path, checked) };
}

async function* results(path: string, { partial, signal }: OpenStoreOptions): AsyncGenerator<Tokenized, void> {
  throwIfAborted(signal);
  const store = await readTokenStore(path);
  const { layout, frameRate } = store;
  const { strides } = store.recipe;
  const survey = await surveyStore(store);
  if (!partial) requireFinished(survey, "{ partial: true }");
  let ordinal = -1;
  for await (const row of readRows(survey)) {
    const { id, split, start, end, text, speaker, fields, data, runLengths, duration = 0, error } = row;
    throwIfAborted(signal);
    const given = Object.entries({
      start,
      end,
      text,
      speaker,
      fields: fields && fieldsOfResult(fields, duration),
    }).filter(([, value]) => value !== undefined);
    const labels = { id, split, ordinal: ++ordinal, ...Object.fromEntries(given) };
    if (error) yield { ...labels, error };
    else if (data instanceof Int32Array) {
      const shape: [number, number] = [layout.codebooks, data.length / layout.codebooks];
      yield {
        ...labels,
        tokens: data,
        shape,
        frameRate,
        duration,
        ...(runLengths && { runLengths }),
        ...(strides && { strides: [...strides] }),
      };
    }
  }
}
