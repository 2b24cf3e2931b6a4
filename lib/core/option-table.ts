// The options that the API and the command line share. Each entry defines both the API's check and the flag.

import { z } from "zod";
import type { SequenceOptions } from "./jobs.js";
import type { ModelOptions } from "./options.js";

interface Option {
  /** Checks the value. Its error message is written to follow the words "must be". */
  schema: z.ZodType;
  /** What the help calls the flag's value. A switch has none. */
  value?: string;
  /** Whether the flag's value is a number, or may be one. */
  numeric?: true;
  /** Whether the flag's value is a list, with commas between its items. */
  list?: true;
  /** Whether the flag may be given several times. */
  repeats?: true;
  help: string;
}

export function wholeSchema(least: number, most = Number.MAX_SAFE_INTEGER): z.ZodNumber {
  const error = `a whole number ${most === Number.MAX_SAFE_INTEGER ? `of ${least} or more` : `from ${least} to ${most}`}`;
  return z.int(error).min(least, error).max(most, error);
}

const DEVICES = "auto, all, cpu, cuda, cuda:N, or up to 64 of the last three with commas between";
const DEVICE = "(cpu|cuda(:(0|[1-9]\\d?))?)";
const OVERLAP = "a number of seconds from 0 to 3600";
const NAMES = "a name or a list of names";
const SEGMENT = "vad, subtitles, or a number of seconds from 0.1 to 86400";
const LENGTH = "a number of seconds from 0.5 to 86400";
const TEMPLATE = "a layout such as '1 {text} 2 {audio} 3', or a name such as orpheus";
const COLUMNS = "a list such as audio=source,text=target or audio,speaker,,text";

export const layerSchema = z.union([z.int(), z.literal("final")], 'a whole number or "final"');
const LAYERS = "a list of different layers, such as 3,7,12";
export const layersSchema = z
  .array(z.union([z.int(), z.literal("final")], LAYERS), LAYERS)
  .min(1, LAYERS)
  .max(1024, LAYERS)
  .refine((layers) => new Set(layers).size === layers.length, LAYERS);
export const precisionSchema = z.enum(["fp32", "bf16x3", "bf16", "fp16", "int16", "int8"]);
export const pathSchema = z.string("a name or a path").regex(/^[^\0]+$/, "a name or a path");
const nameSchema = z.string(NAMES).min(1, NAMES);
const namesSchema = z.union([nameSchema, z.array(nameSchema)], NAMES);
const secondsSchema = z.custom<number>((value) => typeof value === "number" && value >= 0, "a number of seconds");

function isEncodingLabel(label: unknown): boolean {
  try {
    return typeof label === "string" && new TextDecoder(label).encoding !== "";
  } catch {
    return false;
  }
}

const path = (value: string, help: string) => ({ schema: pathSchema, value, help });
const toggle = (help: string) => ({ schema: z.boolean("true or false"), help });
const number = <Schema extends z.ZodType>(schema: Schema, value: string, help: string) => ({
  schema,
  value,
  help,
  numeric: true as const,
});

/** The options that decide the tokens. Add new ones last: their order enters `submit`'s key for a finished job. */
export const MODEL_OPTIONS = {
  model: path("name", "a preset (see `speechtok models`), a codec, a trained quantizer, or an earlier result's recipe"),
  encoder: path("path", "a checkpoint, a .pt2 or TorchScript export, a Hugging Face folder or name, or a Whisper name"),
  layer: number(layerSchema, "n", "the block whose output is taken, from 1; or final"),
  whisperRoot: path("folder", "where Whisper models named as OpenAI does are kept (default: ~/.cache/whisper)"),
  stats: path("file", "standardise the features by a .pt (mean, var) or an .npz (mean, std)"),
  quantizer: path("path", "RepCodec, k-means, or a .pt2 or TorchScript export"),
  quantizerConfig: path("yaml", "RepCodec's config, for a layout other than the released one"),
  codec: path("path", "a whole tokenizer, in place of an encoder and a quantizer: a checkpoint, folder or name"),
  codebooks: number(wholeSchema(1), "n", "how many of the codec's first codebooks to use"),
  maxChunk: number(
    wholeSchema(0),
    "samples",
    "encode in chunks of this size; 0 for whole (default: 1600000; w2v-BERT 655360)",
  ),
  chunkOverlap: number(
    z.number(OVERLAP).min(0, OVERLAP).max(3600, OVERLAP),
    "seconds",
    "give each chunk this much context on either side, and lose no frame at a cut",
  ),
  precision: {
    schema: z.enum([...precisionSchema.options, "fast"], "fp32, bf16, fp16, int16, int8 or fast, or for a GPU bf16x3"),
    value: "name",
    help: "fp32, bf16x3, bf16, fp16, int16, int8 or fast (default: fp32)",
  },
  dedup: toggle("merge each run of equal tokens into one, and keep its length"),
  bpe: path("file", "then encode them with a tokenizer.json from `speechtok train bpe`"),
  layers: {
    ...number(
      layersSchema,
      "list",
      "several layers in one pass, such as 3,7,12; {layer} in a quantizer's name stands for each",
    ),
    list: true,
  },
} satisfies Record<keyof ModelOptions, Option>;

export const RUN_OPTIONS = {
  device: {
    schema: z.string(DEVICES).regex(new RegExp(`^(auto|all|${DEVICE}(,${DEVICE}){0,63})$`), DEVICES),
    value: "name",
    help: "auto, cpu, cuda, cuda:N, a list such as cuda:0,cuda:1, or all (default: auto)",
  },
  threads: number(wholeSchema(1, 1024), "n", "CPU threads (default: all cores)"),
  quiet: toggle("print only warnings and errors"),
} satisfies Record<string, Option>;

export const CORPUS_OPTIONS = {
  split: {
    schema: namesSchema,
    value: "name",
    repeats: true,
    help: "only this split; repeat it for several",
  },
  limit: number(wholeSchema(1), "n", "only the first n utterances"),
  shard: {
    schema: z.string('"I/N"'),
    value: "i/n",
    help: "only the i-th of n parts, from 0; or auto, under Slurm or torchrun",
  },
  ids: {
    schema: z.enum(["name", "path"], '"name" or "path"'),
    value: "kind",
    help: "a named file's id: name or path (default: name)",
  },
  audioRoot: path("folder", "where the audio that a manifest names lies"),
  minDuration: number(secondsSchema, "seconds", "leave out shorter utterances"),
  maxDuration: number(secondsSchema, "seconds", "leave out longer utterances"),
  allowCommands: toggle("run the shell commands in a Kaldi or Lhotse manifest"),
  columns: {
    schema: z.union([z.string().min(1, COLUMNS), z.array(z.string()), z.record(z.string(), z.string())], COLUMNS),
    value: "list",
    help: "which column is which field: audio=source,text=target; or with no header, audio,speaker,,text",
  },
  encoding: {
    schema: z.custom<string>(isEncodingLabel, "the label of an encoding, such as gbk, shift_jis or windows-1251"),
    value: "label",
    help: "the code page of the corpus's text files, such as gbk (default: UTF-8 or UTF-16)",
  },
  keep: {
    schema: namesSchema,
    value: "list",
    repeats: true,
    help: "the fields to write beside each result, such as language,dnsmos; or all",
  },
  where: {
    schema: namesSchema,
    value: "condition",
    repeats: true,
    help: "only rows where a field compares so, such as 'dnsmos>=3' or language=en; may be repeated",
  },
  segment: number(
    z.union([z.enum(["vad", "subtitles"]), z.number().min(0.1, SEGMENT).max(86_400, SEGMENT)], SEGMENT),
    "how",
    "cut each input into utterances: vad (at pauses), subtitles, or a number of seconds",
  ),
  maxSegment: number(
    z.number(LENGTH).min(0.5, LENGTH).max(86_400, LENGTH),
    "seconds",
    "with vad: the longest segment (default: 30)",
  ),
  joinPauses: number(
    z.number(OVERLAP).min(0, OVERLAP).max(3600, OVERLAP),
    "seconds",
    "with vad: join segments that are less than this apart (default: 1)",
  ),
} satisfies Record<string, Option>;

export const SEQUENCE_OPTIONS = {
  template: {
    schema: z.string(TEMPLATE).min(1, TEMPLATE).max(65_536, TEMPLATE),
    value: "layout",
    help: "the layout of each utterance's sequence, such as '1 {text} 2 {audio} 3'; or orpheus or llasa",
  },
  offset: number(
    wholeSchema(0, 2 ** 31 - 2),
    "n",
    "the id of the first codebook's code 0 (default: 0, or the model's)",
  ),
  textTokenizer: path("path", "a tokenizer.json, its folder or a Hub name, for the text and the special tokens"),
  pack: number(wholeSchema(1, 2 ** 24), "length", "join whole sequences, in order, into rows of at most this length"),
} satisfies Record<keyof SequenceOptions, Option>;

export const EXPORT_OPTIONS = {
  ...SEQUENCE_OPTIONS,
  partial: toggle("take what is done of an unfinished store"),
  restore: toggle("undo the store's own --dedup and --bpe: a token for each frame"),
  fairseq: toggle("write a .tsv and dict.km.txt beside each .km, for HuBERT's training"),
} satisfies Record<string, Option>;

const ALL = { ...MODEL_OPTIONS, ...RUN_OPTIONS, ...CORPUS_OPTIONS, ...EXPORT_OPTIONS };

export type OptionName = keyof typeof ALL;
export const OPTIONS: Record<OptionName, Option> = ALL;

/** The schemas of a table, as a shape for zod. */
export function shapeOf<Table extends Record<string, Option>>(
  table: Table,
): { [Name in keyof Table]: Table[Name]["schema"] } {
  return Object.fromEntries(Object.entries(table).map(([name, { schema }]) => [name, schema])) as never;
}

/** Turns `maxChunk` into `--max-chunk`. Messages name options by their flags, and the API rewords them. */
export function flagOf(name: string): string {
  return `--${name.replace(/[A-Z]/g, (letter) => `-${letter.toLowerCase()}`)}`;
}
