import type { CorpusOptions, Utterance } from "../core/index.js";
import { checkOptions, corpusOptions } from "../core/option-checks.js";
import { listCorpus, silenceWarning } from "../corpus/index.js";
import { inApiTerms, rethrowForApi, warnInApiTerms } from "./option-names.js";

/**
 * Lists audio files, folders, manifests, tar, Parquet and Arrow files, `hf://datasets/OWNER/NAME` and `-` as utterances.
 * Nothing is read before iteration, and each iteration lists afresh.
 * @param inputs - Paths, taken in order. A folder gives the audio under it, sorted by the UTF-8 bytes of the paths.
 * @returns Utterances. One that can't be used, such as the second with an id, keeps its place and has an `error`.
 * One that a filter leaves out is `dropped`. What had to be assumed, or is not used, comes as a process warning.
 * @throws {@link SpeechError} `INVALID_ARGUMENT` at once; `NO_INPUT` from the iteration, before any utterance, if there
 * is no audio or a `split` does not exist.
 * @example `for await (const { id, text } of openCorpus("LibriSpeech", { split: "dev-clean" })) console.log(id, text);`
 */
export function openCorpus(inputs: string | readonly string[], options?: CorpusOptions): AsyncIterable<Utterance> {
  const onSilent = (id: string, place: string) => warnInApiTerms(silenceWarning(id, place));
  try {
    const corpus = listCorpus(inputs, { ...checkOptions(corpusOptions, options), onWarning: warnInApiTerms, onSilent });
    return { [Symbol.asyncIterator]: () => inApiTerms(corpus) };
  } catch (error) {
    return rethrowForApi(error);
  }
}
