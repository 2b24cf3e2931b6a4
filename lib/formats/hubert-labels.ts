import { basename, dirname, join, relative, resolve } from "node:path";
import { isDeferred, placeOf, SpeechError, usageError } from "../core/index.js";
import { sameFileAmong } from "../io/overwriting.js";
import type { Writer } from "./format.js";
import { km } from "./km.js";
import { fillName, withExtension } from "./names.js";
import type { Row } from "./sink.js";

/** What it takes to write the files of HuBERT's training beside a .km. */
export interface Training {
  /** An absolute folder above all the audio. */
  root: string;
  /** The job's inputs, which must not be written over. */
  inputs: readonly string[];
  codebookSize: number;
}

/** The characters that a manifest's path can't hold: the column separator, and Python's two line endings. */
const SEPARATORS = /[\t\r\n]/g;

/**
 * A .km, the .tsv whose row i belongs to its line i, and dict.km.txt. fairseq pairs the two by position and then drops
 * rows below `task.min_sample_size`, so a row that it can't use stays in place with a count of 0.
 */
export function hubertLabels({ root, inputs, codebookSize }: Training, warn: (message: string) => void): Writer {
  return {
    ...km,
    checkRow: (row) => void pathUnder(root, row),
    async write(file, layout, sidecar) {
      const manifestPath = withExtension(file.path, ".tsv");
      refuseInput(manifestPath, inputs);
      const cannotName = (path: string) =>
        `${manifestPath} can't name ${path}: a tab or line break is in it. Rename it.`;
      if (root.search(SEPARATORS) >= 0) throw new SpeechError("OUTPUT_FAILED", cannotName(root));
      const manifest = await sidecar(manifestPath);
      await manifest.append(`${root}\n`);
      const dictionary = await sidecar(join(dirname(file.path), "dict.km.txt"));
      for (let code = 0; code < codebookSize; code++) await dictionary.append(`${code} 1\n`);
      const labels = await km.write(file, layout, sidecar);
      let unusable = 0;
      return {
        async write(row) {
          const path = pathUnder(root, row);
          const written = path.replace(SEPARATORS, "?");
          if (written !== path) warn(cannotName(path));
          const samples = written === path ? (row.samples ?? 0) : 0;
          if (samples === 0) unusable++;
          await labels.write(row);
          await manifest.append(`${written}\t${samples}\n`);
        },
        async finish() {
          if (unusable === 0) return;
          const cure = "Train with task.min_sample_size of 1 or more, which leaves them out.";
          warn(`${manifestPath} has a count of 0 on ${unusable} of its rows, whose audio can't be used. ${cure}`);
        },
      };
    },
  };
}

/** Where fairseq finds the audio, from any folder. It can read a file, or a byte range of a zip archive. */
export function placeForFairseq(source: Row["source"]): string | undefined {
  if (source === undefined || isDeferred(source)) return undefined;
  const isReadable = typeof source === "string" || ("path" in source && /\.zip$/i.test(source.path));
  return isReadable ? resolve(placeOf(source)) : undefined;
}

function pathUnder(root: string, { id, source }: Row): string {
  const place = source && placeOf(source);
  if (place && placeForFairseq(source) === undefined) {
    const cure = "Leave out --fairseq, or write the audio out as files and name their folder.";
    throw usageError(`${place}: fairseq can't train on a Parquet row, a tar member or a segment. ${cure}`);
  }
  const path = relative(root, place || id);
  // fairseq's training takes an absolute path as it is, whereas ".." would be wrong under a root that is a link.
  if (path.startsWith("../")) return resolve(place || id);
  // fairseq strips each line.
  return /^\s|^$/.test(path) ? `./${path}` : path;
}

function refuseInput(path: string, inputs: readonly string[]): void {
  const input = sameFileAmong(path, inputs);
  if (input === undefined) return;
  throw usageError(`--fairseq would write ${path} over the input ${input}. Give --out another folder.`);
}

/** Checks before any work that no .tsv would overwrite an input, taking each input manifest's name as a split. */
export function checkLabelsAgainstInputs(out: string, shard: number | undefined, inputs: readonly string[]): void {
  for (const input of inputs.filter((path) => path.endsWith(".tsv"))) {
    refuseInput(withExtension(fillName(out, basename(input, ".tsv"), shard), ".tsv"), inputs);
  }
}

export function refuseReducedLabels(cure: string): never {
  throw usageError(`HuBERT's training needs a label for each frame. ${cure}`);
}
