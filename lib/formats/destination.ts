import { existsSync, statSync } from "node:fs";
import { dirname, extname } from "node:path";
import { SpeechError, usageError } from "../core/index.js";
import type { Layout } from "../tokens/layout.js";
import { FileSink, type SinkOptions } from "./file-sink.js";
import type { Format } from "./format.js";
import { hubertLabels } from "./hubert-labels.js";
import { km } from "./km.js";
import { fillName, PART, SHARD, SPLIT } from "./names.js";
import { sequenceWriter } from "./sequences.js";
import type { RowSink } from "./sink.js";
import { openStdoutSink } from "./stdout-sink.js";
import { FORMATS, formatOf } from "./table.js";

export type { SinkOptions } from "./file-sink.js";

/** Extensions of formats that we don't write, and of our sidecars. An --out with one is not meant as a store. */
const OTHER_FILES =
  /^\.(arrow|csv|flac|gz|h5|hdf5|ids|idx|json|len|mp3|ndjson|pickle|pkl|pq|pt|pth|safetensors|tsv|wav|ya?ml|zip|zst)$/;

/** These were no formats in release 0.1.0, so a store may have such a name, or one that is close to it. */
const LATER_FORMATS = /\.(txt|tar)\/*$/i;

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
  if (out !== undefined && namesStore(out) && !fairseq) checkStoreName(out, kind);
  else checkFileOutput(out, kind, shard, fairseq);
}

/** As `checkOutput`, where a store will not do. */
export function checkFileOutput(
  out: string | undefined,
  kind: Layout["kind"],
  shard: number | undefined,
  fairseq = false,
): void {
  if (fairseq && formatOf(out ?? "") !== km) {
    throw usageError(`--fairseq adds files to a .km. Give --out 'labels/${SPLIT}.km'.`);
  }
  if (out !== undefined) chooseFormat(out, kind, shard);
  else if (kind === "features") {
    throw usageError(`Features are too large to print. Give --out ${choices(kind)}.`);
  }
}

export function namesStore(out: string): boolean {
  if (LATER_FORMATS.test(out) && (out.endsWith("/") || isFolder(out))) return true;
  return !formatOf(out);
}

/**
 * Opens --out, or stdout if there is none. Missing folders are made.
 * @throws {@link SpeechError} `INVALID_ARGUMENT`, or `OUTPUT_FAILED` if the destination can't be written.
 */
export async function openSink(out: string | undefined, options: SinkOptions): Promise<RowSink> {
  if (out !== undefined) return openFiles(out, options);
  checkFileOutput(out, options.layout.kind, options.shard);
  return openStdoutSink(options.layout, options.sequences);
}

export function openFiles(out: string, options: SinkOptions): Promise<FileSink> {
  const { layout, shard, training, sequences, warn } = options;
  const format = chooseFormat(out, layout.kind, shard);
  const writer = sequences ? sequenceWriter(format, out, sequences) : training ? hubertLabels(training, warn) : format;
  return FileSink.open(out, writer, options);
}

function chooseFormat(out: string, kind: Layout["kind"], shard: number | undefined): Format {
  const refuse = (reason: string) => usageError(`--out ${out}: ${reason}`);
  const cure = `Name a ${choices(kind)}.`;
  const extension = extname(out).toLowerCase();
  const format = formatOf(out);
  if (out.endsWith("/") || isFolder(fillName(out, SPLIT, shard))) throw refuse(`This is a folder, not a file. ${cure}`);
  if (!format) throw refuse(`This names no file format. ${cure}`);
  if (!format.holds.includes(kind)) throw refuse(`A ${extension} file can't hold ${kind}. ${cure}`);
  if (dirname(out).includes(PART)) throw refuse(`${PART} numbers files, not folders. Put it in the file's own name.`);
  if (shard !== undefined && !out.includes(SHARD)) {
    throw refuse(`Every shard would write this same file. Put ${SHARD} in the name, as in part-${SHARD}${extension}.`);
  }
  if (shard === undefined && out.includes(SHARD)) {
    throw refuse(`There is no shard to fill in. Give --shard I/N, or take ${SHARD} out of the name.`);
  }
  return format;
}

function checkStoreName(out: string, kind: Layout["kind"]): void {
  const refuse = (reason: string) => usageError(`--out ${out}: ${reason}`);
  if (out === "" || out === "-") throw refuse("This names nothing. For standard output, leave out --out.");
  if (out.includes(SPLIT) || out.includes(SHARD)) {
    throw refuse(`One store holds all splits and shards. Take ${SPLIT} and ${SHARD} out, or name a ${choices(kind)}.`);
  }
  if (isFolder(out)) return;
  if (out.includes(PART)) throw refuse(`${PART} numbers files. Take it out, or name a ${choices(kind)}.`);
  if (existsSync(out)) throw refuse(`This exists, and is no folder. Name a new folder, or a ${choices(kind)}.`);
  const extension = extname(out).toLowerCase();
  const isTypoOf = (known: string) => !LATER_FORMATS.test(known) && isTypo(extension, known);
  const meantAsFile = OTHER_FILES.test(extension) || FORMATS.some((known) => isTypoOf(known.extension));
  if (!meantAsFile || out.endsWith("/")) return;
  throw refuse(`This names no file format. Name a ${choices(kind)}, or end it in / for a store of that name.`);
}

/** Whether `typed` is a typo of `known`: one letter is added, left out, changed or moved. */
function isTypo(typed: string, known: string): boolean {
  const shortened = (text: string) => [text, ...Array.from(text, (_, at) => text.slice(0, at) + text.slice(at + 1))];
  return shortened(typed).some((form) => form.length > 2 && shortened(known).includes(form));
}

function choices(kind: Layout["kind"]): string {
  const names = FORMATS.filter(({ holds }) => holds.includes(kind))
    .map(({ extension }) => `FILE${extension}`)
    .sort();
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
