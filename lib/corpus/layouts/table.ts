// Where known corpora keep their text, speakers and splits. A folder's audio is found by walking it, whatever its
// layout, so a layout adds labels and never changes an id.

import { basename } from "node:path";
import { placeByName } from "../dataset/split-names.js";

/** A corpus whose labels lie in tables, which describe the audio under their folder. */
export interface TableLayout {
  corpus: string;
  /** The tables' names. Where several have a row for one file, the first counts. */
  tables: readonly string[];
  /** The folder that has to lie beside them. */
  beside?: string;
  /** Set if each line is an id, white space and a text. */
  isPairs?: boolean;
  /** The split of a table's rows. */
  splitOfTable?(name: string): string;
  /** The split of a file that no row gives one, from its path, which starts with the name of the tables' folder. */
  splitOfFile(path: string): string;
}

const stemOf = (name: string) => name.slice(0, name.lastIndexOf("."));

export const TABLE_LAYOUTS: readonly TableLayout[] = [
  {
    corpus: "Common Voice",
    // The first three are drawn from the validated clips.
    tables: ["train.tsv", "dev.tsv", "test.tsv", "validated.tsv", "other.tsv", "invalidated.tsv"],
    beside: "clips",
    splitOfTable: stemOf,
    splitOfFile: () => "other",
  },
  {
    corpus: "Multilingual LibriSpeech",
    tables: ["transcripts.txt"],
    beside: "audio",
    isPairs: true,
    splitOfFile: (path) => subsetIn(path.split("/")[0]),
  },
  {
    corpus: "an audiofolder, or a relative of LJ Speech",
    tables: ["csv", "tsv", "txt", "jsonl", "json", "parquet"].map((extension) => `metadata.${extension}`),
    // As in `datasets`, only folders count, since a clip may well be called test.wav.
    splitOfFile: (path) => placeByName(`${path.slice(0, -basename(path).length)}clip`, "").split,
  },
];

/** A corpus whose paths show its labels. The patterns' named groups are `speaker`, `subset`, and fields of its own. */
export interface PathLayout {
  corpus: string;
  /** Matches the end of a folder's absolute path. */
  folder: RegExp;
  /** Matches a file's name, after the speaker's and a slash. */
  file: RegExp;
  /** The path of a transcript from the audio's folder, where it is no sidecar. `$1` and so on are groups of `file`. */
  transcript?: string;
  /** What a transcript starts with that is not speech. */
  prefix?: RegExp;
}

export const PATH_LAYOUTS: readonly PathLayout[] = [
  {
    corpus: "Multilingual LibriSpeech",
    folder: /\/audio\/(?<speaker>\d+)\/\d+$/,
    file: /^(\d+)\/\1_\d+_\d+\.\w+$/,
  },
  {
    corpus: "LibriTTS",
    folder: /\/(?<subset>[^/]+)\/(?<speaker>\d+)\/\d+$/,
    file: /^(\d+)\/\1_\d+_\d+_\d+\.\w+$/,
  },
  {
    corpus: "VCTK",
    folder: /\/wav\d*\w*\/(?<speaker>[a-z]+\d+)$/i,
    file: /^(\w+)\/(\1_\d+)(?:_(?<microphone>mic\d))?\.\w+$/,
    transcript: "../../txt/$1/$2.txt",
  },
  {
    corpus: "TIMIT",
    folder: /\/(?<subset>[^/]+)\/(?<dialect>dr\d)\/(?<speaker>[fm]\w{3}\d)$/i,
    file: /^\w+\/s[aix]\d+\./i,
    prefix: /^\d+\s+\d+\s+/,
  },
];

/** The split that a subset's folder stands for. A folder whose name is no split's holds training data. */
export function subsetIn(name = ""): string {
  if (/^(TRAIN|TEST|DEV)$/.test(name)) return name.toLowerCase();
  return /^(train|dev|val|test|eval)/i.test(name) ? name : "train";
}
