import { existsSync } from "node:fs";
import { type CorpusOptions, openCorpus, parseShard } from "../corpus/index.js";
import type { Utterance } from "../corpus/utterance.js";
import type { DownloadProgress } from "../download/download.js";
import type { Engine } from "../engine/engine.js";
import { SpeechError } from "../errors.js";
import type { TokenizerOptions } from "../options.js";
import { checkOutput, openSink } from "../output/index.js";
import type { Layout, Sink } from "../output/sink.js";
import { recipeOf } from "../recipes/recipe.js";
import { type ResolvedModel, resolveModel } from "../recipes/resolve.js";
import { remember } from "../recipes/whereabouts.js";
import { openEngine } from "./open-engine.js";
import { type AudioTask, processAll } from "./pipeline.js";

export interface CorpusJob {
  task: AudioTask;
  inputs: string[];
  corpus: CorpusOptions;
  tokenizer: TokenizerOptions;
  out?: string;
}

export interface Tally {
  done: number;
  setAside: number;
  /** Files in folders that are not audio by their name. */
  skipped: number;
  /** Encoded so far, unfinished utterances included. */
  readonly audioSeconds: number;
  /** Known once the listing, which runs beside the work, has ended. */
  total?: number;
}

export interface JobObserver {
  download?: DownloadProgress;
  warn(message: string): void;
  /** The tally is live: it changes as the job goes on. */
  started(device: string, threads: number, tally: Readonly<Tally>): void;
  setAside(utterance: Utterance, error: SpeechError): void;
}

/** Takes a corpus through the pipeline into its output. If it throws, no output has been touched. */
export async function runCorpusJob(job: CorpusJob, observer: JobObserver): Promise<{ tally: Tally; files: string[] }> {
  const shard = job.corpus.shard === undefined ? undefined : parseShard(job.corpus.shard).index;
  checkOutput(job.out, job.task === "features" ? "features" : "tokens", shard);
  const listing = openCorpus(job.inputs, job.corpus);
  // A mistake in the inputs shows with the first utterance, and should not wait for the model.
  for await (const _ of listing) break;

  const { engine, model, threads } = await openEngine(job.tokenizer, () => describeModel(job, observer));
  const tally: Tally = {
    done: 0,
    setAside: 0,
    skipped: 0,
    get audioSeconds() {
      return engine.secondsDone;
    },
  };
  let missing = 0;
  let sink: Sink | undefined;
  try {
    // Hashed now, not at the end: the checkpoint may be gone or retrained by then.
    const recipe = job.out === undefined ? undefined : await recipeOf(model);
    const layout = layoutOf(job.task, engine);
    sink = await openSink(job.out, { layout, shard, recipe: async () => ({ ...recipe }), warn: observer.warn });
    observer.started(engine.traits.device, threads, tally);
    void countInto(tally, listing, engine.closing);

    const corpus = openCorpus(job.inputs, { ...job.corpus, onSkipped: () => tally.skipped++ });
    for await (const { utterance, result, error } of processAll(engine, job.task, corpus)) {
      await sink.write({ id: utterance.id, split: utterance.split, data: result?.data });
      if (error) {
        tally.setAside++;
        if (error.code === "AUDIO_NOT_FOUND") missing++;
        observer.setAside(utterance, error);
      } else {
        tally.done++;
      }
    }
    if (missing > 0 && missing === tally.done + tally.setAside) refuseToReplace(sink);
    const files = await sink.commit();
    if (recipe && !model.preset) await remember(recipe.fingerprint, model.whereabouts);
    return { tally, files };
  } catch (error) {
    await sink?.discard();
    throw error;
  } finally {
    await engine.close();
  }
}

async function describeModel({ task, tokenizer }: CorpusJob, observer: JobObserver): Promise<ResolvedModel> {
  const needQuantizer = () =>
    new SpeechError("INVALID_ARGUMENT", "Tokens need --quantizer beside the encoder. Without one, use `features`.");
  if (task === "tokenize" && tokenizer.encoder && !tokenizer.quantizer && !tokenizer.model) throw needQuantizer();
  const only = task === "features" ? "encoder" : undefined;
  const model = await resolveModel(tokenizer, { only, onProgress: observer.download });
  if (task === "tokenize" && !model.quantizer) throw needQuantizer();
  for (const warning of model.warnings) observer.warn(warning);
  return model;
}

/** When no input exists, a path was mistyped or a disk is not mounted. That must not cost an earlier result. */
function refuseToReplace(sink: Sink): void {
  const earlier = sink.destinations().find((path) => existsSync(path));
  if (earlier === undefined) return;
  throw new SpeechError("NO_INPUT", `None of the inputs exists, so ${earlier} was left as it is. Check their paths.`);
}

function layoutOf(task: AudioTask, { traits }: Engine): Layout {
  return task === "features"
    ? { kind: "features", width: traits.width }
    : { kind: "tokens", codebooks: traits.codebooks };
}

async function countInto(tally: Tally, listing: AsyncIterable<Utterance>, stop: AbortSignal): Promise<void> {
  let total = 0;
  try {
    for await (const _ of listing) {
      if (stop.aborted) return;
      total++;
    }
    tally.total = total;
  } catch {
    // The job's own listing meets the same error, and reports it.
  }
}
