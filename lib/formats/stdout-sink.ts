import { outputFailure } from "../io/write-failure.js";
import type { Layout } from "../tokens/layout.js";
import { jsonLine } from "./jsonl.js";
import type { Row, RowSink } from "./sink.js";

/** A failed write goes to its callback and is also emitted as an event, which ends the process if nothing listens. */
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

export function openStdoutSink(layout: Layout): RowSink {
  const write = async (row: Row) => (row.data ? writeToStdout(jsonLine(row, layout)) : undefined);
  return { write, admit: () => ({ write }), destinations: () => [], commit: async () => [], discard: async () => {} };
}
