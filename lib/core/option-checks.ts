import { inspect } from "node:util";
import { z } from "zod";
import { SpeechError } from "./errors.js";

const path = z.string("a name or a path").regex(/^[^\0]+$/, "a name or a path");
const whole = (least: number, most: number) => {
  const expected = most === Number.MAX_SAFE_INTEGER ? `of ${least} or more` : `from ${least} to ${most}`;
  const error = `a whole number ${expected}`;
  return z.int(error).min(least, error).max(most, error);
};
const SECONDS = "a number of seconds";
const seconds = z.custom<number>((value) => typeof value === "number" && value >= 0, SECONDS);
const DEVICES = "auto, all, cpu, cuda, cuda:N, or up to 64 of the last three with commas between";
const DEVICE = "(cpu|cuda(:(0|[1-9]\\d?))?)";
const OVERLAP = "a number of seconds from 0 to 3600";

export const sampleRateSchema = whole(1, 2 ** 31 - 1);
export const layerSchema = z.union([z.int(), z.literal("final")], 'a whole number or "final"');
export const precisionSchema = z.enum(["fp32", "bf16x3", "bf16", "fp16", "int16", "int8"]);
export const callOptions = z.strictObject({ signal: z.instanceof(AbortSignal, { error: "an AbortSignal" }) }).partial();
export const tokenOptions = callOptions.extend({ vectors: z.boolean("true or false") }).partial();
export const readAudioOptions = callOptions.extend({ sampleRate: sampleRateSchema, maxDuration: seconds }).partial();
export const tokenizerOptions = callOptions
  .extend({
    model: path,
    encoder: path,
    layer: layerSchema,
    whisperRoot: path,
    stats: path,
    quantizer: path,
    quantizerConfig: path,
    codec: path,
    codebooks: whole(1, Number.MAX_SAFE_INTEGER),
    maxChunk: whole(0, Number.MAX_SAFE_INTEGER),
    chunkOverlap: z.number(OVERLAP).min(0, OVERLAP).max(3600, OVERLAP),
    precision: z.enum(
      [...precisionSchema.options, "fast"],
      "fp32, bf16, fp16, int16, int8 or fast, or for a GPU bf16x3",
    ),
    dedup: z.boolean("true or false"),
    bpe: path,
    device: z.string(DEVICES).regex(new RegExp(`^(auto|all|${DEVICE}(,${DEVICE}){0,63})$`), DEVICES),
    threads: whole(1, 1024),
    quiet: z.boolean("true or false"),
  })
  .partial();

const LANGUAGE = "the name of a language, such as en-us";
export const phonemizeOptions = callOptions
  .extend({ language: z.string(LANGUAGE).regex(/^[\w-]{1,64}$/, LANGUAGE), gigaspeechTags: z.boolean("true or false") })
  .partial();
const NAMES = "a name or a list of names";
const name = z.string(NAMES).min(1, NAMES);
const callback = z.custom<(path: string) => void>((value) => typeof value === "function", "a function");
export const corpusOptions = callOptions
  .extend({
    split: z.union([name, z.array(name)], NAMES),
    limit: whole(1, Number.MAX_SAFE_INTEGER),
    ids: z.enum(["name", "path"], '"name" or "path"'),
    shard: z.string('"I/N"'),
    audioRoot: path,
    minDuration: seconds,
    maxDuration: seconds,
    allowCommands: z.boolean("true or false"),
    onSkipped: callback,
  })
  .partial();

/** Words the first complaint as name, expected, received. */
export function checkOptions<Schema extends z.ZodObject>(schema: Schema, options: unknown): z.output<Schema> {
  const result = schema.safeParse(options ?? {}, { reportInput: true });
  if (result.success) return result.data;
  const [issue] = result.error.issues;
  if (issue?.code === "unrecognized_keys") {
    const known = Object.keys(schema.shape).join(", ");
    throw new SpeechError("INVALID_ARGUMENT", `There is no option ${issue.keys[0]}. The options here are ${known}.`);
  }
  if (!issue?.path.length) throw invalidArgument("The options", "an object", options);
  throw invalidArgument(issue.path.join("."), issue.message, issue.input);
}

export function invalidArgument(name: string, expected: string, received: unknown): SpeechError {
  const shown = inspect(received, { depth: 1, maxArrayLength: 3, maxStringLength: 200, breakLength: Infinity });
  return new SpeechError("INVALID_ARGUMENT", `${name} must be ${expected}, not ${shown}.`);
}
