import { outputFailure } from "../io/write-failure.js";
import { jsonLine } from "./jsonl.js";
import type { Layout, Sink } from "./sink.js";

/** A failed write is reported to its callback and then as an event, which would end the process if none listened. */
function ignore(): void {}

/** Waits until the text is taken, so a slow reader slows the job instead of filling the memory. */
export async function writeToStdout(text: string): Promise<void> {
  process.stdout.off("error", ignore).on("error", ignore);
  try {
    await new Promise<void>((resolve, reject) => {
      process.stdout.write(text, (error) => (error ? reject(error) : resolve()));
    });
  } catch (error) {
    throw outputFailure("to standard output", error);
  }
}

export function openStdoutSink(layout: Layout): Sink {
  return {
    async write(row) {
      if (row.data) await writeToStdout(jsonLine(row, layout));
    },
    destinations: () => [],
    commit: async () => [],
    discard: async () => {},
  };
}
