import { resolve } from "node:path";
import { type ModelOptions, SpeechError } from "../core/index.js";
import { readBpe } from "../tokens/bpe-file.js";
import type { Reduction } from "../tokens/reduction.js";
import type { Recipe } from "./recipe.js";

/**
 * The reduction that the options ask for, if any.
 * @param quantizerHash - Gives the hash of the weights that make the tokens.
 */
export async function askedReduction(
  { dedup = false, bpe: path }: Pick<ModelOptions, "dedup" | "bpe">,
  quantizerHash: () => Promise<string | undefined>,
  warn: (message: string) => void,
): Promise<Reduction | undefined> {
  if (path === undefined) return dedup ? { dedup } : undefined;
  const bpe = await readBpe(resolve(path));
  const { notes } = bpe;
  if (notes?.quantizer && notes.quantizer !== ((await quantizerHash()) ?? notes.quantizer)) {
    const cure = "Use that quantizer, or train a BPE on this one's tokens.";
    throw new SpeechError("MODEL_MISMATCH", `${path} was trained on the tokens of another quantizer. ${cure}`);
  }
  if (notes && notes.dedup !== dedup) {
    warn(`${path} was trained ${notes.dedup ? "with" : "without"} --dedup, so it shortens these tokens less.`);
  }
  return { dedup, bpe };
}

/** The reduction of an earlier result. @param owner - Names the result. */
export async function reductionOf(recipe: Recipe, owner: string, bpePath: string | undefined): Promise<Reduction> {
  const dedup = recipe.dedup ?? false;
  if (!recipe.bpe) return { dedup };
  const bpe = bpePath === undefined ? undefined : await readBpe(bpePath);
  if (bpe?.bpe.fingerprint === recipe.bpe) return { dedup, bpe };
  const problem = bpe ? `${bpe.path} is not the BPE of ${owner}.` : `The BPE of ${owner} is not known here.`;
  throw new SpeechError("MODEL_MISMATCH", `${problem} Name its tokenizer.json with --bpe.`);
}
