// What a file's path says of its split, where no card does. The keywords and their precedence are those of `datasets`.

import { DEFAULT_SPLIT } from "../listing.js";

const KEYWORDS = Object.entries({
  train: ["train", "training"],
  validation: ["validation", "valid", "dev", "val"],
  test: ["test", "testing", "eval", "evaluation"],
});
export const USUAL_SPLITS = KEYWORDS.map(([split]) => split);

/** The Hub converts only the first 5 GB of a large split, and puts this before its name. */
export const PARTIAL = "partial-";

/**
 * @param path - With forward slashes, from the dataset's root.
 * @param rootName - The name of that root, which may itself be one split's folder.
 * @returns The split, and as `home` the folder that holds it and its siblings. No `home` if the path names no split.
 */
export function placeByName(path: string, rootName: string): { split: string; home?: string } {
  const folders = path.split("/");
  const name = folders.pop() ?? "";
  const sharded = /^(.+?)-\d{5}-of-\d{5}/.exec(name)?.[1];
  const inKeywordFolder = folders.some(splitByKeyword);
  // push_to_hub writes data/SPLIT-00000-of-00002.parquet. But in train/data-00000-of-00002, the folder is the split.
  if (sharded && (folders.at(-1) === "data" || splitByKeyword(sharded))) {
    if (splitByKeyword(sharded) || !inKeywordFolder) return { split: sharded, home: folders.join("/") };
  }

  // The Hub's own conversions are CONFIG/SPLIT/0000.parquet. By keyword, test.clean and test.other would be one split.
  const parent = folders.at(-1) ?? rootName;
  const isOwnName = splitByKeyword(parent) && !KEYWORDS.some(([, words]) => words.includes(parent));
  if (/^\d+\.\w+$/.test(name) && (isOwnName || parent.startsWith(PARTIAL))) {
    return { split: parent.replace(/-part\d+$/, ""), home: folders.slice(0, -1).join("/") };
  }

  const depth = folders.findLastIndex(splitByKeyword);
  const split = splitByKeyword(folders[depth] ?? name);
  if (split) return { split, home: folders.slice(0, depth < 0 ? undefined : depth).join("/") };
  return { split: (/^\d+\.\w+$/.test(name) && splitByKeyword(parent)) || DEFAULT_SPLIT };
}

function splitByKeyword(name: string): string | undefined {
  const words = name.split(/[-._ \d]/);
  return KEYWORDS.find(([, keywords]) => keywords.some((keyword) => words.includes(keyword)))?.[0];
}
