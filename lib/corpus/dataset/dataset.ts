import { isBadInput, SpeechError } from "../../core/index.js";
import { withoutExtension } from "../audio-names.js";
import { DEFAULT_SPLIT, type Entry, type ListingOptions } from "../listing.js";
import { AudioLoader } from "../parquet/audio-loader.js";
import { hasParquetExtension } from "../parquet/file.js";
import { columnNamed, NoAudioColumn } from "./columns.js";
import type { DataFile } from "./layout.js";
import { type RowShape, shapeOf } from "./row-shape.js";
import { listRows } from "./rows.js";
import { PARTIAL } from "./split-names.js";
import type { TypedTable } from "./typed-table.js";

/** The Parquet or Arrow files of one config, on a disk or on the Hub. */
export interface Dataset {
  /** The path or address that the user gave. */
  input: string;
  files: DataFile[];
  placeOf(path: string): string;
  /** The file's name, with its extension. Rows without an id get one that is made from it. */
  nameOf(path: string): string;
  open(path: string, loader: AudioLoader): Promise<TypedTable>;
  /** Whether a file whose path shows no split is looked into for a column of splits. */
  mayHaveSplits?: boolean;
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
    const hasRowSplits =
      Boolean(options.columns?.roles.split?.name) ||
      (dataset.mayHaveSplits === true && split === DEFAULT_SPLIT && !/train/i.test(path.split("/").slice(-2).join()));
    // Such a file is no pack under --split, since it can't be passed over or given to a shard by its name.
    const isPack = !(options.splits && hasRowSplits && (await hasSplitColumn(dataset, path, loader, options)));
    if (isPack && (options.detail === "splits" || options.splits?.has(split) === false)) {
      yield { ...whole, pack: true };
      continue;
    }
    if (isPack && options.takesPack?.() === false) continue;
    let [table, shape]: [TypedTable?, RowShape?] = [];
    try {
      table = await dataset.open(path, loader);
      shape = shapeOf(table, { isLoose: !dataset.skipsOtherTables, hasRowSplits }, options);
    } catch (error) {
      if (!(error instanceof SpeechError && isBadInput(error))) throw error;
      // Without a footer the number of rows is unknown, so the file takes one place.
      if (dataset.skipsOtherTables && error.cause instanceof NoAudioColumn) options.onSkipped?.(whole.source);
      else yield { ...whole, error };
      continue;
    }
    yield* listRows(table, shape, { stem: whole.id, split }, options);
  }
}

async function hasSplitColumn(
  dataset: Dataset,
  path: string,
  loader: AudioLoader,
  { columns }: ListingOptions,
): Promise<boolean> {
  // A file that can't be opened is reported when its rows are listed.
  const table = await dataset.open(path, loader).catch(() => undefined);
  const name = columns?.roles.split?.name ?? "split";
  return name !== "" && columnNamed(table?.columns ?? [], name) !== undefined;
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
