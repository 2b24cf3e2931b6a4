import { inspect } from "node:util";
import { z } from "zod";
import { SpeechError } from "./errors.js";

export type Precision = "fp32" | "bf16" | "fp16" | "int16" | "int8";

/** Which model to run. With none of these, the default preset. */
export interface ModelOptions {
  /** A preset's name, a quantizer from `speechtok train`, or the `.recipe.json` of an earlier result. */
  model?: string;
  /** A checkpoint, a TorchScript export, a Hugging Face folder or name, or an OpenAI Whisper name. */
  encoder?: string;
  /** The block whose output is taken, from 1; or `final`, the model's own output with its final norm. */
  layer?: number | "final";
  /** Where OpenAI's Whisper models are kept, for an `encoder` such as `medium`. Default: OpenAI's own cache. */
  whisperRoot?: string;
  /** A `.pt` or `.npz` of `mean` and `var` or `std`, by which each dimension of the features is standardised. */
  stats?: string;
  /** RepCodec, k-means or a TorchScript export. Without one, there are features only. */
  quantizer?: string;
  /** RepCodec's YAML, for a layout other than the released one. */
  quantizerConfig?: string;
  /**
   * Longer audio is encoded in independent chunks of this many samples. 0 takes it whole.
   * Default 1,600,000; for w2v-BERT, 655,360.
   */
  maxChunk?: number;
  /**
   * In seconds. Each chunk is run with this much more audio on either side, and frame i is then at exactly i hops.
   * By default chunks are cut as the original scripts cut them, which loses a frame at each cut.
   */
  chunkOverlap?: number;
  /** An EnCodec, in place of an encoder and a quantizer: an audiocraft checkpoint, or a Hugging Face folder or name. */
  codec?: string;
  /** How many of the codec's codebooks to use. Default: as many as its own toolkit does. */
  codebooks?: number;
  /** Default `fp32`, which gives the original's tokens. `fast` is the quickest that is trusted with 99% of them. */
  precision?: Precision | "fast";
  /** Merges each run of equal tokens into one, and gives the runs' lengths beside them. */
  dedup?: boolean;
  /** A `tokenizer.json` from `speechtok train bpe`. The tokens are then its ids. */
  bpe?: string;
}

export interface CallOptions {
  /** Rejects the call with `ABORTED` and stops its work. */
  signal?: AbortSignal;
}

export interface TokenOptions extends CallOptions {
  /** Also gives the quantized vectors that the tokens stand for. */
  vectors?: boolean;
}

export interface TokenizerOptions extends ModelOptions, CallOptions {
  /** `auto` (the default: a GPU if there is one), `cpu`, `cuda`, `cuda:N`, several with commas, or `all` GPUs. */
  device?: string;
  /** Default: the cores that this process may use. */
  threads?: number;
  /** Leaves out the process warnings about what had to be assumed of a model. */
  quiet?: boolean;
}

export interface ReadAudioOptions extends CallOptions {
  /** Resamples to this rate. Default: the audio's own. */
  sampleRate?: number;
}

const path = z.string("a name or a path").regex(/^[^\0]+$/, "a name or a path");
const whole = (least: number, most: number) => {
  const expected = most === Number.MAX_SAFE_INTEGER ? `of ${least} or more` : `from ${least} to ${most}`;
  const error = `a whole number ${expected}`;
  return z.int(error).min(least, error).max(most, error);
};
const DEVICES = "auto, all, cpu, cuda, cuda:N, or up to 64 of the last three with commas between";
const DEVICE = "(cpu|cuda(:(0|[1-9]\\d?))?)";
const OVERLAP = "a number of seconds from 0 to 3600";

export const sampleRateSchema = whole(1, 2 ** 31 - 1);
export const layerSchema = z.union([z.int(), z.literal("final")], 'a whole number or "final"');
export const precisionSchema = z.enum(["fp32", "bf16", "fp16", "int16", "int8"]);
export const callOptions = z.strictObject({ signal: z.instanceof(AbortSignal, { error: "an AbortSignal" }) }).partial();
export const tokenOptions = callOptions.extend({ vectors: z.boolean("true or false") }).partial();
export const readAudioOptions = callOptions.extend({ sampleRate: sampleRateSchema }).partial();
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
    precision: z.enum([...precisionSchema.options, "fast"], "fp32, bf16, fp16, int16, int8 or fast"),
    dedup: z.boolean("true or false"),
    bpe: path,
    device: z.string(DEVICES).regex(new RegExp(`^(auto|all|${DEVICE}(,${DEVICE}){0,63})$`), DEVICES),
    threads: whole(1, 1024),
    quiet: z.boolean("true or false"),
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
