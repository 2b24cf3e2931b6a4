import { hash } from "node:crypto";
import { existsSync } from "node:fs";
import { resolve } from "node:path";
import { SpeechError, type TokenizerOptions, usageError } from "../../core/index.js";
import { countCorpus, type JobCorpusOptions, listCorpus } from "../../corpus/index.js";
import type { Shard } from "../../corpus/shard.js";
import type { ModelTraits } from "../../engine/binding.js";
import { CODES } from "../../formats/voicecraft-codes.js";
import { type Job, type JobObserver, type JobOutcome, runJob } from "../../jobs/job.js";
import { remember } from "../../recipes/model-paths.js";
import { recipeOf } from "../../recipes/recipe.js";
import { resolveModel } from "../../recipes/resolve.js";
import { Phonemizer } from "../../text/phonemizer.js";
import { begunIn, lockTree, type MadeWith, recordMadeWith, requireAlike } from "./claim.js";
import { type EntryWriter, Ledger } from "./ledger.js";
import { Preparation } from "./preparation.js";
import { type ReportOptions, statistics, warnings } from "./report.js";
import { forgetMerge, noteMerge, othersAtWork, readMerge, Shards } from "./shards.js";
import { Tree } from "./tree.js";
import { Vocabulary } from "./vocabulary.js";

/** Shards briefly lock the tree as they start and end, so only a wait longer than this is worth a warning. */
const USUAL_WAIT_MS = 30_000;

/** The model's rates as the user stated them, under the flag names of VoiceCraft's script. */
export interface Rates {
  model_sr?: number;
  downsample_rate?: number;
  model_code_sr?: number;
}

export interface VoicecraftJob extends ReportOptions {
  dataset: string;
  corpus: JobCorpusOptions;
  /** Whether `corpus.config` is only a default, which this dataset need not have. */
  configIsGuess: boolean;
  shard?: Shard;
  root: string;
  tokenizer: TokenizerOptions;
  rates: Rates;
  language: string;
  lowercase: boolean;
  workers: number;
}

export interface VoicecraftOutcome extends JobOutcome {
  /** The statistics of the whole corpus. Among shards, only the one that merged has them. */
  statistics?: string[];
  /** The shards that the merge still waits for. */
  awaited?: number[];
}

interface Run {
  request: VoicecraftJob;
  observer: JobObserver;
  corpus: JobCorpusOptions;
  tree: Tree;
  vocabulary: Vocabulary;
  phonemizer: Phonemizer;
  phonemes: MadeWith["phonemes"];
}

/** If it throws, the manifests and the vocabulary are as they were, and the next run keeps what this one finished. */
export async function runVoicecraftJob(request: VoicecraftJob, observer: JobObserver): Promise<VoicecraftOutcome> {
  const run = await startRun(request, observer);
  return request.shard ? runShard(run, request.shard) : runWhole(run, () => lockTree(run.tree, observer.warn));
}

/** Makes the checks that a run would make, without loading the model. */
export async function checkVoicecraftJob(request: VoicecraftJob, observer: JobObserver): Promise<void> {
  const { tree, phonemes } = await startRun(request, observer);
  const model = await resolveModel(request.tokenizer, {
    onProgress: observer.download,
    onlyChecks: true,
    begun: (model) => begunIn(tree, model),
  });
  await requireAlike(tree, { codes: await recipeOf(model), phonemes }, observer.warn);
}

export function shardsOf({ root, dataset, corpus, language, lowercase, lenCap }: VoicecraftJob, count: number): Shards {
  const place = dataset.startsWith("hf://") ? dataset : resolve(dataset);
  const key = [place, corpus.split, corpus.limit, corpus.config, language.toLowerCase(), lowercase, lenCap];
  return new Shards(new Tree(root), count, hash("sha256", JSON.stringify(key)));
}

/** A key that differs between any two jobs whose merged results would differ. */
export function mergeKeyOf(request: VoicecraftJob, count: number): string {
  const { validFraction, vocab } = request;
  return hash("sha256", JSON.stringify([shardsOf(request, count).key, count, validFraction, vocab && resolve(vocab)]));
}

export async function countVoicecraftCorpus(request: VoicecraftJob): Promise<number> {
  return countCorpus([request.dataset], await chooseCorpus(request));
}

async function startRun(request: VoicecraftJob, observer: JobObserver): Promise<Run> {
  const { language, lowercase } = request;
  const vocabulary = request.vocab === undefined ? new Vocabulary() : await Vocabulary.read(request.vocab);
  const phonemizer = new Phonemizer({ language }, request.workers);
  const phonemes = { language: language.toLowerCase(), lowercase, espeak: await phonemizer.start() };
  const corpus = await chooseCorpus(request);
  return { request, observer, corpus, tree: new Tree(request.root), vocabulary, phonemizer, phonemes };
}

/** Processes the whole corpus. `lock` is omitted if the caller already holds the tree's lock. */
async function runWhole(run: Run, lock?: () => Promise<() => Promise<void>>): Promise<VoicecraftOutcome> {
  let unlock: (() => Promise<void>) | undefined;
  const { outcome, writer, frameRate } = await makeFiles(run, run.corpus, async (madeWith, frameRate) => {
    unlock = await lock?.();
    await claim(run, madeWith);
    await forgetMerge(run.tree);
    return new Ledger(run.tree.root, run.vocabulary, frameRate, run.request.validFraction, isPartial(run));
  }).finally(() => unlock?.());
  return { ...outcome, statistics: report(run, writer, frameRate) };
}

/** Processes one shard. The shard that finds all the others finished also merges their records. */
async function runShard(run: Run, { index, count }: Shard): Promise<VoicecraftOutcome> {
  const { request, observer, tree } = run;
  const shards = shardsOf(request, count);
  const withTreeLock = async <Result>(work: () => Promise<Result>) => {
    const unlock = await lockTree(tree, observer.warn, USUAL_WAIT_MS);
    return work().finally(unlock);
  };
  let unlock: (() => Promise<void>) | undefined;
  const corpus = { ...run.corpus, shard: `${index}/${count}` };
  const { outcome, frameRate } = await makeFiles(run, corpus, async (madeWith) => {
    unlock = await shards.lock(index, observer.warn);
    return withTreeLock(async () => {
      await claim(run, madeWith);
      return shards.begin(index);
    });
  }).finally(() => unlock?.());

  return withTreeLock(async () => {
    const awaited = await shards.unfinished();
    if (awaited.length > 0) return { ...outcome, awaited };
    const key = mergeKeyOf(request, count);
    if ((await readMerge(tree))?.key === key) return outcome;

    const ledger = new Ledger(tree.root, run.vocabulary, frameRate, request.validFraction, isPartial(run));
    try {
      const { total, contested } = await shards.replay(ledger);
      if (total !== (await countCorpus([request.dataset], run.corpus))) {
        const problem = `${request.dataset} has changed since some shards ran.`;
        observer.warn(`${problem} The manifests wait until those run again.`);
        return outcome;
      }
      if (contested.length > 0) {
        observer.warn(`Ids that more than one shard has: ${contested.length}. Going over the corpus to settle them.`);
        for (const name of contested) await tree.remove(name);
        const whole = await runWhole({ ...run, vocabulary: run.vocabulary.freshCopy() });
        await noteMerge(tree, { key, total, anySetAside: whole.tally.setAside > 0 });
        return whole;
      }
      await ledger.commit();
      const { leftOut } = ledger.findings;
      await noteMerge(tree, { key, total, anySetAside: leftOut.has("setAside") || leftOut.has("espeakFailed") });
      return { ...outcome, statistics: report(run, ledger, frameRate) };
    } finally {
      await ledger.discard();
    }
  });
}

/** Takes the utterances through the pipeline, into their files and the entries of the manifests. */
async function makeFiles<Kind extends EntryWriter>(
  { request, observer, tree, phonemizer, phonemes }: Run,
  corpus: JobCorpusOptions,
  openWriter: (madeWith: MadeWith, frameRate: number) => Promise<Kind>,
): Promise<{ outcome: JobOutcome; writer: Kind; frameRate: number }> {
  const { dataset, tokenizer, lowercase } = request;
  let opened: { writer: Kind; frameRate: number } | undefined;
  const job: Job<"tokenize"> = {
    task: "tokenize",
    list: ({ onSkipped, onWarning } = {}) =>
      listCorpus(dataset, { ...corpus, onSkipped, onWarning, onDownload: observer.download, onWait: observer.warn }),
    count: (stop) => countCorpus([dataset], corpus, { signal: stop, cheaply: true }),
    run: tokenizer,
    model: (how) => resolveModel(tokenizer, { ...how, begun: (model) => begunIn(tree, model) }),
    async sink(_, model, traits) {
      checkRates(request.rates, traits, observer);
      const codes = await recipeOf(model);
      await remember(codes.fingerprint, model.modelPaths);
      await tree.create();
      const frameRate = traits.sampleRate / traits.hop;
      const writer = await openWriter({ codes, phonemes }, frameRate);
      opened = { writer, frameRate };
      return new Preparation({ tree, phonemizer, lowercase, writer, traits, observer }, request.lenCap);
    },
  };
  const outcome = await runJob(job, observer);
  if (!opened) throw new SpeechError("INTERNAL", "The job ended without having opened its output.");
  return { outcome, ...opened };
}

async function claim({ request, observer, tree }: Run, madeWith: MadeWith): Promise<void> {
  await requireAlike(tree, madeWith, observer.warn, await othersAtWork(tree, request.shard));
  await recordMadeWith(tree, madeWith);
}

function isPartial({ corpus }: Run): boolean {
  return corpus.limit !== undefined || corpus.split !== undefined;
}

function report({ request, observer }: Run, { findings }: Ledger, frameRate: number): string[] {
  for (const warning of warnings(findings, request)) observer.warn(warning);
  return statistics(findings, frameRate, request);
}

async function chooseCorpus({ dataset, corpus, configIsGuess }: VoicecraftJob): Promise<JobCorpusOptions> {
  if (!dataset.startsWith("hf://") && !existsSync(dataset)) {
    const cure = "Check the path. A dataset on the Hub is written hf://datasets/OWNER/NAME.";
    throw new SpeechError("NO_INPUT", `--dataset ${dataset} does not exist. ${cure}`);
  }
  try {
    return await withTranscripts(dataset, corpus);
  } catch (error) {
    if (!(configIsGuess && error instanceof SpeechError && error.code === "NO_INPUT")) throw error;
    return withTranscripts(dataset, { ...corpus, config: undefined });
  }
}

/** Checks for a transcript. Otherwise a corpus with none would be fully encoded, only to give empty manifests. */
async function withTranscripts(dataset: string, corpus: JobCorpusOptions): Promise<JobCorpusOptions> {
  let failure: SpeechError | undefined;
  for await (const { text, error } of listCorpus(dataset, corpus)) {
    if (text) return corpus;
    failure ??= error;
  }
  const cure = failure?.message ?? "Give Parquet files with a text column, or LibriSpeech with its .trans.txt files.";
  throw new SpeechError("NO_INPUT", `There are no transcripts in ${dataset}. ${cure}`);
}

function checkRates(stated: Rates, { sampleRate, hop, codebooks }: ModelTraits, observer: JobObserver): void {
  const frameRate = sampleRate / hop;
  const actual: Required<Rates> = { model_sr: sampleRate, downsample_rate: hop, model_code_sr: frameRate };
  for (const flag of Object.keys(actual) as (keyof Rates)[]) {
    if ((stated[flag] ?? actual[flag]) === actual[flag]) continue;
    const problem = `--${flag} is ${stated[flag]}, but the model's is ${actual[flag]}.`;
    throw usageError(`${problem} Correct it, or leave it out to take the model's.`);
  }
  if (sampleRate === 16_000 && frameRate === 50 && codebooks === 4) return;
  observer.warn(
    `This model gives ${codebooks} codebooks at ${frameRate} frames a second, from ${sampleRate} Hz. ` +
      `Tell the trainer so. The folder is named ${CODES} all the same.`,
  );
}
