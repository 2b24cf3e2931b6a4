import { outputFailure } from "../io/write-failure.js";
import type { Layout } from "../tokens/layout.js";
import type { RowWriter } from "./format.js";
import { jsonLine } from "./jsonl.js";
import { type Packing, sequenceLines } from "./sequences.js";
import type { RowSink } from "./sink.js";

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

export function openStdoutSink(layout: Layout, sequences?: Packing): RowSink {
  const { write, finish }: RowWriter = sequences
    ? sequenceLines(writeToStdout, sequences)
    : { write: async (row) => (row.data ? writeToStdout(jsonLine(row, layout)) : undefined) };
  const commit = async () => (await finish?.(undefined)) ?? [];
  return { write, admit: () => ({ write }), destinations: () => [], commit, discard: async () => {} };
}
