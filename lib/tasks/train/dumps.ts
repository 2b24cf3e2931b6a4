// Reads existing features: fairseq's and RepCodec's dumps, and any output of `speechtok features` but Parquet and tar.

import { existsSync } from "node:fs";
import { readdir, stat } from "node:fs/promises";
import { extname, join } from "node:path";
import { SpeechError, usageError } from "../../core/index.js";
import { readSpans } from "../../corpus/dumped-features.js";
import { FrameFile } from "../../corpus/frame-file.js";
import { withExtension } from "../../formats/names.js";
import { ownSidecar } from "../../formats/shared-stem.js";
import { ByteSource } from "../../io/source.js";
import { ZipArchive } from "../../io/zip-reader.js";
import { type Recipe, readRecipe } from "../../recipes/recipe.js";
import { isStore, readRows, readStore, surveyStore } from "../../store/index.js";
import { requireFinished } from "../../store/survey.js";
import type { FrameSet } from "./frame-set.js";

/** A .npy with at most this many columns, and no .len beside it, is treated as audio. */
const MOST_CHANNELS = 8;

/**
 * Lists the feature files or the store that an input names. The list is empty if the input is audio.
 * @param splits - If the input is a folder of fairseq's dumps, only the files of these splits are listed.
 */
export async function dumpsIn(input: string, splits: readonly string[] = []): Promise<string[]> {
  if (isStore(input) || (await isDump(input))) return [input];
  if (!(await stat(input).catch(() => undefined))?.isDirectory()) return [];
  const names = (await readdir(input).catch(() => [])).filter((name) => /^[^.].*\.npy$/s.test(name)).sort();
  if (!names[0] || !(await isDump(join(input, names[0])))) return [];
  const wanted = names.filter((name) => splits.length === 0 || splits.includes(name.replace(/(_\d+_\d+)?\.npy$/, "")));
  if (wanted.length > 0) return wanted.map((name) => join(input, name));
  const problem = `${input} has no features of ${splits.join(" or ")}, but has ${names[0]}.`;
  throw new SpeechError("NO_INPUT", `${problem} Check --split.`);
}

async function isDump(path: string): Promise<boolean> {
  const extension = extname(path).toLowerCase();
  if (extension !== ".npy") return extension === ".npz";
  if (existsSync(withExtension(path, ".len"))) return true;
  // A missing or damaged file counts as features, because the error message is then more useful.
  return FrameFile.open(path).then(
    ({ width }) => width > MOST_CHANNELS,
    (error: SpeechError) => !/has the shape|holds/.test(error.message),
  );
}

/** Adds a dump's frames to `frames`. Resolves to the recipe stored with the dump, if there is one. */
export async function addDump(frames: FrameSet, path: string, splits: string[] = []): Promise<Recipe | undefined> {
  if (isStore(path)) return addStore(frames, path, splits);
  if (extname(path).toLowerCase() === ".npz") {
    const zip = await ZipArchive.read(await ByteSource.ofFile(path));
    for (const member of zip.members.keys()) {
      const file = await FrameFile.open(await zip.openOnce(member));
      await frames.add(file, 0, file.rows);
    }
  } else {
    const file = await FrameFile.open(path);
    const stem = withExtension(path, "");
    const spans = existsSync(`${stem}.len`) ? readSpans(stem, file) : [{ start: 0, length: file.rows }];
    for await (const { start, length } of spans) await frames.add(file, start, length);
  }
  const recipe = ownSidecar(path, ".recipe.json");
  return recipe === undefined ? undefined : readRecipe(recipe);
}

async function addStore(frames: FrameSet, path: string, splits: readonly string[]): Promise<Recipe> {
  const store = await readStore(path);
  const { layout } = store;
  if (layout.kind !== "features") {
    throw usageError(`${path} holds tokens. Train on audio, or on what \`speechtok features\` writes.`);
  }
  const survey = await surveyStore(store);
  requireFinished(survey, "`speechtok export --partial`");
  for await (const { split, data } of readRows(survey)) {
    if (data instanceof Float32Array && (splits.length === 0 || splits.includes(split))) {
      await frames.addCopy(path, data, layout.width);
    }
  }
  return store.recipe;
}
