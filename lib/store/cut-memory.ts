// The cuts of the recordings that a store's runs have scanned, so that a rerun need not scan them again.
//
// Each run appends to its own file in _runs/cuts. A line is a CRC-32, a key and the cuts as JSON. A line that is lost or
// damaged only costs a scan.

import { randomBytes } from "node:crypto";
import { appendFileSync, mkdirSync } from "node:fs";
import { dirname, join } from "node:path";
import { crc32 } from "node:zlib";
import type { CutMemory, Cuts } from "../corpus/segmenting/scans.js";
import { StringMap } from "../corpus/string-map.js";
import { readLineBatches } from "../io/lines.js";
import { namesIn } from "./files.js";
import { RUNS } from "./runs.js";

const FOLDER = join(RUNS, "cuts");
const EXTENSION = ".cuts-1";
/** It is enough for a day in segments of a tenth of a second. */
const MOST_LINE_BYTES = 32 << 20;

export async function openCutMemory(store: string): Promise<CutMemory> {
  const known = new StringMap();
  for (const name of (await namesIn(join(store, FOLDER))).filter((each) => each.endsWith(EXTENSION))) {
    await addFile(join(store, FOLDER, name), known).catch(() => {});
  }
  const own = join(store, FOLDER, randomBytes(8).toString("hex") + EXTENSION);
  return {
    get: (key): Cuts | undefined => JSON.parse(known.get(key) ?? "null") ?? undefined,
    set(key, cuts) {
      const json = JSON.stringify(cuts);
      try {
        mkdirSync(dirname(own), { recursive: true });
        appendFileSync(own, `${crc32(key + json)} ${key} ${json}\n`);
      } catch {
        // The writing of rows reports a full disk.
      }
    },
  };
}

async function addFile(path: string, known: StringMap): Promise<void> {
  for await (const lines of readLineBatches(path, {}, MOST_LINE_BYTES)) {
    for (const { text } of lines) {
      const [sum, key = "", json = ""] = text.split(" ");
      if (json !== "" && String(crc32(key + json)) === sum) known.set(key, json);
    }
    await known.settle();
  }
}
