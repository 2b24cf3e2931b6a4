// What the codecs have in common.

import { SpeechError } from "../../core/index.js";
import type { Selection } from "./selection.js";

/** @throws {@link SpeechError} `MODEL_MISMATCH` if the checkpoint has fewer codebooks than are wanted. */
export function requireCodebooks(path: string, wanted: number | undefined, available: number): void {
  if (wanted === undefined || wanted <= available) return;
  const problem = `${path} has ${available} codebooks, not ${wanted}.`;
  throw new SpeechError("MODEL_MISMATCH", `${problem} Give --codebooks from 1 to ${available}.`);
}

/** Takes stage `index` of a quantizer that searches its codes by cosine in a few dimensions. */
export function takeProjectedStage(
  selection: Selection,
  index: number,
  keys: { codebook: string; narrow?: string; widen?: string },
  { codes, codeWidth, width }: { codes: number; codeWidth: number; width: number },
): void {
  selection.take(`stages.${index}.codebook`, keys.codebook, [codes, codeWidth]);
  if (keys.narrow) selection.takeNormedLayer(`stages.${index}.narrow`, keys.narrow, [codeWidth, width, 1]);
  if (keys.widen) selection.takeNormedLayer(`stages.${index}.widen`, keys.widen, [width, codeWidth, 1]);
}
