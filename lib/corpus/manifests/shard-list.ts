// A list of tar, Parquet or Arrow files, one a line, such as WeNet's and CosyVoice's data.list.

import { dirname } from "node:path";
import { headLines, readLineBatches } from "../../io/lines.js";
import { expandPattern } from "../braces.js";
import type { Entry, ListingOptions } from "../listing.js";
import { AudioPaths } from "../naming/audio-paths.js";
import { hasPackExtension, listPack } from "../packs.js";
import { badFile, badRow, problemOfPath } from "./problems.js";
import { splitInName } from "./split-name.js";

export async function isShardList(file: string, options: ListingOptions): Promise<boolean> {
  const head = await headLines(file, options);
  return head.length > 0 && head.every(({ text }) => !text.trim().includes("\t") && hasPackExtension(text.trim()));
}

export async function* listShards(file: string, options: ListingOptions): AsyncGenerator<Entry> {
  const paths = new AudioPaths(dirname(file), options);
  for await (const lines of readLineBatches(file, options)) {
    for (const { number, text, tooLong } of lines) {
      const written = text.trim();
      if (written === "" && !tooLong) continue;
      if (/^(\w+:\/\/|pipe:)/.test(written)) {
        throw badFile(
          file,
          `Line ${number} is a URL or a command, not a path`,
          "Download the shards, and list the files.",
        );
      }
      const problem = problemOfPath(written);
      if (problem) yield badRow({ file, number }, undefined, undefined, problem, "Name one shard on each line.");
      else for (const path of expandPattern(written)) yield* listPack(paths.locate(path), options, splitInName(file));
    }
  }
}
