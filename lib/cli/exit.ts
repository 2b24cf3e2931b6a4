import { constants } from "node:os";
import type { JobOutcome, Tally } from "../jobs/job.js";
import type { JobDisplay } from "./job-display.js";

export const EXIT = { done: 0, failed: 1, usage: 2, someSetAside: 3 } as const;

/** Schedulers warn of a time limit with SIGUSR1 or SIGUSR2. If unhandled, SIGUSR1 would start Node's debugger. */
const SIGNALS = ["SIGHUP", "SIGINT", "SIGTERM", "SIGUSR1", "SIGUSR2"] as const;
/** Signals within this time of the first are ignored, since npm or srun may forward one that we already got. */
const ECHO_MS = 1000;

/**
 * Makes these signals wait for `save`, and then run the exit handlers, which remove unfinished files. A later signal
 * ends the process at once.
 */
export function exitCleanlyOnSignals(save?: () => Promise<void>): void {
  let leaving = false;
  const leave = async (signal: (typeof SIGNALS)[number]) => {
    if (leaving) return;
    leaving = true;
    setTimeout(() => {
      for (const each of SIGNALS) process.off(each, leave);
    }, ECHO_MS);
    await Promise.allSettled([save?.()]);
    process.exit(128 + constants.signals[signal]);
  };
  for (const signal of SIGNALS) process.on(signal, leave);
}

/** Runs a job as the whole of a command: its summary is shown, and it decides the exit status. */
export async function watchJob(display: JobDisplay, run: () => Promise<JobOutcome>): Promise<Tally> {
  const { tally, files } = await untilSignal(display, run);
  display.summarize(tally, files);
  process.exitCode = tally.setAside > 0 ? EXIT.someSetAside : EXIT.done;
  return tally;
}

/** Runs `run`. If a signal arrives meanwhile, the finished work is saved and the process exits. */
export function untilSignal<Outcome>(display: JobDisplay, run: () => Promise<Outcome>): Promise<Outcome> {
  exitCleanlyOnSignals(() => display.interrupt());
  return run().finally(async () => {
    display.stop();
    // After a signal, never settle: its handler sets the exit status, even if the job fails on its closed sink.
    if (display.signal.aborted) await new Promise(() => {});
  });
}
