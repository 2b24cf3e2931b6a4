import { existsSync, readdirSync, readFileSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { gunzipSync } from "node:zlib";
import { asyncBufferFromFile, parquetReadObjects } from "hyparquet";
import { exportStore } from "../../dist/index.js";
import { jsonLines } from "./cli.js";
import { scratch } from "./files.js";
import { MODEL, WHOLE } from "./golden.js";
import { readNpz } from "./npy.js";

export const ONE_THREAD_MODEL = [...MODEL, "--threads", "1"];

/** So short that a small job makes many parts, and merges them. */
export const EAGER = { env: { SPEECHTOK_SAVE_SECONDS: "0.01" } };

export const idOf = (index) => String(index).padStart(5, "0");

/** A folder of links to the golden clips, in turn. */
export function linkedCorpus(size) {
  const folder = scratch();
  for (let index = 0; index < size; index++) symlinkSync(WHOLE.audio[index % 4], join(folder, `${idOf(index)}.flac`));
  return folder;
}

/** What the original code gives for a `linkedCorpus`. */
export async function goldenRows(size) {
  const arrays = await readNpz(WHOLE.tokens);
  return Array.from({ length: size }, (_, index) => ({ id: idOf(index), tokens: arrays[index % 4].data }));
}

export const partsIn = (store) =>
  (existsSync(store) ? readdirSync(store) : []).filter((name) => name.endsWith(".parquet")).sort();

/** Read by a general Parquet library, and not by the store's own reader. */
async function parquetRows(path) {
  const compressors = { GZIP: (bytes) => new Uint8Array(gunzipSync(bytes)) };
  return parquetReadObjects({ file: await asyncBufferFromFile(path), compressors });
}

export async function rowsInParts(store) {
  const rows = await Promise.all(partsIn(store).map((name) => parquetRows(join(store, name))));
  return rows.flat().sort((a, b) => (a.id < b.id ? -1 : 1));
}

export const tokensInParts = async (store) => (await rowsInParts(store)).map(({ id, tokens }) => ({ id, tokens }));

export const filesIn = (folder) =>
  Object.fromEntries(readdirSync(folder).map((name) => [name, readFileSync(join(folder, name))]));

/** Every file of an export to each of these formats, by name. */
export async function exported(store, extensions, options) {
  const folder = scratch();
  for (const extension of extensions) {
    await exportStore(store, { out: join(folder, `x.${extension}`), quiet: true, ...options });
  }
  return filesIn(folder);
}

export function failuresIn(store) {
  const path = join(store, "failures.jsonl");
  return existsSync(path) ? jsonLines(readFileSync(path, "utf8")) : [];
}
