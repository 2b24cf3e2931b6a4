// A fairseq manifest: a line with the root folder, then a row of "path<TAB>sample count" for each utterance.

import { stat } from "node:fs/promises";
import { dirname, isAbsolute, normalize, parse } from "node:path";
import { type ByteRange, placeOf, quote, SpeechError } from "../core/index.js";
import type { TextOptions } from "../io/encoding.js";
import { type Line, MAX_LINE_LENGTH, readLineBatches } from "../io/lines.js";
import { hasAudioExtension, IN_ARK, IN_TAR, withoutExtension } from "./audio-names.js";
import type { Entry, ListingOptions } from "./listing.js";
import { problemOfPath } from "./manifests/problems.js";
import { AudioPaths } from "./naming/audio-paths.js";
import { AudioLocator } from "./naming/locator.js";

/** How many rows are read to recognise a manifest. It is enough to see past a few malformed ones. */
const SNIFFED_ROWS = 32;
/** Once this many rows of one kind in succession were found in the same way, assume that the rest are too. */
const ROWS_TO_TRUST = 32;

/** A member of an uncompressed archive: "a.zip:offset:length". */
const ZIP_RANGE = /^(.+\.zip):(\d{1,15}):(\d{1,15}) *$/is;
const ZIP_RANGE_ATTEMPT = /\.zip:[^/.]*$/i;

interface Row {
  line: number;
  path: string;
  samples?: number;
  /** Why it is malformed, as a sentence without its full stop. */
  problem?: string;
}

/** Whether the first lines of a file look like a fairseq manifest. */
export async function isManifest(file: string): Promise<boolean> {
  const sample: Row[] = [];
  for await (const row of readRows(file)) {
    if (sample.length === 0 && row.problem && !isUtterance(row)) return false;
    if (sample.push(row) > SNIFFED_ROWS) break;
  }
  const [first, ...rest] = sample;
  if (!first) return false;
  if (sample.some(({ samples }) => samples !== undefined)) return true;

  // With no count column, little sets it apart from other text.
  const root = await rootOf(file);
  if (/\.tsv(\.gz)?$/i.test(file) && (rest.length === 0 || sample.some(isUtterance))) return true;
  const folders = await foldersOf(root, file);
  if (root !== "") return (await kindOf(folders[0] ?? root)) === "folder";
  return (await kindOf((await new Locator(folders).locate(splitRange(first.path).path)).found)) === "file";
}

/** The root line as written. It is empty where the manifest starts with a row. */
export async function rootOf(file: string, { encoding }: TextOptions = {}): Promise<string> {
  for await (const first of readRows(file, { encoding })) {
    if (isUtterance(first)) {
      const named = first.samples === undefined && !first.problem;
      const [folder = ""] = await foldersOf(first.path, file);
      return named && (await kindOf(folder)) === "folder" ? first.path : "";
    }
    if (!first.problem) return first.path;
    const cure =
      "A fairseq manifest has the audio's folder on its first line, then rows of path, tab and sample count.";
    throw new SpeechError("MANIFEST_INVALID", `${file}, line ${first.line}: This is not a root folder. ${cure}`);
  }
  return "";
}

/** The folder that the rows' paths start from. */
export async function audioFolderOf(file: string): Promise<string> {
  const [folder = "/"] = await foldersOf(await rootOf(file), file);
  return folder;
}

export async function* listManifest(file: string, options: ListingOptions): AsyncGenerator<Entry & { split: string }> {
  const split = parse(file.replace(/\.gz$/i, "")).name;
  if (options.splits && !options.splits.has(split)) return;
  const root = await rootOf(file, options);
  const locator = new Locator(await foldersOf(root, file));
  const rebased = options.audioRoot === undefined ? undefined : new AudioPaths(dirname(file), options);
  const archives = new AudioLocator(dirname(file), options);

  let atRootLine = root !== "";
  for await (const rows of readRowBatches(file, options)) {
    for (const row of rows) {
      if (atRootLine) {
        atRootLine = false;
        continue;
      }
      if (!row.problem && isInOtherArchive(row.path)) {
        const written = root === "" || isAbsolute(row.path) ? row.path : under(root, row.path);
        const located = await archives.locate(written);
        yield { id: archives.idOf(row.path, located.source), split, manifest: { root, path: row.path }, ...located };
        continue;
      }
      const { path, range } = splitRange(row.path);
      const { spelling, found } = rebased ? rebase(rebased, root, path) : await locator.locate(path);
      const stray = !row.problem && !isUtterance(row) && (await kindOf(found)) !== "file";
      const problem = stray ? `${quote(row.path)} is no file, and no tab and sample count follow it` : row.problem;
      const name = normalize(options.ids === "path" ? found : spelling);
      const id = range ? placeOf({ path: name, ...range }) : withoutExtension(name);
      const entry: Entry & { split: string } = {
        id: problem && !isUtterance(row) ? `${split}:${row.line}` : id,
        split,
        source: range ? { path: found, ...range } : found,
        manifest: { root, path: row.path },
      };
      if (row.samples !== undefined) entry.expectedSamples = row.samples;
      if (problem) entry.error = malformed(file, row.line, problem);
      yield entry;
    }
  }
}

/** fairseq itself knows only ranges of zip files. */
function isInOtherArchive(path: string): boolean {
  return path.includes(":") && (IN_ARK.test(path) || IN_TAR.exec(path)?.[2]?.startsWith(":") === true);
}

/** Finds a path under the audio root. It is spelt as a `Locator` would spell it, so that the root changes no id. */
function rebase(paths: AudioPaths, root: string, path: string): { spelling: string; found: string } {
  const found = paths.locate(root === "" || isAbsolute(path) ? path : under(root, path));
  return { spelling: found.includes("\\") ? path : path.replaceAll("\\", "/"), found };
}

/** Every line that is not blank, the root line included. */
async function* readRowBatches(file: string, options?: TextOptions): AsyncGenerator<Row[], void> {
  for await (const lines of readLineBatches(file, options)) {
    yield lines.filter(({ text, tooLong }) => tooLong || text.trim() !== "").map(parseRow);
  }
}

async function* readRows(file: string, options?: TextOptions): AsyncGenerator<Row, void> {
  for await (const rows of readRowBatches(file, options)) yield* rows;
}

function parseRow({ number: line, text, tooLong }: Line): Row {
  if (tooLong) return { line, path: "", problem: `The row is longer than ${MAX_LINE_LENGTH} characters` };
  const fields = text.trimEnd().split("\t").map(unquote);
  const [path = "", count] = fields;
  const problem = problemOfPath(path);
  if (problem) return { line, path: "", problem };
  if (fields.length > 2) return { line, path, problem: `The row has ${fields.length} fields, not 2` };
  if (ZIP_RANGE_ATTEMPT.test(path) && !ZIP_RANGE.test(path)) {
    return { line, path, problem: `${quote(path)} is not of the form ARCHIVE.zip:OFFSET:LENGTH, in whole bytes` };
  }
  if (count === undefined) return { line, path };
  // A column that went through floating point, as in pandas, ends in ".0".
  if (/^\d{1,15}(\.0)?$/.test(count.trim())) return { line, path, samples: Number(count) };
  return { line, path, problem: `The sample count is ${quote(count)}, not a whole number` };
}

function splitRange(text: string): { path: string; range?: Omit<ByteRange, "path"> } {
  const [, path, offset, length] = ZIP_RANGE.exec(text) ?? [];
  return path === undefined ? { path: text } : { path, range: { offset: Number(offset), length: Number(length) } };
}

/** Spreadsheets and CSV writers put quotes around some fields, or all. */
function unquote(field: string): string {
  const quoted = field.length > 1 && field.startsWith('"') && field.endsWith('"');
  return quoted ? field.slice(1, -1).replaceAll('""', '"') : field;
}

/** Whether its text alone shows that a line is meant as a row. */
function isUtterance({ path, samples }: Row): boolean {
  return samples !== undefined || hasAudioExtension(path.trim()) || ZIP_RANGE_ATTEMPT.test(path);
}

/** The folders that rows may be relative to, with fairseq's choice first. There are several only for an empty root. */
async function foldersOf(root: string, file: string): Promise<string[]> {
  if (root === "") return ["/", ".", dirname(file)];
  if (isAbsolute(root) || (await kindOf(root)) === "folder") return [root];
  const beside = under(dirname(file), root);
  return [(await kindOf(beside)) === "folder" ? beside : root];
}

/**
 * Finds the file that a row names. fairseq's dump scripts put the root before every path, even an absolute one, so that
 * is tried first. Next come the absolute path alone, as fairseq's training reads it, and the path trimmed and with
 * forward slashes. An ordinary row has only one such reading, and needs no disk access.
 */
class Locator {
  /** For each kind of row, the reading that last found a file, and how many times in a row it did. */
  readonly #habits = new Map<string, { reading: number; times: number }>();

  constructor(private readonly folders: string[]) {}

  async locate(path: string): Promise<{ spelling: string; found: string }> {
    const tidied = path.trim().replaceAll("\\", "/");
    const readings = this.#readingsOf(path);
    if (tidied !== path) readings.push(...this.#readingsOf(tidied));
    const [first = { spelling: path, found: path }] = readings;
    if (readings.length < 2) return first;

    const kind = `${readings.length} ${isAbsolute(tidied) ? tidied.slice(0, tidied.indexOf("/", 1) + 1) : ""}`;
    const habit = this.#habits.get(kind);
    if (habit && habit.times >= ROWS_TO_TRUST) return readings[habit.reading] ?? first;
    for (const [reading, place] of readings.entries()) {
      if (!(await kindOf(place.found))) continue;
      this.#habits.set(kind, { reading, times: habit?.reading === reading ? habit.times + 1 : 1 });
      return place;
    }
    return first;
  }

  #readingsOf(spelling: string): { spelling: string; found: string }[] {
    const rooted = this.folders.map((folder) => under(folder, spelling));
    const places = isAbsolute(spelling) ? [...new Set([rooted[0] ?? spelling, spelling])] : rooted;
    return places.map((found) => ({ spelling, found }));
  }
}

/** Joins two paths. `join` would cancel ".." against the folder, which is wrong if that is a link. */
function under(folder: string, path: string): string {
  return `${folder.replace(/\/$/, "")}/${path.replace(/^\//, "")}`;
}

async function kindOf(path: string): Promise<"folder" | "file" | undefined> {
  const status = await stat(path).catch(() => undefined);
  return status && (status.isDirectory() ? "folder" : "file");
}

function malformed(file: string, line: number, problem: string): SpeechError {
  const cure = "Write the row as a path, a tab and the number of samples, or name the columns with --columns.";
  return new SpeechError("MANIFEST_INVALID", `${file}, line ${line}: ${problem}. ${cure}`);
}
