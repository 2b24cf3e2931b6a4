import { outputFailure } from "./failure.js";
import { jsonLine } from "./jsonl.js";
import type { Layout, Sink } from "./sink.js";

/** A failed write is reported to its callback and then as an event, which would end the process if none listened. */
function ignore(): void {}

/** Each write waits until its line is taken, so a slow reader slows the job instead of filling the memory. */
export function openStdoutSink(layout: Layout): Sink {
  process.stdout.off("error", ignore).on("error", ignore);
  return {
    async write(row) {
      if (!row.data) return;
      try {
        await new Promise<void>((resolve, reject) => {
          process.stdout.write(jsonLine(row, layout), (error) => (error ? reject(error) : resolve()));
        });
      } catch (error) {
        throw outputFailure("to standard output", error);
      }
    },
    destinations: () => [],
    commit: async () => [],
    discard: async () => {},
  };
}
