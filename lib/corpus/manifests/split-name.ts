import { basename, dirname, resolve } from "node:path";
import { DEFAULT_SPLIT } from "../listing.js";

const WORDS = "train|training|dev|val|valid|validation|test|testing|eval|evaluation";
const FROM_WORD = new RegExp(`(?<![a-z])(${WORDS})(?![a-z]).*`, "is");
const WHOLE_WORD = new RegExp(`^(${WORDS}|validated|invalidated|other)$`, "i");
const EXTENSIONS = /(_filelist(?=\.txt))?(\.(gz|tgz|arrow|jsonl?|ndjson|csv|tsv|txt|tar|scp|list|cleaned))+$/i;
const FORMAT_WORDS = /[-_.](manifests?|cuts|recordings|supervisions|metadata|shards?)(?![a-z])/gi;
const PART_NUMBER = /([-_.]\d+-of-\d+|\.\d+|[-_]?\d{4,}(?<![-_.a-z](19|20)\d\d))$/;

/**
 * Finds the split in the name of a manifest or a Kaldi folder. It runs from a word such as "train" or "dev" to the end,
 * less any format words and part number. If the name has no such word, the parent folder's name may be one.
 */
export function splitByName(path: string): string {
  return splitInName(path) ?? DEFAULT_SPLIT;
}

/** As `splitByName`, but undefined where the names show none. */
export function splitInName(path: string): string | undefined {
  const stem = basename(resolve(path)).replace(EXTENSIONS, "");
  const named = FROM_WORD.exec(stem)?.[0].replace(FORMAT_WORDS, "").replace(PART_NUMBER, "");
  return named ?? [stem, basename(dirname(resolve(path)))].find((name) => WHOLE_WORD.test(name));
}
