import { existsSync } from "node:fs";
import { SpeechError, type TokenizerOptions, type Utterance, usageError } from "../core/index.js";
import { checkOptions, tokenizerOptions } from "../core/option-checks.js";
import { CORPUS_OPTIONS } from "../core/option-table.js";
import { commonRoot } from "../corpus/common-root.js";
import { isHubAddress } from "../corpus/dataset/hub.js";
import { countCorpus, type JobCorpusOptions, listCorpus, parseShard } from "../corpus/index.js";
import { expandInputs } from "../corpus/options.js";
import type { CutMemory } from "../corpus/segmenting/scans.js";
import { segmentingOf, UNCUT } from "../corpus/segmenting/settings.js";
import type { Division } from "../corpus/shard.js";
import { STDIN } from "../corpus/stdin.js";
import { checkOutput, namesStore, openFiles, openSink } from "../formats/destination.js";
import { checkLabelsAgainstInputs, refuseReducedLabels } from "../formats/hubert-labels.js";
import { SHARD } from "../formats/names.js";
import { formatOf } from "../formats/table.js";
import { refuseOverwriting } from "../io/overwriting.js";
import { LAYER, layersOf } from "../recipes/layers.js";
import { remember } from "../recipes/model-paths.js";
import type { ResolveOptions } from "../recipes/plan.js";
import { type Model, recipeOf } from "../recipes/recipe.js";
import { type ResolvedModel, resolveModel } from "../recipes/resolve.js";
import { openCutMemory } from "../store/cut-memory.js";
import {
  describeRows,
  isStore,
  keepBpe,
  readRuns,
  readStore,
  recipeOfResult,
  requireStoreOrEmpty,
  Spool,
  StoreSink,
} from "../store/index.js";
import type { Layout } from "../tokens/layout.js";
import { type Job, type JobObserver, type JobOutcome, runJob } from "./job.js";
import type { AudioTask } from "./pipeline.js";

export interface CorpusJob {
  task: AudioTask;
  inputs: string[];
  corpus: JobCorpusOptions;
  tokenizer: TokenizerOptions;
  out?: string;
  /** Whether a .km comes with the other files that HuBERT's training reads. */
  fairseq?: boolean;
  /** Takes a part of the listing. */
  select?: { from(listing: AsyncIterable<Utterance>): AsyncIterable<Utterance>; count: number };
}

export type CorpusFlags = TokenizerOptions & JobCorpusOptions & Pick<CorpusJob, "out" | "fairseq">;

export function corpusJobOf(task: AudioTask, inputs: string[], { out, fairseq, ...rest }: CorpusFlags): CorpusJob {
  return { task, inputs, ...corpusAndTokenizer(rest), out, fairseq };
}

export function corpusAndTokenizer(flags: TokenizerOptions & JobCorpusOptions) {
  const isOfCorpus = ([name]: [string, unknown]) => name in CORPUS_OPTIONS;
  // The order of the table enters `submit`'s key for a finished job.
  const corpus: JobCorpusOptions = Object.fromEntries(
    Object.keys(CORPUS_OPTIONS).map((name) => [name, flags[name as "split"]]),
  );
  const rest = Object.fromEntries(Object.entries(flags).filter((flag) => !isOfCorpus(flag)));
  return { corpus, tokenizer: checkOptions(tokenizerOptions, rest) };
}

/** The job of `tokenize` and `features`: any inputs, any model, and `--out` with its recipe. */
export async function runCorpusJob(request: CorpusJob, observer: JobObserver): Promise<JobOutcome> {
  const { task, out, fairseq } = request;
  const inputs = expandInputs(request.inputs);
  const shard = request.corpus.shard === undefined ? undefined : parseShard(request.corpus.shard);
  checkOutput(out, kindOf(task), shard?.index, fairseq);
  refuseOverwriting(out, inputs);
  if (out !== undefined && namesStore(out)) await requireStoreOrEmpty(out);
  if (out !== undefined && fairseq) checkLabelsAgainstInputs(out, shard?.index, inputs);
  if (fairseq && request.corpus.segment !== undefined) {
    throw usageError(
      "--fairseq needs a file for each utterance, which --segment does not make. Leave one of them out.",
    );
  }
  if (out !== undefined) requireAnInput(inputs, out);
  const { warn } = observer;
  const inform = (message: string) => observer.inform?.(message);
  const keep = await fieldsToKeep(request, observer);
  const corpus = { ...request.corpus, keep };
  const segmenting = segmentingOf(corpus);
  let cutMemory: CutMemory | undefined;
  let division: Division | undefined;
  const onDivided = (latest: Division) => {
    // Shards with different filters or fields don't make one result.
    const chosen = [corpus.where ?? [], keep?.flatMap((names) => names.split(",")) ?? []].flat().toSorted();
    const filters = [corpus.minDuration, corpus.maxDuration, ...chosen].join("-");
    division = filters === "-" ? latest : { ...latest, digest: `${latest.digest} ${filters}` };
  };
  const job: Job<AudioTask> = {
    task,
    list(listener) {
      // Features for training have no use for fields.
      const onLeftOut = request.select ? undefined : listener?.onLeftOut;
      const callbacks = { ...listener, onLeftOut, onDivided, onDownload: observer.download, onWait: warn };
      // A look at the first input need not wait for its cuts.
      const uncut = listener ? {} : UNCUT;
      const listing = listCorpus(inputs, {
        ...corpus,
        ...uncut,
        ...callbacks,
        cutMemory,
        choose: request.select?.from,
      });
      return request.select && segmenting ? withoutDropped(listing) : listing;
    },
    total: segmenting ? undefined : request.select?.count,
    wholeCorpus: out !== undefined && !shard && !request.select,
    count: async (stop) => (segmenting ? undefined : countCorpus(inputs, corpus, { signal: stop, cheaply: true })),
    run: request.tokenizer,
    async model(how) {
      const model = await describeModel(request, how);
      // The weights are hashed while the engine loads them. A failure shows when the sink asks for the hash.
      if (out !== undefined) recipeOf(model, observer.signal).catch(() => {});
      return model;
    },
    async sink(layout, model, traits) {
      refuseOverwriting(out, [model.encoder.path, ...layersOf(model).map(({ quantizer }) => quantizer?.path)]);
      if (out === undefined) return openSink(out, { layout, warn });
      // Hashed now, not at the end: the checkpoint may be gone or retrained by then.
      const description = { ...(await describeRows(layout, model, traits)), segmenting };
      const { recipe } = description;
      await remember(recipe.fingerprint, model.modelPaths);
      if (namesStore(out)) {
        const sink = await StoreSink.open(out, {
          ...description,
          inputs,
          shard,
          keep,
          division: () => division,
          warn,
          inform,
        });
        if (model.reduction?.bpe) await keepBpe(sink.store, model.reduction.bpe);
        if (segmenting) cutMemory = await openCutMemory(out);
        return sink;
      }
      if (fairseq && model.reduction) refuseReducedLabels("Leave out --dedup and --bpe.");

      const training = fairseq
        ? { root: await commonRoot(inputs), inputs, codebookSize: traits.codebookSize }
        : undefined;
      const options = { layout, shard: shard?.index, training, recipe: async () => recipeOfResult(description), warn };
      const spool = await Spool.open(
        nameOfShard(out, corpus),
        (tag, fields) => openFiles(out, { ...options, inputs, tag, fields }),
        { ...description, warn },
      );
      if (segmenting) cutMemory = await openCutMemory(spool.storePath);
      return spool;
    },
  };
  const mayBeOvertaken = request.tokenizer.precision === "fast" && out !== undefined && !isStore(out);
  return runJob(job, observer).catch((error) => {
    // Another shard has made the store meanwhile, with its own plan. This one starts again and follows that.
    if (mayBeOvertaken && error?.code === "MODEL_MISMATCH" && isStore(out)) return runJob(job, observer);
    throw error;
  });
}

/** A store goes on keeping what it has kept, so that a rerun that forgets the flag loses nothing. */
async function fieldsToKeep({ corpus, out }: CorpusJob, observer: JobObserver): Promise<string[] | undefined> {
  const given = corpus.keep === undefined ? undefined : [corpus.keep].flat();
  if (out === undefined) return given;
  if (namesStore(out)) return given ?? (await readRuns(out)).at(-1)?.keep;
  if (!given || formatOf(out)?.holdsFields) return given;
  observer.warn(`${out} can't hold the fields of --keep. A store, a .parquet, a .jsonl or a .tar can.`);
  return undefined;
}

async function* withoutDropped(listing: AsyncIterable<Utterance>): AsyncGenerator<Utterance> {
  for await (const utterance of listing) if (!utterance.dropped) yield utterance;
}

export function nameOfShard(out: string, { shard }: JobCorpusOptions): string {
  return shard === undefined ? out : out.replaceAll(SHARD, String(parseShard(shard).index));
}

/** A mistyped path should fail in every shard, before a model is loaded or a folder made. */
function requireAnInput(inputs: string[], out: string): void {
  if (inputs.some((input) => input === STDIN || isHubAddress(input) || existsSync(input))) return;
  const named = inputs.length === 1 ? inputs[0] : `${inputs[0]} and ${inputs.length - 1} more`;
  const cure = "Check the paths.";
  throw new SpeechError("NO_INPUT", `None of the inputs exists (${named}), so nothing was written to ${out}. ${cure}`);
}

export async function describeModel(
  { task, tokenizer, out, corpus }: CorpusJob,
  how: ResolveOptions,
): Promise<ResolvedModel> {
  const needQuantizer = () =>
    usageError("Tokens need --quantizer beside the encoder. Without one, use `features`; a codec goes to --codec.");
  if (task === "tokenize" && tokenizer.encoder && !tokenizer.quantizer && !tokenizer.model) throw needQuantizer();
  const begun = async (model: Omit<Model, "precision">) => {
    if (out === undefined) return undefined;
    if (namesStore(out)) return isStore(out) ? (await readStore(out)).recipe : undefined;
    return Spool.begun(nameOfShard(out, corpus), model);
  };
  if (tokenizer.layers && out?.includes(LAYER)) {
    const layout = task === "features" ? "side by side in each frame" : "as a row of tokens each";
    throw usageError(`--out ${out}: One result holds all of --layers, ${layout}. Take ${LAYER} out of the name.`);
  }
  const only = task === "features" ? "encoder" : undefined;
  const model = await resolveModel(tokenizer, { ...how, only, begun });
  if (task === "tokenize" && !model.quantizer) throw needQuantizer();
  return model;
}

export function kindOf(task: AudioTask): Layout["kind"] {
  return task === "features" ? "features" : "tokens";
}
