// What the codecs have in common.

import { indicesBelow, SpeechError } from "../../core/index.js";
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

const stageKey = (index: number): string => `quantizer.quantizers.${index}`;
export const codebookKey = (index: number): string => `${stageKey(index)}.codebook.weight`;

/** The sizes of DAC's quantizer, which SNAC has too. */
export function projectedSizes(selection: Selection): { codebooks: number; codebookSize: number; width: number } {
  return {
    codebooks: selection.countModules("codebooks", stageKey),
    codebookSize: selection.sizesOf(codebookKey(0))[0],
    width: selection.sizesOfNormed(`${stageKey(0)}.out_proj`)[0],
  };
}

/** Takes the first stages of that quantizer. */
export function takeProjectedStages(selection: Selection, count: number): void {
  const { codebookSize: codes, width } = projectedSizes(selection);
  for (const index of indicesBelow(count)) {
    const stage = stageKey(index);
    const keys = { codebook: codebookKey(index), narrow: `${stage}.in_proj`, widen: `${stage}.out_proj` };
    takeProjectedStage(selection, index, keys, { codes, codeWidth: selection.sizesOf(keys.codebook)[1], width });
  }
  const isOfLaterStage = (key: string) => Number(/^quantizer\.quantizers\.(\d+)\./.exec(key)?.[1]) >= count;
  selection.refuseLeftovers({ test: (key) => key.startsWith("quantizer.") && !isOfLaterStage(key) });
}
