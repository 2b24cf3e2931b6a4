// Corpora that keep their audio in tar files, and its labels in manifests beside those.

import { existsSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { type ListingOptions, sharedBy } from "../listing.js";
import { LabelTable } from "./label-table.js";

/** For the name of a tar file, where its labels may be, best first. `$1` is its number. */
const TARRED_LAYOUTS = [
  { corpus: "Lhotse Shar", tar: /^recording(\.\d+)?\.tar$/, labels: ["cuts$1.jsonl.gz", "cuts$1.jsonl"] },
  {
    corpus: "NeMo",
    tar: /^audio_(\d+)\.tar$/,
    labels: ["sharded_manifests/manifest_$1.json", "tarred_audio_manifest.json", "tarred_audio_manifest.jsonl"],
  },
];

export async function labelsBesideTar(tar: string, options: ListingOptions): Promise<LabelTable | undefined> {
  const path = manifestBesideTar(tar);
  if (path === undefined) return undefined;
  // Tar files that share a manifest come one after another, so only the latest is kept.
  const latest = sharedBy<{ path?: string; table?: LabelTable }>(options, "labels beside tar", () => ({}));
  if (latest.path !== path) {
    latest.table?.close();
    Object.assign(latest, { path, table: await LabelTable.read([{ path }], options) });
  }
  return latest.table;
}

export function manifestBesideTar(tar: string): string | undefined {
  const name = basename(tar);
  const layout = TARRED_LAYOUTS.find((known) => known.tar.test(name));
  return layout?.labels.map((place) => join(dirname(tar), name.replace(layout.tar, place))).find(existsSync);
}

/** Whether a tar file holds something else of Lhotse Shar's cuts than their recordings, such as their features. */
export function isOtherSharField(tar: string): boolean {
  const recordings = join(dirname(tar), basename(tar).replace(/^\w+(?=\.\d+\.tar$)/, "recording"));
  return recordings !== join(tar) && existsSync(recordings) && manifestBesideTar(recordings) !== undefined;
}
