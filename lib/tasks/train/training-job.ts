import { type TokenizerOptions, throwIfAborted } from "../../core/index.js";
import type { JobCorpusOptions } from "../../corpus/index.js";
import { type Hardware, trainingHardware } from "../../engine/trainer.js";
import { refuseOverwriting } from "../../io/overwriting.js";
import { requireWritable } from "../../io/pending-file.js";
import { corpusAndTokenizer } from "../../jobs/corpus-job.js";
import { fillLayer, requireNameForEach } from "../../recipes/layers.js";
import { type DataRequest, type TrainingData, type TrainingObserver, withTrainingData } from "./training-data.js";

export type DataOptions = TokenizerOptions & JobCorpusOptions & Pick<DataRequest, "valid" | "hours" | "seed" | "out">;

/**
 * Checks the outputs, gathers the features, and calls `train` for each layer with the file that it is to write.
 * @returns The files, and how many inputs were set aside.
 */
export async function runTrainingJob(
  inputs: string[],
  { valid, hours, seed, out, ...options }: DataOptions,
  observer: TrainingObserver,
  train: (data: TrainingData, hardware: Hardware, out: string) => Promise<void>,
): Promise<{ files: string[]; setAside: number }> {
  throwIfAborted(observer.signal);
  const { layers, encoder, stats } = options;
  if (layers) requireNameForEach("--out", out, layers);
  const planned = layers?.map((layer) => fillLayer(out, layer)) ?? [out];
  const request = { inputs, valid, hours, seed, out: planned[0] ?? out, ...corpusAndTokenizer(options) };
  for (const file of planned) refuseOverwriting(file, [...inputs, ...(valid ?? []), encoder, stats]);
  const hardware = await trainingHardware(request.tokenizer);
  for (const file of planned) await requireWritable(file);
  const outcome = { files: [] as string[], setAside: 0 };
  await withTrainingData(request, observer, async (data) => {
    const file = data.layer === undefined ? out : fillLayer(out, data.layer);
    await train(data, hardware, file);
    outcome.files.push(file);
    outcome.setAside = data.setAside;
  });
  return outcome;
}
