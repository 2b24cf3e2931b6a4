import { MOST_CODES, SpeechError, usageError } from "../../core/index.js";
import { requireWritable, writeWhole } from "../../io/pending-file.js";
import { openTokens, statedShapeOf, type TokenSource } from "../../store/token-source.js";
import { MOST_BPE_IDS } from "../../tokens/bpe.js";
import { bpeText } from "../../tokens/bpe-file.js";
import { trainBpe } from "../../tokens/bpe-training.js";
import { mergeRuns } from "../../tokens/reduction.js";
import type { TrainingObserver } from "./training-data.js";

/** This many tokens are over a hundred hours at 50 a second, and take about 1 GB of memory. */
const MOST_TOKENS = 20e6;
const CODED = "has been through a BPE already. Undo that with `speechtok export --restore`";

const tokensIn = (utterances: Int32Array[]) => utterances.reduce((sum, { length }) => sum + length, 0);

export interface BpePlan {
  inputs: string[];
  vocabSize: number;
  codebookSize?: number;
  dedup?: boolean;
  out: string;
}

export async function trainBpeFile(plan: BpePlan, observer: Pick<TrainingObserver, "inform" | "warn">): Promise<void> {
  const { inputs, vocabSize, out } = plan;
  await requireWritable(out);
  const sources: TokenSource[] = [];
  for (const input of inputs) sources.push(await openTokens(input));
  const quantizers = new Set(sources.flatMap(({ recipe }) => recipe?.quantizer?.weights ?? []));
  if (quantizers.size > 1) {
    throw new SpeechError("MODEL_MISMATCH", "The inputs are tokens of different quantizers. Train a BPE for each.");
  }
  const { utterances, dedup, seen, every } = await gather(sources, plan.dedup ?? false);
  if (seen.size === 0)
    throw new SpeechError("NO_INPUT", `There are no tokens in ${inputs.join(", ")}. Check the inputs.`);
  if (every > 1)
    observer.inform(`Taking one utterance in ${every}, to stay within ${MOST_TOKENS / 1e6} million tokens.`);

  const highest = [...seen].reduce((most, code) => Math.max(most, code));
  let stated = plan.codebookSize;
  for (const { path, codebookSize } of sources) stated ??= codebookSize ?? (await statedShapeOf(path))?.codebookSize;
  const codes = stated ?? likelyCodebookSize(highest + 1, seen.size);
  if (stated === undefined)
    observer.warn(`The inputs do not give their codebook's size. Taking ${codes}; see --codebook-size.`);
  if (highest >= codes) {
    throw usageError(`The tokens run to ${highest}, so --codebook-size must be over that, not ${codes}.`);
  }
  if (vocabSize <= codes || vocabSize > MOST_BPE_IDS) {
    const problem = `--vocab-size counts the ${codes} codes too, so it must be from ${codes + 1} to ${MOST_BPE_IDS}`;
    throw usageError(`${problem}, not ${vocabSize}.`);
  }
  const bpe = trainBpe(utterances, codes, vocabSize);
  await writeWhole(out, [bpeText({ bpe, notes: { dedup, quantizer: [...quantizers][0] } })]);
  if (bpe.size < vocabSize) observer.warn(`No pair occurs twice after ${bpe.size} ids. For more, give more tokens.`);
  const probe = utterances.slice(0, 1000);
  const ratio = tokensIn(probe) / tokensIn(probe.map((tokens) => bpe.encode(tokens)));
  const flags = `${dedup ? "--dedup " : ""}--bpe ${out}`;
  observer.inform(`${bpe.size} ids, each for ${ratio.toFixed(2)} tokens. Use it with ${flags}`);
}

/** Reads the tokens. Whenever there are too many, every second utterance is dropped, so the sample stays even. */
async function gather(sources: TokenSource[], mergesRuns: boolean) {
  let utterances: Int32Array[] = [];
  let [dedup, every, place, held] = [mergesRuns, 1, 0, 0];
  const seen = new Set<number>();
  for (const { path, recipe, entries } of sources) {
    const refuse = (problem: string) => new SpeechError("TOKENS_INVALID", `${path} ${problem}.`);
    if (recipe?.bpe) throw refuse(CODED);
    for await (const entry of entries()) {
      const { tokens, shape, runLengths } = await entry.read();
      if (tokens.length === 0) continue;
      if (runLengths && runLengths.length !== tokens.length) throw refuse(CODED);
      if (shape[0] > 1)
        throw refuse(`has ${shape[0]} codebooks, and a BPE takes one. For a codec, tokenize with --codebooks 1`);
      const data = mergesRuns ? mergeRuns(tokens).data : Int32Array.from(tokens);
      for (const code of data) seen.add(code);
      if (data.some((code) => code < 0 || code >= MOST_CODES)) throw refuse(`has codes outside 0 to ${MOST_CODES - 1}`);
      dedup ||= runLengths !== undefined;
      if (place++ % every !== 0) continue;
      utterances.push(data);
      held += data.length;
      while (held > MOST_TOKENS && utterances.length > 1) {
        utterances = utterances.filter((_, index) => index % 2 === 0);
        held = tokensIn(utterances);
        every *= 2;
      }
    }
  }
  return { utterances, dedup, seen, every };
}

/** Guesses the codebook's size. If some lower codes never occur, the highest may not either, so it rounds up. */
function likelyCodebookSize(least: number, used: number): number {
  const usual = [2 ** Math.ceil(Math.log2(least)), Math.ceil(least / 50) * 50].filter((size) => size <= 1.1 * least);
  return used === least || usual.length === 0 ? least : Math.max(...usual);
}
