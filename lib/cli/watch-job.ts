import type { JobOutcome, Tally } from "../jobs/job.js";
import { EXIT, exitCleanlyOnSignals } from "./exit.js";
import type { JobDisplay } from "./job-display.js";

/** Runs a job as the whole of a command: its summary is shown, and it decides the exit status. */
export async function watchJob(display: JobDisplay, run: () => Promise<JobOutcome>): Promise<Tally> {
  const { tally, files } = await untilSignal(display, run);
  display.summarize(tally, files);
  process.exitCode = tally.setAside > 0 ? EXIT.someSetAside : EXIT.done;
  return tally;
}

/** Lets a signal save the work and end the process. */
export function untilSignal<Outcome>(display: JobDisplay, run: () => Promise<Outcome>): Promise<Outcome> {
  exitCleanlyOnSignals(() => display.interrupt());
  return run().finally(async () => {
    display.stop();
    // The signal decides how the process ends, whatever becomes of a job whose sink has been closed under it.
    if (display.signal.aborted) await new Promise(() => {});
  });
}
