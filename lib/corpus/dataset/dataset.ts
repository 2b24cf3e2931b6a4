import { isBadInput, SpeechError } from "../../core/index.js";
import { withoutExtension } from "../audio-names.js";
import type { Entry, ListingOptions } from "../listing.js";
import { AudioLoader } from "../parquet/audio-loader.js";
import { NoAudioColumn } from "../parquet/columns.js";
import { hasParquetExtension, type ParquetFile } from "../parquet/file.js";
import { listRows, openTable, type Table } from "../parquet/rows.js";
import type { DataFile } from "./layout.js";
import { PARTIAL } from "./split-names.js";

/** The Parquet files of one config, on a disk or on the Hub. */
export interface Dataset {
  /** The path or address that the user gave. */
  input: string;
  files: DataFile[];
  placeOf(path: string): string;
  /** The file's name, with its extension. Rows without an id get one that is made from it. */
  nameOf(path: string): string;
  open(path: string): Promise<ParquetFile>;
  /** Whether a table without audio is skipped, like any other file in a folder. Otherwise it is listed as a failure. */
  skipsOtherTables?: boolean;
}

/** As in `datasets`, hidden and `__special` folders hold no data, and metadata.parquet describes the audio beside it. */
export function isDataFile(path: string): boolean {
  return hasParquetExtension(path) && !/(^|\/)(\.|__[^/]*\/|metadata\.parquet$)/.test(path);
}

/** Opens only the files of the wanted splits, each when the listing reaches it. */
export async function* listDataset(dataset: Dataset, options: ListingOptions): AsyncGenerator<Entry> {
  refusePartialSplits(dataset, options);
  const loader = new AudioLoader();
  for (const { path, split } of dataset.files) {
    const whole = { id: withoutExtension(dataset.nameOf(path)), split, source: dataset.placeOf(path) };
    if (options.detail === "splits" || options.splits?.has(split) === false) {
      yield { ...whole, pack: true };
      continue;
    }
    if (options.takesPack?.() === false) continue;
    let table: Table;
    try {
      table = await openTable(await dataset.open(path));
    } catch (error) {
      if (!(error instanceof SpeechError && isBadInput(error))) throw error;
      // Without a footer the number of rows is unknown, so the file takes one place.
      if (dataset.skipsOtherTables && error.cause instanceof NoAudioColumn) options.onSkipped?.(whole.source);
      else yield { ...whole, error };
      continue;
    }
    yield* listRows(table, { stem: whole.id, split, loader, ids: options.ids, detail: options.detail });
  }
}

/** Refuses a split that the Hub has cut short, unless the user named it. The job would otherwise look complete. */
function refusePartialSplits({ input, files }: Dataset, { splits, detail }: ListingOptions): void {
  const isNamed = (split: string) => splits?.has(split) || input.split("/").some((part) => part.startsWith(split));
  const isWanted = (split: string) => splits?.has(split.slice(PARTIAL.length)) ?? detail !== "splits";
  const cut = files.find(({ split }) => split.startsWith(PARTIAL) && isWanted(split) && !isNamed(split))?.split;
  if (cut === undefined) return;
  const problem = `${input} has only the start of the split ${cut.slice(PARTIAL.length)}: the Hub's conversion stops at 5 GB.`;
  throw new SpeechError("NO_INPUT", `${problem} Use the dataset's own files, or take that start with --split ${cut}.`);
}
