import { SpeechError } from "../errors.js";
import { checkFileOutput, openSink } from "../output/index.js";
import { readStore } from "./description.js";
import { readRows } from "./read.js";
import { type Survey, surveyStore } from "./survey.js";

export interface ExportOptions {
  /** Default: stdout. */
  out?: string;
  partial?: boolean;
  warn: (message: string) => void;
}

/** Writes a store as any file that `--out` names, through the same formats. */
export async function exportStore(path: string, options: ExportOptions): Promise<{ survey: Survey; files: string[] }> {
  const { out, partial, warn } = options;
  const store = await readStore(path);
  checkFileOutput(out, store.layout.kind, undefined);
  const survey = await surveyStore(store);
  if (!partial) requireFinished(survey, "--partial");
  const sink = await openSink(out, { layout: store.layout, recipe: async () => store.recipe, warn });
  try {
    for await (const row of readRows(survey)) await sink.write(row);
    return { survey, files: await sink.commit() };
  } catch (error) {
    await sink.discard();
    throw error;
  }
}

/** @param wayOut - How the caller takes what there is. */
export function requireFinished({ store, finished, shards, done, missing }: Survey, wayOut: string): void {
  if (finished) return;
  const open = shards.filter(({ state }) => state !== "finished").map(({ shard, state }) => `${shard} (${state})`);
  const named = `${open.slice(0, 8).join(", ")}${open.length > 8 ? ` and ${open.length - 8} more` : ""}`;
  const sentences = [
    `${store.path} is unfinished: ${done} done, ${missing ?? "an unknown number"} missing.`,
    shards.length > 1 && `Of its ${shards.length} shards, these are left: ${named}.`,
    `Run the job again to finish it, or take what is done with ${wayOut}.`,
  ];
  throw new SpeechError("STORE_UNFINISHED", sentences.filter(Boolean).join(" "));
}
