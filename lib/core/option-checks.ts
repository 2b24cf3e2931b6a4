import { inspect } from "node:util";
import { z } from "zod";
import { type SpeechError, usageError } from "./errors.js";
import { bytesOf, MOST_CODES } from "./numbers.js";
import {
  CORPUS_OPTIONS,
  EXPORT_OPTIONS,
  MODEL_OPTIONS,
  pathSchema,
  RUN_OPTIONS,
  SEQUENCE_OPTIONS,
  shapeOf,
  wholeSchema,
} from "./option-table.js";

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
const callback = z.custom<(...given: unknown[]) => void>((value) => typeof value === "function", "a function");
export const corpusOptions = callOptions.extend({ ...shapeOf(CORPUS_OPTIONS), onSkipped: callback }).partial();

export const decodeOptions = callOptions.extend(shapeOf(SEQUENCE_OPTIONS)).omit({ pack: true }).partial();

const PATHS = "a path or a list of paths";
const pathsSchema = z.union([pathSchema, z.array(pathSchema).min(1)], PATHS);
const jobOptions = callOptions.extend({ onProgress: callback, onSetAside: callback, quiet: RUN_OPTIONS.quiet.schema });
const corpusJobOptions = jobOptions.extend({ ...tokenizerOptions.shape, ...shapeOf(CORPUS_OPTIONS) });
export const tokenizeCorpusOptions = corpusJobOptions
  .extend({ fairseq: EXPORT_OPTIONS.fairseq.schema })
  .partial()
  .extend({ out: pathSchema });
export const exportOptions = corpusJobOptions
  .pick({ split: true, dedup: true, bpe: true })
  .extend({ ...jobOptions.shape, ...shapeOf(EXPORT_OPTIONS) })
  .partial()
  .extend({ out: pathSchema });
const SIZE = "a number of bytes, or a size such as 500M, of 1M or more";
export const trainKmeansOptions = corpusJobOptions
  .omit({ quantizer: true, quantizerConfig: true, codec: true, codebooks: true, dedup: true, bpe: true })
  .omit({ shard: true, keep: true })
  .extend({
    passes: wholeSchema(1, 2 ** 31 - 1),
    memory: z
      .union([z.number(), z.string()], SIZE)
      .refine((size) => bytesOf(String(size)) !== undefined, SIZE)
      .transform((size) => bytesOf(String(size))),
    valid: pathsSchema,
    hours: z.number("a number above 0").positive("a number above 0"),
    seed: wholeSchema(0, 2 ** 32 - 1),
  })
  .partial()
  .extend({ out: pathSchema, clusters: wholeSchema(1, MOST_CODES) });

export function checkPaths(name: string, given: unknown): string[] {
  const { data } = pathsSchema.safeParse(given);
  if (data === undefined || data.length === 0) throw invalidArgument(name, PATHS, given);
  return [data].flat();
}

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
