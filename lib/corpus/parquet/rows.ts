import { posix } from "node:path";
import type { RowGroup } from "hyparquet";
import { type DigestedAudio, isBadInput, SpeechError } from "../../core/index.js";
import { hasAudioExtension, withoutExtension } from "../audio-names.js";
import type { Entry, ListingOptions } from "../listing.js";
import type { AudioLoader } from "./audio-loader.js";
import { type Columns, findColumns } from "./columns.js";
import { asDamage, type ParquetFile } from "./file.js";
import { type Chunk, chunkOf, readFooter } from "./footer.js";
import { type Labels, openLabels } from "./labels.js";

/** The most row groups whose labels are read at once. Batches grow from one, since many listings end in the first. */
const MAX_GROUPS_AHEAD = 16;

/** A Parquet file whose footer has been read. */
export interface Table {
  file: ParquetFile;
  columns: Columns;
  groups: RowGroup[];
}

export interface TableListing extends Pick<ListingOptions, "ids" | "detail"> {
  /** The prefix of the ids that are made for rows without one. */
  stem: string;
  split: string;
  loader: AudioLoader;
}

/** @throws {@link SpeechError} with an `AUDIO_` code if the file is at fault. */
export async function openTable(file: ParquetFile): Promise<Table> {
  try {
    const footer = await readFooter(file);
    const groups = footer.row_groups.filter((group) => group.num_rows > 0);
    return { file, columns: findColumns(file.place, footer), groups };
  } catch (error) {
    throw asDamage(file.place, error);
  }
}

/** Whether the rows only name audio files, as far as the footer tells. */
export function namesFiles({ columns: { bytes }, groups: [group] }: Table): boolean {
  return !bytes || (group !== undefined && chunkOf(group, bytes).meta.statistics?.null_count === group.num_rows);
}

/** Yields one entry for each row, even a damaged one. No audio is read. */
export async function* listRows(table: Table, listing: TableListing): AsyncGenerator<Entry> {
  const { file, groups } = table;
  const { stem, split } = listing;
  let position = 0;
  for (let first = 0; first < groups.length; ) {
    const batch = groups.slice(first, first + Math.min(Math.max(first, 1), MAX_GROUPS_AHEAD));
    const opened = batch.map((group) => (listing.detail === "rows" ? undefined : openGroup(table, group)));
    // Avoid unhandled rejections. Each failure is reported below, when its group is awaited.
    for (const opening of opened) opening?.catch(() => {});
    for (const [index, group] of batch.entries()) {
      for (let row = 0; row < group.num_rows; row++, position++) {
        const place = `${file.place}, row ${position}`;
        const bare = { id: `${stem}_${position}`, split, source: place, ...(file.origin && { origin: file.origin }) };
        try {
          const { labelsAt, audio } = (await opened[index]) ?? {};
          const labels = await labelsAt?.(row);
          const where = { place, file, audio, row, path: textOf(labels?.path) };
          yield labels ? { ...bare, ...describe(labels, listing.ids), source: deferred(where, listing.loader) } : bare;
        } catch (cause) {
          const error = asDamage(place, cause);
          if (!isBadInput(error)) throw error;
          yield { ...bare, error };
        }
      }
    }
    first += batch.length;
  }
}

async function openGroup({ file, columns }: Table, group: RowGroup) {
  const audio = columns.bytes && chunkOf(group, columns.bytes);
  return { audio, labelsAt: await openLabels(file, group, columns.labels) };
}

function describe(labels: Labels, ids: ListingOptions["ids"]): Partial<Entry> {
  const id = ids === "name" ? idOf(labels) : undefined;
  const speaker = textOf(labels.speaker);
  const { text, begin, end } = labels;
  // hyparquet widens float32 to float64, so the difference is the same as in Python.
  const statedDuration = typeof begin === "number" && typeof end === "number" ? end - begin : Number.NaN;
  return {
    ...(id && { id }),
    ...(typeof text === "string" && { text }),
    ...(speaker && { speaker }),
    ...(Number.isFinite(statedDuration) && { statedDuration }),
  };
}

function idOf({ id, recording, path }: Labels): string | undefined {
  const own = textOf(id);
  if (own) return textOf(recording) ? `${recording}_${own}` : own;
  const written = textOf(path)?.replaceAll("\\", "/");
  if (!written) return undefined;
  // The folders of an absolute path are those of the machine that made the dataset.
  const name = /^(\/|\w+:\/)/.test(written) ? posix.basename(written) : posix.normalize(written);
  return hasAudioExtension(name) ? withoutExtension(name) : name;
}

function textOf(value: Labels["id"]): string | undefined {
  return String(value ?? "") || undefined;
}

interface AudioLocation {
  place: string;
  file: ParquetFile;
  audio: Chunk | undefined;
  /** Counted within the row group. */
  row: number;
  path: string | undefined;
}

function deferred({ place, file, audio, row, path }: AudioLocation, loader: AudioLoader): DigestedAudio {
  return {
    place,
    ...(file.digest && { digest: file.digest }),
    async load(signal) {
      try {
        const bytes = audio && (await loader.load(audio, row, await file.fetch(signal)));
        if (bytes && (bytes.length > 0 || !path)) return bytes;
        if (path && !path.includes("\0")) return await file.locate(path, signal);
      } catch (error) {
        throw asDamage(place, error);
      }
      throw new SpeechError("AUDIO_NOT_FOUND", `${place}: The row has no audio. Fill it in, or remove the row.`);
    },
  };
}
