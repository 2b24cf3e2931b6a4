import { basename, dirname, resolve } from "node:path";
import { DEFAULT_SPLIT } from "../listing.js";

const WORDS = "train|training|dev|val|valid|validation|test|testing|eval|evaluation";
const FROM_WORD = new RegExp(`(?<![a-z])(${WORDS})(?![a-z]).*`, "is");
const WHOLE_WORD = new RegExp(`^(${WORDS}|validated|invalidated|other)$`, "i");
const EXTENSIONS = /(\.(gz|jsonl?|ndjson|csv|tsv|txt|tar|scp|list))+$/i;
const FORMAT_WORDS = /[-_.](manifests?|cuts|recordings|supervisions|metadata|shards?)(?![a-z])/gi;
const PART_NUMBER = /([-_.]\d+-of-\d+|\.\d+|[-_]?\d{4,}(?<![-_.a-z](19|20)\d\d))$/;

/**
 * The split that the name of a manifest or of a Kaldi folder shows: from a word such as "train" or "dev" on, without
 * words for the format and the number of a part. Failing that, the folder above may be such a word.
 */
export function splitByName(path: string): string {
  const stem = basename(resolve(path)).replace(EXTENSIONS, "");
  const named = FROM_WORD.exec(stem)?.[0].replace(FORMAT_WORDS, "").replace(PART_NUMBER, "");
  return named ?? [stem, basename(dirname(resolve(path)))].find((name) => WHOLE_WORD.test(name)) ?? DEFAULT_SPLIT;
}
