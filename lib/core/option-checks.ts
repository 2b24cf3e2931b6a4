import { inspect } from "node:util";
import { z } from "zod";
import { type SpeechError, usageError } from "./errors.js";
import { CORPUS_OPTIONS, MODEL_OPTIONS, RUN_OPTIONS, shapeOf, wholeSchema } from "./option-table.js";

export const sampleRateSchema = wholeSchema(1, 2 ** 31 - 1);
export const callOptions = z.strictObject({ signal: z.instanceof(AbortSignal, { error: "an AbortSignal" }) }).partial();
export const tokenOptions = callOptions.extend({ vectors: z.boolean("true or false") }).partial();
export const streamOptions = tokenOptions.extend({ sampleRate: wholeSchema(1000, 768_000) }).partial();
export const readAudioOptions = callOptions
  .extend({ sampleRate: sampleRateSchema, maxDuration: CORPUS_OPTIONS.maxDuration.schema })
  .partial();
export const tokenizerOptions = callOptions.extend(shapeOf({ ...MODEL_OPTIONS, ...RUN_OPTIONS })).partial();

const LANGUAGE = "the name of a language, such as en-us";
export const phonemizeOptions = callOptions
  .extend({ language: z.string(LANGUAGE).regex(/^[\w-]{1,64}$/, LANGUAGE), gigaspeechTags: z.boolean("true or false") })
  .partial();
const callback = z.custom<(path: string) => void>((value) => typeof value === "function", "a function");
export const corpusOptions = callOptions.extend({ ...shapeOf(CORPUS_OPTIONS), onSkipped: callback }).partial();

/** Throws for the first option that is wrong, and says what was expected and what was given. */
export function checkOptions<Schema extends z.ZodObject>(schema: Schema, options: unknown): z.output<Schema> {
  const result = schema.safeParse(options ?? {}, { reportInput: true });
  if (result.success) return result.data;
  const [issue] = result.error.issues;
  if (issue?.code === "unrecognized_keys") {
    const known = Object.keys(schema.shape).join(", ");
    throw usageError(`There is no option ${issue.keys[0]}. The options here are ${known}.`);
  }
  if (!issue?.path.length) throw invalidArgument("The options", "an object", options);
  throw invalidArgument(issue.path.join("."), issue.message, issue.input);
}

export function invalidArgument(name: string, expected: string, received: unknown): SpeechError {
  const shown = inspect(received, { depth: 1, maxArrayLength: 3, maxStringLength: 200, breakLength: Infinity });
  return usageError(`${name} must be ${expected}, not ${shown}.`);
}
