import { statSync } from "node:fs";
import { extname } from "node:path";
import { SpeechError } from "../errors.js";
import { FileSink, type SinkOptions } from "./file-sink.js";
import type { Format } from "./format.js";
import { FORMATS } from "./formats.js";
import { hubertLabels } from "./hubert-labels.js";
import { km } from "./km.js";
import { fillName, SHARD, SPLIT } from "./names.js";
import type { Layout, Sink } from "./sink.js";
import { openStdoutSink } from "./stdout-sink.js";

export type { SinkOptions } from "./file-sink.js";

/**
 * Checks the use of --out, before a model is loaded.
 * @throws {@link SpeechError} `INVALID_ARGUMENT`
 */
export function checkOutput(
  out: string | undefined,
  kind: Layout["kind"],
  shard: number | undefined,
  fairseq = false,
): void {
  const format = out === undefined ? undefined : chooseFormat(out, kind, shard);
  if (fairseq && format !== km) {
    throw new SpeechError("INVALID_ARGUMENT", `--fairseq adds files to a .km. Give --out 'labels/${SPLIT}.km'.`);
  }
  if (!format && kind === "features") {
    throw new SpeechError("INVALID_ARGUMENT", `Features are too large to print. Give --out ${choices(kind)}.`);
  }
}

/**
 * Opens --out, or stdout if there is none. Missing folders are made.
 * @throws {@link SpeechError} `INVALID_ARGUMENT`, or `OUTPUT_FAILED` if the destination can't be written.
 */
export async function openSink(out: string | undefined, options: SinkOptions): Promise<Sink> {
  const { layout, shard, training, warn } = options;
  if (out === undefined) {
    checkOutput(out, layout.kind, shard);
    return openStdoutSink(layout);
  }
  const format = chooseFormat(out, layout.kind, shard);
  return FileSink.open(out, training ? hubertLabels(training, warn) : format, options);
}

function chooseFormat(out: string, kind: Layout["kind"], shard: number | undefined): Format {
  const refuse = (reason: string) => new SpeechError("INVALID_ARGUMENT", `--out ${out}: ${reason}`);
  const cure = `Name a ${choices(kind)}.`;
  const extension = extname(out).toLowerCase();
  const format = FORMATS.get(extension);
  if (out.endsWith("/") || isFolder(fillName(out, SPLIT, shard))) {
    throw refuse(`This is a folder, not a file. ${cure}`);
  }
  if (extension === ".parquet") throw refuse(`Parquet output is not available yet. ${cure}`);
  if (!format) throw refuse(`This names no file format. ${cure}`);
  if (!format.holds.includes(kind)) throw refuse(`A ${extension} file can't hold ${kind}. ${cure}`);
  if (shard !== undefined && !out.includes(SHARD)) {
    throw refuse(`Every shard would write this same file. Put ${SHARD} in the name, as in part-${SHARD}${extension}.`);
  }
  if (shard === undefined && out.includes(SHARD)) {
    throw refuse(`There is no shard to fill in. Give --shard I/N, or take ${SHARD} out of the name.`);
  }
  return format;
}

function choices(kind: Layout["kind"]): string {
  const names = [...FORMATS].filter(([, format]) => format.holds.includes(kind)).map(([name]) => `FILE${name}`);
  return `${names.slice(0, -1).join(", ")} or ${names.at(-1)}`;
}

function isFolder(path: string): boolean {
  try {
    return statSync(path).isDirectory();
  } catch {
    // Opening the sink reports whatever is wrong with the path.
    return false;
  }
}
