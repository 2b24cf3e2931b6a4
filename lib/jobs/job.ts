import { existsSync } from "node:fs";
import {
  onAbort,
  type Progress,
  SpeechError,
  type TokenizerOptions,
  throwIfAborted,
  type Utterance,
} from "../core/index.js";
import { type JobCorpusOptions, silenceWarning } from "../corpus/index.js";
import type { ModelTraits, Task } from "../engine/binding.js";
import type { Sink, Ticket } from "../formats/sink.js";
import type { DownloadProgress } from "../net/download.js";
import type { ResolveOptions } from "../recipes/plan.js";
import type { ResolvedModel } from "../recipes/resolve.js";
import type { Layout } from "../tokens/layout.js";
import { openEngine } from "./open-engine.js";
import { type Item, processAll } from "./pipeline.js";

/** fairseq's allowance for a manifest's sample count: 10 ms at 16 kHz. */
const SAMPLE_COUNT_SLACK = 160;

const NONE_OPENED = {
  code: "NO_INPUT",
  cause: "None of the inputs exists or could be opened",
  cure: "Check their paths and the messages above",
} as const;
const NONE_RAN = {
  code: "MODEL_INVALID",
  cause: "The model ran on none of the inputs",
  cure: "See the messages above",
} as const;
type WhyEmpty = typeof NONE_OPENED | typeof NONE_RAN;

export type ListingListener = Pick<
  JobCorpusOptions,
  "onSkipped" | "onWarning" | "onLeftOut" | "onSilent" | "onScanned" | "signal"
>;

/** A listing, a model and a sink. Each command that writes results is one of these. */
export interface Job<Kind extends Task = Task> {
  task: Kind;
  /** Lists afresh at each call. Only the call that does the work has a listener. */
  list(listener?: ListingListener): AsyncIterable<Item<Kind>>;
  /** The length of the listing. Without it, a second listing counts beside the work. */
  total?: number;
  /** Whether a whole corpus is written to files. If none of its inputs can be opened, no file is then written. */
  wholeCorpus?: boolean;
  /** Counts more cheaply than a second listing would. It gives undefined if only the work itself can tell. */
  count?(stop: AbortSignal): Promise<number | undefined>;
  run: Pick<TokenizerOptions, "device" | "threads">;
  model(how: Pick<ResolveOptions, "onProgress" | "inform" | "signal">): Promise<ResolvedModel>;
  sink(layout: Layout, model: ResolvedModel, traits: ModelTraits): Promise<Sink>;
}

export interface Tally extends Progress {
  /** Files in folders that are not audio by their name. */
  skipped: number;
  /** Recordings that gave no segment. */
  silent?: number;
  /** Seconds of audio that have been searched for their cuts. */
  scannedSeconds?: number;
  /** The corpus's own fields that the results lack. */
  leftOut?: string[];
  /** Seconds of audio encoded so far, unfinished utterances included. Undefined where the input is not audio. */
  readonly audioSeconds: number | undefined;
}

export interface JobObserver {
  /** Stops the job, which then saves what it can and fails with `ABORTED`. */
  signal?: AbortSignal;
  download?: DownloadProgress;
  inform?(message: string): void;
  warn(message: string): void;
  /** The tally is live: it changes as the job goes on. */
  started(device: string, threads: number | undefined, tally: Readonly<Tally>): void;
  setAside(id: string, error: SpeechError): void;
  /**
   * Is called at the moment of an abort, for a process that must end before the job has wound down.
   * @param kept - Resolves once the finished work is safe, and tells whether there is any.
   */
  saving?(kept: Promise<boolean>): void;
}

export interface JobOutcome {
  tally: Tally;
  files: string[];
}

/** Takes a listing through the pipeline into its sink. If it throws, no earlier result has been touched. */
export async function runJob<Kind extends Task>(job: Job<Kind>, observer: JobObserver): Promise<JobOutcome> {
  const { signal } = observer;
  throwIfAborted(signal);
  // A mistake in the inputs shows with the first utterance, and should not wait for the model.
  for await (const _ of job.list()) break;

  const { engine, model, threads } = await openEngine({ ...job.run, signal }, async () => {
    const inform = (message: string) => observer.inform?.(message);
    const model = await job.model({ onProgress: observer.download, inform, signal });
    for (const warning of model.warnings) observer.warn(warning);
    return model;
  });
  for (const warning of engine.warnings) observer.warn(warning);
  const tally = newTally(
    () => (job.task === "quantize" || job.task === "decode" ? undefined : engine.secondsDone),
    job.total,
  );
  let missing = 0;
  let failedInModel = 0;
  let sink: Sink | undefined;
  let stopping: Promise<boolean> | undefined;
  // A sink that can't keep finished work for the next run drops it.
  const stop = (opened: Sink) => (stopping ??= opened.suspend?.() ?? opened.discard().then(() => false));
  const stopListening = onAbort(signal, () => {
    const kept = sink && stop(sink);
    if (kept) observer.saving?.(kept);
  });
  try {
    sink = await job.sink(layoutOf(job.task, engine.traits), model, engine.traits);
    observer.started(engine.traits.device, threads, tally);

    const stops = AbortSignal.any([engine.closing, ...(signal ? [signal] : [])]);
    const listing = admitted(job, sink, tally, { ...listenerFor(tally, observer), signal: stops });
    for await (const { utterance, result, error } of processAll(engine, job.task, listing, signal)) {
      const { ticket, ...labels } = utterance;
      const { data, runLengths, samples } = result ?? {};
      const duration = samples && samples / engine.traits.sampleRate;
      const fate = await ticket.write({ ...labels, data, runLengths, samples, duration, error });
      tally[fate ?? (error ? "setAside" : result ? "done" : "dropped")]++;
      if (error?.code === "AUDIO_NOT_FOUND" || utterance.error) missing++;
      if (error?.code === "MODEL_INVALID") failedInModel++;
      if (error) observer.setAside(utterance.id, error);
      if (result) checkSampleCount(utterance, result.samples, observer);
    }
    if (missing > 0 && missing === finishedOf(tally)) await refuseEmptyResult(sink, NONE_OPENED, job.wholeCorpus);
    if (failedInModel > 0 && tally.setAside === finishedOf(tally))
      await refuseEmptyResult(sink, NONE_RAN, job.wholeCorpus);
    return { tally, files: await sink.commit() };
  } catch (error) {
    // A run that a full device or a wrong flag kept from doing anything should not make a finished store unfinished.
    const isMistake = error instanceof SpeechError && error.code === "INVALID_ARGUMENT" && tally.alreadyDone === 0;
    const inVain = (isMistake || (error instanceof SpeechError && error.code === "OUT_OF_MEMORY")) && tally.done === 0;
    if (sink) await (inVain ? sink.discard() : stop(sink));
    throw error;
  } finally {
    stopListening();
    await engine.close();
  }
}

export function newTally(audioSeconds: () => number | undefined, total?: number): Tally {
  return {
    ...{ done: 0, alreadyDone: 0, dropped: 0, setAside: 0, skipped: 0, total },
    get audioSeconds() {
      return audioSeconds();
    },
  };
}

/** Takes what a listing has to say to the tally and to the user. */
export function listenerFor(tally: Tally, observer: JobObserver): ListingListener {
  return {
    onSkipped: () => tally.skipped++,
    onWarning: (message) => observer.warn(message),
    onLeftOut(name) {
      tally.leftOut = [...(tally.leftOut ?? []), name];
    },
    onSilent(id, place) {
      tally.silent = (tally.silent ?? 0) + 1;
      observer.warn(silenceWarning(id, place));
    },
    onScanned(seconds) {
      tally.scannedSeconds = (tally.scannedSeconds ?? 0) + seconds;
    },
  };
}

/** How many utterances the job has dealt with, whatever their fate. */
export function finishedOf({ done, alreadyDone, dropped, setAside }: Readonly<Tally>): number {
  return done + alreadyDone + dropped + setAside;
}

/** The utterances that the sink does not have yet, each with its ticket. */
async function* admitted<Kind extends Task>(
  job: Job<Kind>,
  sink: Sink,
  tally: Tally,
  listener: ListingListener & { signal: AbortSignal },
): AsyncGenerator<Item<Kind> & { ticket: Ticket }> {
  let counting = job.total !== undefined;
  for await (const utterance of job.list(listener)) {
    const ticket = await sink.admit(utterance);
    if (ticket === "done") {
      tally.alreadyDone++;
      continue;
    }
    // The count starts only now, since it would just slow down a job that has nothing left to do.
    if (!counting) void countInto(tally, job, sink, listener.signal);
    counting = true;
    yield { ...utterance, ...ticket.instead, ticket };
  }
}

/** Warns if a manifest's sample count is wrong. The warning starts as fairseq's does, for those who search logs. */
function checkSampleCount(utterance: Omit<Utterance, "source">, samples: number, observer: JobObserver): void {
  const { expectedSamples = samples, manifest, id } = utterance;
  if (Math.abs(expectedSamples - samples) <= SAMPLE_COUNT_SLACK) return;
  const path = manifest ? `${manifest.root}/${manifest.path}` : id;
  const meaning =
    "The manifest's sample count is not that of the audio at the model's rate. All of the audio was used.";
  observer.warn(`ref ${expectedSamples} != read ${samples} (${path}). ${meaning}`);
}

/** Refuses a run that made nothing, as after a typo, so that it can't replace an earlier result. */
async function refuseEmptyResult(sink: Sink, { code, cause, cure }: WhyEmpty, wholeCorpus = false): Promise<void> {
  const earlier = sink.destinations().find((path) => existsSync(path));
  if (earlier === undefined && !wholeCorpus) return;
  await sink.discard();
  const outcome = earlier === undefined ? "nothing was written" : `${earlier} was left as it is`;
  throw new SpeechError(code, `${cause}, so ${outcome}. ${cure}.`);
}

function layoutOf(task: Task, { width, codebooks, codebookSize, strides, runLengths }: ModelTraits): Layout {
  return task === "features"
    ? { kind: "features", width }
    : { kind: "tokens", codebooks, codebookSize, strides, runLengths };
}

async function countInto(tally: Tally, job: Job, sink: Sink, stop: AbortSignal): Promise<void> {
  let total = 0;
  try {
    if (job.count) {
      const counted = await job.count(stop);
      if (counted === undefined) return;
      total = counted;
    } else
      for await (const _ of job.list()) {
        if (stop.aborted) return;
        total++;
      }
    tally.total = total;
    sink.counted?.(total);
  } catch {
    // The job's own listing meets the same error, and reports it.
  }
}
