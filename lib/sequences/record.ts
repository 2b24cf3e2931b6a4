// What an export of sequences says of itself, under `sequences` in its recipe.

import { z } from "zod";
import { isJsonObject, isNewerThan, newerFormatError, SpeechError } from "../core/index.js";
import { MOST_STRIDE } from "../tokens/layout.js";

export const RECORD_VERSION = 1;

const size = z.int32().positive();
const recordSchema = z.object({
  version: z.literal(RECORD_VERSION),
  /** The published layout, if it is one. */
  name: z.string().optional(),
  template: z.string(),
  /** The ids of the tokens that the template names. */
  markers: z.record(z.string(), z.int()).optional(),
  /** One past the highest id that a sequence can hold or the text tokenizer has. */
  vocabSize: size,
  pack: size.optional(),
  textTokenizer: z.object({ sha256: z.string(), size }).optional(),
  audio: z.object({
    offset: z.int32().min(0),
    codebooks: size.max(4096),
    codebookSize: size,
    strides: z.array(size.max(MOST_STRIDE)).max(4096).optional(),
    rangePer: z.enum(["codebook", "place"]),
    dropsRepeats: z.boolean(),
  }),
});

export type SequenceRecord = z.output<typeof recordSchema>;

/** @param recipe - The content of the recipe at `path`. That of plain tokens has no record. */
export function recordIn(recipe: unknown, path: string): SequenceRecord | undefined {
  if (!isJsonObject(recipe) || recipe.sequences === undefined) return undefined;
  if (isNewerThan(RECORD_VERSION, recipe.sequences)) throw newerFormatError("TOKENS_INVALID", path);
  const { data, error } = recordSchema.safeParse(recipe.sequences);
  if (data) return data;
  const problem = `${path} is damaged: sequences.${error.issues[0]?.path.join(".")} is missing or wrong.`;
  throw new SpeechError("TOKENS_INVALID", `${problem} Export again, or give --template and --offset.`);
}
