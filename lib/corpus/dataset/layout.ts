// Chooses one config of a dataset, and says which files make up its splits. Other configs tend to repeat its rows.

import { posix } from "node:path";
import { SpeechError } from "../../core/index.js";
import type { CardConfig } from "./card.js";
import { globMatcher } from "./glob.js";
import { placeByName, USUAL_SPLITS } from "./split-names.js";

const MAX_NAMES_SHOWN = 200;

export interface DataFile {
  /** The path from the dataset's root, with forward slashes. */
  path: string;
  split: string;
}

export interface Contents {
  /** The input, as messages name it. */
  place: string;
  rootName: string;
  /** Its Parquet files, sorted. */
  paths: string[];
  card: CardConfig[];
  /** Tells how to choose a config, given the name and the first file of one. */
  advise(name: string, file: string): string;
}

export interface ConfigChoice {
  config?: string;
  /** Whether it is an error to name a config of a dataset that has none. */
  strict?: boolean;
}

interface Config {
  name: string;
  isDefault?: boolean;
  files: DataFile[];
}

/** @throws {@link SpeechError} `NO_INPUT` if the config does not exist, or if there are several and no default. */
export function chooseFiles(contents: Contents, { config: wanted, strict }: ConfigChoice): DataFile[] {
  // A copy on a disk often has the files of only some of the card's configs.
  const carded = contents.card.map((config) => resolve(config, contents)).filter(({ files }) => files.length > 0);
  const configs = carded.length > 0 ? carded : infer(contents, wanted);
  const named = (name: string | undefined) => configs.find((config) => config.name === name);
  const [first] = configs;
  if (!first) return [];

  const hasConfigs = configs.length > 1 || first.name !== "default";
  const usual = configs.find(({ isDefault }) => isDefault) ?? named("default") ?? named("all");
  const chosen = wanted !== undefined && (hasConfigs || strict) ? named(wanted) : configs.length === 1 ? first : usual;
  if (chosen) return chosen.files;

  const names = configs.slice(0, MAX_NAMES_SHOWN).map(({ name }) => name);
  const list = names.join(", ") + (configs.length > names.length ? ", ..." : "");
  const message =
    wanted === undefined
      ? `has several configs and no default: ${list}. ${contents.advise(first.name, first.files[0]?.path ?? "")}`
      : `has no Parquet files of a config named ${wanted}. Choose among the configs found: ${list}.`;
  throw new SpeechError("NO_INPUT", `${contents.place} ${message}`);
}

function resolve({ name, isDefault, folder, splits }: CardConfig, { paths, rootName }: Contents): Config {
  const base = posix.join(".", folder, "/").replace(/^\.\/$/, "");
  if (!splits) {
    const inside = paths.filter((path) => path.startsWith(base));
    const files = inside.map((path) => ({ path, split: placeByName(path.slice(base.length), rootName).split }));
    return { name, isDefault, files: bySplit(files) };
  }
  const files = splits.flatMap(({ split, patterns }) => {
    const matched = patterns.flatMap((pattern) => paths.filter(globMatcher(posix.join(".", base, pattern))));
    return [...new Set(matched)].map((path) => ({ path, split }));
  });
  return { name, isDefault, files };
}

/** Without a card, folders are configs if they have a split in common, or if one of them is asked for. */
function infer({ paths, rootName }: Contents, wanted: string | undefined): Config[] {
  const files = paths.map((path) => ({ path, ...placeByName(path, rootName) }));
  const homes = [...new Set(files.flatMap(({ home }) => home ?? []))];
  const lastNames = homes.map((home) => home.split("/").findLast((part) => part && part !== "data") ?? "default");
  const distinct = new Set(lastNames).size === homes.length;
  const configs = homes.map((home, index) => ({
    name: (distinct ? lastNames[index] : home) || "default",
    // A file that names no split goes with the config that it lies in.
    files: bySplit(files.filter((file) => (file.home ?? (isUnder(file.path, home) && home)) === home)),
  }));

  const splits = configs.flatMap((config) => [...new Set(config.files.map(({ split }) => split))]);
  const overlap = new Set(splits).size < splits.length;
  const named = configs.some(({ name }) => name !== "default");
  if (overlap || (wanted !== undefined && named)) return configs;
  return files.length > 0 ? [{ name: "default", files: bySplit(files) }] : [];
}

function isUnder(path: string, folder: string): boolean {
  return folder === "" || path.startsWith(`${folder}/`);
}

/** Sorts files by split as `datasets` does: train, validation, test, then the rest by name. */
function bySplit(files: DataFile[]): DataFile[] {
  const key = ({ split }: DataFile) => (USUAL_SPLITS.includes(split) ? `0${USUAL_SPLITS.indexOf(split)}` : `1${split}`);
  return files.toSorted((a, b) => Number(key(a) > key(b)) - Number(key(a) < key(b)));
}
