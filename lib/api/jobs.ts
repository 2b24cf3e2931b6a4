// The jobs of `tokenize`, `export` and `train kmeans`. The commands run the same functions, with a display.

import type {
  CorpusSummary,
  ExportOptions,
  ExportSummary,
  KmeansSummary,
  TokenizeCorpusOptions,
  TrainKmeansOptions,
} from "../core/index.js";
import {
  checkOptions,
  checkPaths,
  exportOptions,
  tokenizeCorpusOptions,
  trainKmeansOptions,
} from "../core/option-checks.js";
import { corpusJobOf, runCorpusJob } from "../jobs/corpus-job.js";
import { runExportJob } from "../jobs/export-job.js";
import { withRank } from "../tasks/cluster/rank.js";
import { runKMeansJob } from "../tasks/train/kmeans-job.js";
import { watched } from "./watch.js";

/**
 * Tokenizes a corpus into a store or a file. If it is aborted or killed, the same call goes on where it stopped.
 * @param inputs - What `openCorpus` takes. One that can't be used is set aside, and does not end the job.
 * @throws {@link SpeechError} `ABORTED` once the finished work is safe, or any code of `loadTokenizer`.
 * @example `const { done, setAside } = await tokenizeCorpus("corpus/", { model: "mimi", out: "tokens/" });`
 */
export async function tokenizeCorpus(
  inputs: string | readonly string[],
  options: TokenizeCorpusOptions,
): Promise<CorpusSummary> {
  const paths = checkPaths("The inputs", inputs);
  const { signal, onProgress, onSetAside, ...flags } = checkOptions(tokenizeCorpusOptions, options);
  return watched(options, async (observer) => {
    const { tally, files } = await runCorpusJob(corpusJobOf("tokenize", paths, await withRank(flags)), observer);
    const { done, alreadyDone, dropped, setAside } = tally;
    return { done, alreadyDone, dropped, setAside, files };
  });
}

/**
 * Writes a store, or several of one recipe, as files to train on. It needs no model. If it fails or is aborted, earlier
 * files stay as they were.
 * @throws {@link SpeechError} `STORE_INVALID`, `STORE_UNFINISHED`, `MODEL_MISMATCH`, `OUTPUT_FAILED` or `ABORTED`.
 * @example `await exportStore("tokens/", { out: "{split}.parquet", template: "0 {audio} 1", offset: 2, pack: 4096 });`
 */
export function exportStore(
  stores: string | readonly string[],
  options: ExportOptions & { template: string },
): Promise<Required<ExportSummary>>;
/** Without a `template`, the summary has no `sequences`. */
export function exportStore(stores: string | readonly string[], options: ExportOptions): Promise<ExportSummary>;
export async function exportStore(stores: string | readonly string[], options: ExportOptions): Promise<ExportSummary> {
  const paths = checkPaths("The stores", stores);
  const job = checkOptions(exportOptions, options);
  return watched(options, (observer) => runExportJob(paths, job, observer));
}

/**
 * Fits k-means to an encoder's features. The result serves as a `model` or a `quantizer`.
 * @param inputs - Speech, as `openCorpus` takes it, or files and stores of features.
 * @throws {@link SpeechError} `ABORTED`, after which the same call reuses the features that were made.
 * @example `await trainKmeans("corpus/", { encoder: "hubert_base_ls960.pt", layer: 9, clusters: 500, out: "km.npy" });`
 */
export async function trainKmeans(
  inputs: string | readonly string[],
  options: TrainKmeansOptions,
): Promise<KmeansSummary> {
  const paths = checkPaths("The inputs", inputs);
  const { signal, onProgress, onSetAside, ...flags } = checkOptions(trainKmeansOptions, options);
  return watched(options, (observer) => runKMeansJob(paths, flags, observer));
}
