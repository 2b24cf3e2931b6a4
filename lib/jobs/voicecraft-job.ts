import { existsSync } from "node:fs";
import { type CorpusOptions, countCorpus, openCorpus } from "../corpus/index.js";
import type { ModelTraits } from "../engine/binding.js";
import { SpeechError } from "../errors.js";
import type { TokenizerOptions } from "../options.js";
import { recipeOf } from "../recipes/recipe.js";
import { resolveModel } from "../recipes/resolve.js";
import { Phonemizer } from "../text/phonemizer.js";
import { lockTree, recordMaking } from "../voicecraft/claim.js";
import { Preparation } from "../voicecraft/preparation.js";
import { statistics, type Wishes, warnings } from "../voicecraft/report.js";
import { CODES, Tree } from "../voicecraft/tree.js";
import { Vocabulary } from "../voicecraft/vocabulary.js";
import { type Job, type JobObserver, type JobOutcome, runJob } from "./job.js";

/** What the user says of the model, under the script's names. */
export interface Rates {
  model_sr?: number;
  downsample_rate?: number;
  model_code_sr?: number;
}

export interface VoicecraftJob extends Wishes {
  dataset: string;
  corpus: CorpusOptions;
  /** Whether `corpus.config` is only a default, which this dataset need not have. */
  configIsGuess: boolean;
  root: string;
  tokenizer: TokenizerOptions;
  rates: Rates;
  language: string;
  workers: number;
}

/** If it throws, the manifests and the vocabulary are as they were, and the next run keeps what this one finished. */
export async function runVoicecraftJob(
  request: VoicecraftJob,
  observer: JobObserver,
): Promise<JobOutcome & { statistics: string[] }> {
  const { dataset, tokenizer, language } = request;
  const vocabulary = request.vocab === undefined ? new Vocabulary() : await Vocabulary.read(request.vocab);
  const phonemizer = new Phonemizer({ language }, request.workers);
  const phonemes = { language: language.toLowerCase(), espeak: await phonemizer.start() };
  const corpus = await chooseCorpus(request);
  const tree = new Tree(request.root);

  let opened: { preparation: Preparation; frameRate: number } | undefined;
  let unlock: (() => Promise<void>) | undefined;
  const job: Job<"tokenize"> = {
    task: "tokenize",
    list(onSkipped) {
      const utterances = openCorpus(dataset, { ...corpus, onSkipped, onDownload: observer.download });
      return onSkipped && opened ? opened.preparation.admit(utterances) : utterances;
    },
    count: (stop) => countCorpus([dataset], corpus, stop),
    run: tokenizer,
    model: (onProgress) => resolveModel(tokenizer, { onProgress }),
    async sink(_, model, traits) {
      checkRates(request.rates, traits, observer);
      const codes = await recipeOf(model);
      await tree.create();
      unlock = await lockTree(tree, observer.warn);
      await recordMaking(tree, { codes, phonemes }, observer.warn);
      const preparation = new Preparation({ tree, phonemizer, vocabulary, traits, observer }, request);
      opened = { preparation, frameRate: traits.sampleRate / traits.hop };
      return preparation;
    },
  };
  const outcome = await runJob(job, observer).finally(() => unlock?.());
  if (!opened) throw new SpeechError("INTERNAL", "The job ended without having opened its output.");

  const { findings, setAsideForText } = opened.preparation;
  outcome.tally.done -= setAsideForText;
  outcome.tally.setAside += setAsideForText;
  for (const warning of warnings(findings, request)) observer.warn(warning);
  return { ...outcome, statistics: statistics(findings, opened.frameRate, request) };
}

async function chooseCorpus({ dataset, corpus, configIsGuess }: VoicecraftJob): Promise<CorpusOptions> {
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

/** Without this look, a corpus of audio alone would be encoded to its end for three empty manifests. */
async function withTranscripts(dataset: string, corpus: CorpusOptions): Promise<CorpusOptions> {
  let failure: SpeechError | undefined;
  for await (const { text, error } of openCorpus(dataset, corpus)) {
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
    throw new SpeechError("INVALID_ARGUMENT", `${problem} Correct it, or leave it out to take the model's.`);
  }
  if (sampleRate === 16_000 && frameRate === 50 && codebooks === 4) return;
  observer.warn(
    `This model gives ${codebooks} codebooks at ${frameRate} frames a second, from ${sampleRate} Hz. ` +
      `Tell the trainer so. The folder is named ${CODES} all the same.`,
  );
}
