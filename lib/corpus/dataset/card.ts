// The YAML at the head of a dataset's README.md, whose `configs` say which files make up which splits.

import { parseDocument } from "yaml";
import { z } from "zod";
import { messageOf, SpeechError } from "../../core/index.js";
import { readLines } from "../../io/lines.js";
import { requireShallowYaml } from "../../io/text.js";
import { DEFAULT_SPLIT } from "../listing.js";

export const CARD_NAME = "README.md";
/** The cards of datasets with hundreds of languages reach a megabyte. */
const MAX_YAML_LENGTH = 16 << 20;

export interface CardConfig {
  name: string;
  isDefault: boolean;
  /** The folder that its patterns are relative to. */
  folder: string;
  /** Absent if the card lists no files. The splits then come from the file names. */
  splits?: { split: string; patterns: string[] }[];
}

const name = z.union([z.string(), z.number().transform(String)]);
const patterns = z.union([z.string().transform((pattern) => [pattern]), z.array(z.string())]);
const dataFiles = z.union([
  patterns.transform((path) => [{ split: DEFAULT_SPLIT, path }]),
  z.array(z.object({ split: name, path: patterns })),
  z.record(z.string(), patterns).transform((map) => Object.entries(map).map(([split, path]) => ({ split, path }))),
]);
const configs = z.array(
  z.object({
    config_name: name.default("default"),
    default: z.unknown().optional(),
    data_dir: z.string().nullish(),
    data_files: dataFiles.nullish(),
  }),
);

/**
 * @param place - How messages name the card.
 * @throws {@link SpeechError} `MANIFEST_INVALID` if it has `configs` that can't be understood.
 */
export async function readCard(path: string, place = path): Promise<CardConfig[]> {
  const cure = "Correct the card, or name the Parquet files themselves.";
  const invalid = (problem: string) => new SpeechError("MANIFEST_INVALID", `${place}: ${problem}. ${cure}`);
  const yaml = await frontMatterOf(path);
  if (yaml.length > MAX_YAML_LENGTH) throw invalid(`The YAML is over the limit of ${MAX_YAML_LENGTH >> 20} MiB`);
  if (!/\bconfigs["']?\s*:/.test(yaml)) return [];

  let listed: unknown;
  try {
    requireShallowYaml(yaml);
    // Use YAML's core schema. PyYAML's would read `no`, the language code of Norwegian, as false.
    const document = parseDocument(yaml, { merge: true, uniqueKeys: false, stringKeys: true, logLevel: "error" });
    if (document.errors[0]) throw document.errors[0];
    listed = document.toJS({ maxAliasCount: 10_000 })?.configs ?? [];
  } catch (error) {
    throw invalid(`The YAML is malformed (${messageOf(error).split(/:?\n/)[0]})`);
  }
  // Older cards list only names here, which say nothing about files.
  if (Array.isArray(listed) && listed.every((config) => typeof config === "string")) return [];
  const { data, error } = configs.safeParse(listed);
  if (error)
    throw invalid(`${["configs", ...(error.issues[0]?.path ?? [])].join(".")} is not as \`datasets\` defines it`);
  return data.map((config) => ({
    name: config.config_name,
    isDefault: /^(true|yes|on)$/i.test(String(config.default)),
    folder: config.data_dir ?? "",
    splits: config.data_files?.map(({ split, path }) => ({ split, patterns: path })),
  }));
}

/** Returns the text between the first two `---` lines. It stops reading once that is over the limit. */
async function frontMatterOf(path: string): Promise<string> {
  let yaml: string | undefined;
  for await (const { text } of readLines(path)) {
    const isRule = text.trimEnd() === "---";
    if (yaml === undefined) {
      if (isRule) yaml = "";
      else if (text.trim() !== "") break;
    } else if (isRule || yaml.length > MAX_YAML_LENGTH) return yaml;
    else yaml += `${text}\n`;
  }
  return "";
}
