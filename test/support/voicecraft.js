import assert from "node:assert/strict";
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { speechtok } from "./cli.js";
import { parquetBytes } from "./corpus.js";
import { ROOT, scratch } from "./files.js";
import { writeTree } from "./sandbox.js";
import { wavBytes } from "./wav.js";

export const GOLDEN = join(ROOT, "test/golden/codec/voicecraft");
export const CASE = JSON.parse(readFileSync(join(GOLDEN, "case.json"), "utf8"));
const CODEC = join(GOLDEN, CASE.codec);
export const CODES = "encodec_16khz_4codebooks";

export function tone(seconds, sampleRate = 16000) {
  const samples = Array.from({ length: Math.round(seconds * sampleRate) }, (_, index) => Math.sin(index / 9) / 4);
  return wavBytes(samples, { sampleRate });
}

/** A folder with one Parquet file for each split, from rows of `[id, text, audio]`. */
export function dataset(splits) {
  const table = (rows) => parquetBytes(rows.map(([id, text, bytes]) => ({ id, text, audio: { bytes, path: null } })));
  const files = Object.entries(splits).map(([split, rows]) => [`data/${split}-00000-of-00001.parquet`, table(rows)]);
  return writeTree(scratch(), Object.fromEntries(files));
}

export const numbered = (count, audio) =>
  Array.from({ length: count }, (_, index) => [`u${index}`, `number ${index}`, audio]);

export const argumentsFor = (flags) => [
  "voicecraft",
  ...Object.entries({ encodec_model_path: CODEC, threads: 1, ...flags }).flatMap(([name, value]) =>
    value === undefined ? [] : [`--${name}`, ...(value === true ? [] : [value])],
  ),
];

/** Runs the command, into a new folder unless `save_dir` is given. */
export async function voicecraft(flags, options) {
  const save_dir = flags.save_dir ?? scratch();
  const run = await speechtok(argumentsFor({ ...flags, save_dir }), options);
  return { ...run, save_dir, root: join(save_dir, flags.dataset_size ?? "xs") };
}

/** Every file under a folder, hidden ones too, by relative path. */
export function contents(root) {
  const files = readdirSync(root, { recursive: true, withFileTypes: true }).filter((entry) => entry.isFile());
  const paths = files.map((entry) => join(entry.parentPath, entry.name));
  return Object.fromEntries(paths.map((path) => [path.slice(root.length + 1), readFileSync(path, "utf8")]));
}

/** Reads a tree as VoiceCraft's trainer does, and fails where that would stop or pass over a row. */
export function readAsTrainer(root) {
  const read = (...parts) => readFileSync(join(root, ...parts), "utf8");
  const vocabulary = new Map();
  for (const line of read("vocab.txt").split("\n")) {
    assert.match(line, /^\d+ \S+$/);
    vocabulary.set(line.split(" ")[1], Number(line.split(" ")[0]));
  }
  assert.equal(new Set(vocabulary.values()).size, read("vocab.txt").split("\n").length);

  const rowsOf = (split) =>
    (read("manifest", `${split}.txt`).match(/[^\n]*\n|[^\n]+/g) ?? []).map((line) => {
      assert.match(line, /^0\t[^\t]+\t\d+\n$/);
      const [, id, frames] = line.trim().split("\t");
      for (const token of read("phonemes", `${id}.txt`).split(" ")) assert.ok(vocabulary.has(token), token);
      const lines = read(CODES, `${id}.txt`).split("\n");
      for (const codes of lines) assert.match(codes, /^\d+( \d+)*$/);
      assert.deepEqual(
        lines.map((codes) => codes.split(" ").length),
        Array(4).fill(Number(frames)),
      );
      return [id, Number(frames)];
    });
  return { vocabulary, train: rowsOf("train"), validation: rowsOf("validation"), test: rowsOf("test") };
}
