import { commonRoot } from "../corpus/common-root.js";
import { type CorpusOptions, countCorpus, openCorpus, parseShard } from "../corpus/index.js";
import type { DownloadProgress } from "../download/download.js";
import { SpeechError } from "../errors.js";
import type { TokenizerOptions } from "../options.js";
import { checkOutput, openSink } from "../output/index.js";
import { recipeOf } from "../recipes/recipe.js";
import { type ResolvedModel, resolveModel } from "../recipes/resolve.js";
import { remember, type Whereabouts } from "../recipes/whereabouts.js";
import { type Job, type JobObserver, type JobOutcome, runJob } from "./job.js";
import type { AudioTask } from "./pipeline.js";

export interface CorpusJob {
  task: AudioTask;
  inputs: string[];
  corpus: CorpusOptions;
  tokenizer: TokenizerOptions;
  out?: string;
  /** Whether a .km comes with the other files that HuBERT's training reads. */
  fairseq?: boolean;
}

/** The job of `tokenize` and `features`: any inputs, any model, and `--out` with its recipe. */
export async function runCorpusJob(request: CorpusJob, observer: JobObserver): Promise<JobOutcome> {
  const { task, inputs, corpus, out, fairseq } = request;
  const shard = corpus.shard === undefined ? undefined : parseShard(corpus.shard).index;
  checkOutput(out, task === "features" ? "features" : "tokens", shard, fairseq);
  let used: { fingerprint: string; whereabouts: Whereabouts } | undefined;
  const job: Job<AudioTask> = {
    task,
    list: (onSkipped) => openCorpus(inputs, { ...corpus, onSkipped, onDownload: observer.download }),
    count: (stop) => countCorpus(inputs, corpus, stop),
    run: request.tokenizer,
    model: (onProgress) => describeModel(request, onProgress),
    async sink(layout, model, { codebookSize }) {
      // Hashed now, not at the end: the checkpoint may be gone or retrained by then.
      const recipe = out === undefined ? undefined : await recipeOf(model);
      if (recipe && !model.preset) used = { fingerprint: recipe.fingerprint, whereabouts: model.whereabouts };
      const training = fairseq ? { root: await commonRoot(inputs), inputs, codebookSize } : undefined;
      return openSink(out, { layout, shard, training, recipe: async () => ({ ...recipe }), warn: observer.warn });
    },
  };
  const outcome = await runJob(job, observer);
  if (used) await remember(used.fingerprint, used.whereabouts);
  return outcome;
}

async function describeModel({ task, tokenizer }: CorpusJob, onProgress?: DownloadProgress): Promise<ResolvedModel> {
  const needQuantizer = () =>
    new SpeechError("INVALID_ARGUMENT", "Tokens need --quantizer beside the encoder. Without one, use `features`.");
  if (task === "tokenize" && tokenizer.encoder && !tokenizer.quantizer && !tokenizer.model) throw needQuantizer();
  const model = await resolveModel(tokenizer, { only: task === "features" ? "encoder" : undefined, onProgress });
  if (task === "tokenize" && !model.quantizer) throw needQuantizer();
  return model;
}
