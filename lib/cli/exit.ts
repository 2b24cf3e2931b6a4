import { constants } from "node:os";

export const EXIT = { done: 0, failed: 1, usage: 2, someSetAside: 3 } as const;

/** Makes these signals run the exit handlers, which remove unfinished files. A second signal ends the process at once. */
export function exitCleanlyOnSignals(): void {
  for (const signal of ["SIGHUP", "SIGINT", "SIGTERM"] as const) {
    process.once(signal, () => process.exit(128 + constants.signals[signal]));
  }
}
