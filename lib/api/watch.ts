// Tells a program of a job what the command line shows of it.

import { type JobOptions, type KmeansProgress, reworded } from "../core/index.js";
import { finishedOf, newTally, type Tally } from "../jobs/job.js";
import type { TrainingObserver } from "../tasks/train/training-data.js";
import { OPTION_NAMES, rethrowForApi, warnInApiTerms } from "./option-names.js";

const PROGRESS_INTERVAL_MS = 100;

export async function watched<Summary>(
  { signal, onProgress, onSetAside, quiet }: JobOptions<KmeansProgress>,
  run: (observer: TrainingObserver) => Promise<Summary>,
): Promise<Summary> {
  // A callback that throws stops the job as an abort does, so that its finished work is kept.
  const thrown = new AbortController();
  const guarded = (callback: () => unknown) => {
    try {
      if (!thrown.signal.aborted) Promise.resolve(callback()).catch((error) => thrown.abort(error));
    } catch (error) {
      thrown.abort(error);
    }
  };
  let tally: Readonly<Tally> = newTally(() => undefined);
  let fit: Pick<KmeansProgress, "pass" | "inertia"> | undefined;
  let timer: NodeJS.Timeout | undefined;
  const report = () => {
    const { done, alreadyDone, dropped, setAside, total, audioSeconds } = tally;
    guarded(() => onProgress?.({ done, alreadyDone, dropped, setAside, total, audioSeconds, ...fit }));
  };
  const startReports = () => {
    timer ??= setInterval(report, PROGRESS_INTERVAL_MS).unref();
    report();
  };
  const observer: TrainingObserver = {
    signal: AbortSignal.any([thrown.signal, ...(signal ? [signal] : [])]),
    warn: (message) => (quiet ? undefined : warnInApiTerms(message)),
    setAside(id, error) {
      if (onSetAside) guarded(() => onSetAside(id, reworded(error, OPTION_NAMES)));
      else warnInApiTerms(`Set aside ${id}: ${error.message}`);
    },
    started(_device, _threads, live) {
      tally = live;
      startReports();
    },
    passed(pass, inertia) {
      const isFirst = fit === undefined;
      fit = { pass, inertia };
      if (isFirst) startReports();
    },
    inform() {},
    stop() {},
    summarize() {},
  };
  try {
    const summary = await run(observer);
    tally = { ...tally, total: finishedOf(tally) };
    report();
    thrown.signal.throwIfAborted();
    return summary;
  } catch (error) {
    thrown.signal.throwIfAborted();
    return rethrowForApi(error);
  } finally {
    clearInterval(timer);
  }
}
