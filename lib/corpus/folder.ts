import { existsSync } from "node:fs";
import { basename, join, resolve } from "node:path";
import { hasAudioExtension, withoutExtension } from "./audio-names.js";
import { containerOf } from "./containers.js";
import { FolderLabels } from "./layouts/folder-labels.js";
import { isTranscript, recognise, subsetOfFolder, Transcripts } from "./layouts/librispeech.js";
import { isOtherSharField, manifestBesideTar } from "./layouts/tarred.js";
import { LOOKS_LIKE_LABELS, UnusedLabels } from "./layouts/unused-labels.js";
import { DEFAULT_SPLIT, type Entry, type ListingOptions } from "./listing.js";
import { hasPackExtension, hasTarExtension, listPack } from "./packs.js";
import { hasParquetExtension } from "./parquet/file.js";
import { isSidecar } from "./sidecars.js";
import { walk } from "./walk.js";

/** So many files of unknown kinds are kept in mind, to be looked into if the folder turns out to have no audio. */
const MOST_UNKNOWN = 200_000;
const IN_HELD_OUT_FOLDER = /^(dev|val|valid|validation|test|eval)\//i;

export interface FolderListing {
  /** Whether ids that come from paths start with the folder's name. */
  ledByName: boolean;
  /** Set if the folder is a Parquet dataset. Its other archives are then left alone, and its tables are no stray labels. */
  hasTables?: boolean;
}

/** Lists the audio under a folder. Packs count only if there is no audio, which was often unpacked from them. */
export async function* listFolder(root: string, how: FolderListing, options: ListingOptions): AsyncGenerator<Entry> {
  const absoluteRoot = resolve(root);
  const name = basename(absoluteRoot);
  const [inRoot, inAbsoluteRoot] = [joinerTo(root), joinerTo(absoluteRoot)];
  const inName = joinerTo(how.ledByName ? name : "");
  const idOf = (relative: string) => (relative === "" ? name : inName(relative));
  const onSkipped = (relative: string) => options.onSkipped?.(join(root, relative));
  const isSubtitles = (relative: string) => options.segmenting?.by === "subtitles" && /\.(srt|vtt)$/i.test(relative);
  let leftOut = false;
  const enter = (relative: string) => {
    const unwanted = isUnwantedSpeaker(join(absoluteRoot, relative), options.splits);
    leftOut ||= unwanted;
    return !unwanted;
  };
  const transcripts = new Transcripts(options);
  const labels = new FolderLabels(root, options);
  const unused = new UnusedLabels();
  const others: string[] = [];
  let [hasAudio, isFinished] = [false, false];

  try {
    for await (const { relative, error, opaque, folder, siblings = () => [] } of walk(root, { enter, onSkipped })) {
      const path = inAbsoluteRoot(relative);
      const found = error ? { source: inRoot(relative), error } : { source: inRoot(relative) };
      if (folder) labels.enter(folder);
      if (hasAudioExtension(relative)) {
        hasAudio = true;
        const known = recognise(path);
        const isWhole = !options.detail && !options.passing?.();
        const entry: Entry = known
          ? { id: known.id, split: known.split, speaker: known.speaker, ...found }
          : { id: idOf(withoutExtension(relative)), split: DEFAULT_SPLIT, ...found };
        if (folder) await labels.label(entry, path, siblings, isWhole);
        if (known) {
          const text = isWhole && (await transcripts.of(known));
          Object.assign(entry, { split: known.split }, text && { text });
        }
        if (isWhole) unused.noteAudio(entry);
        if (entry.split === DEFAULT_SPLIT && IN_HELD_OUT_FOLDER.test(relative)) {
          const cure = "To keep splits apart, list the files in a table with the columns audio and split.";
          options.warn?.(
            "split folders",
            `${found.source} counts as ${DEFAULT_SPLIT}, whatever its folder is called. ${cure}`,
          );
        }
        yield entry;
      } else if (
        !isSubtitles(relative) &&
        !isTranscript(relative) &&
        !isSidecar(relative, siblings) &&
        !(folder && labels.uses(path, folder))
      ) {
        unused.noteFile(inRoot(relative));
        if (opaque && !hasTarExtension(relative)) yield { id: idOf(relative), split: subsetOfFolder(path), ...found };
        else if (hasTarExtension(relative) || (!hasAudio && others.length < MOST_UNKNOWN)) others.push(relative);
        else onSkipped(relative);
      }
    }
    isFinished = true;
    const packs = hasAudio || leftOut ? [] : await packsAmong(others.map(inRoot), how);
    const used = new Set(packs.flatMap((pack) => [pack, manifestBesideTar(pack)]));
    for (const relative of others) if (!used.has(inRoot(relative))) onSkipped(relative);
    for (const pack of packs) {
      for await (const entry of listPack(pack, options)) {
        if (!options.detail) unused.noteAudio(entry);
        yield entry;
      }
    }
  } finally {
    labels.close(isFinished && !leftOut);
    if (!how.hasTables) unused.warn(root, options);
  }
}

/** A file that is named as a pack is taken unopened. Others are known by their content. */
async function packsAmong(paths: string[], { hasTables }: FolderListing): Promise<string[]> {
  const packs: string[] = [];
  for (const path of paths) {
    if (hasTarExtension(path)) {
      if (!isOtherSharField(path)) packs.push(path);
      continue;
    }
    const isUnpacked = /\.tar\.gz$/i.test(path) && existsSync(path.slice(0, -".gz".length));
    // A Parquet file that is still here holds no audio.
    if (hasTables || isUnpacked || hasParquetExtension(path) || LOOKS_LIKE_LABELS.test(path)) continue;
    if (hasPackExtension(path) || (await containerOf(path))) packs.push(path);
  }
  return packs;
}

/** A faster `join` for the paths of a walk. They are already normalised, so only the folder is, and only once. */
function joinerTo(folder: string): (relative: string) => string {
  const start = join(folder, "x").slice(0, -1);
  return (relative) => (relative === "" ? join(folder) : start + relative);
}

/** Whether a folder is a speaker of an unwanted subset. Subset folders are entered, as they may hold other subsets. */
function isUnwantedSpeaker(path: string, splits: ReadonlySet<string> | undefined): boolean {
  // A file that breaks the layout is in the default split wherever it lies.
  if (!splits || splits.has(DEFAULT_SPLIT)) return false;
  const subset = subsetOfFolder(path);
  return subset !== undefined && subset !== basename(path) && !splits.has(subset);
}
