import { basename, join, resolve } from "node:path";
import { hasAudioExtension, withoutExtension } from "./audio-names.js";
import { isTranscript, recognise, subsetOfFolder, Transcripts } from "./librispeech.js";
import { DEFAULT_SPLIT, type Entry, type ListingOptions } from "./listing.js";
import { isSidecar, readSidecar } from "./sidecars.js";
import { walk } from "./walk.js";
import { hasTarExtension, listTar } from "./webdataset.js";

/**
 * Lists the audio under a folder. Tar files count only if there is no audio, which was often unpacked from them.
 * With `ledByName`, ids that come from paths start with the folder's name.
 */
export async function* listFolder(root: string, ledByName: boolean, options: ListingOptions): AsyncGenerator<Entry> {
  const absoluteRoot = resolve(root);
  const name = basename(absoluteRoot);
  const [inRoot, inAbsoluteRoot] = [joinerTo(root), joinerTo(absoluteRoot)];
  const inName = joinerTo(ledByName ? name : "");
  const idOf = (relative: string) => (relative === "" ? name : inName(relative));
  const onSkipped = (relative: string) => options.onSkipped?.(join(root, relative));
  let leftOut = false;
  const enter = (relative: string) => {
    const unwanted = isUnwantedSpeaker(join(absoluteRoot, relative), options.splits);
    leftOut ||= unwanted;
    return !unwanted;
  };
  const transcripts = new Transcripts();
  const tars: string[] = [];
  let hasAudio = false;

  for await (const { relative, error, opaque, siblings = () => [] } of walk(root, { enter, onSkipped })) {
    const path = inAbsoluteRoot(relative);
    const found = error ? { source: inRoot(relative), error } : { source: inRoot(relative) };
    if (hasAudioExtension(relative)) {
      hasAudio = true;
      const known = recognise(path);
      const labelled = !options.detail && !options.passing?.();
      const text =
        labelled && ((known && (await transcripts.of(known))) || (await readSidecar(found.source, siblings)));
      if (known) {
        yield { id: known.id, split: known.split, speaker: known.speaker, ...(text && { text }), ...found };
      } else {
        const entry = { id: idOf(withoutExtension(relative)), split: DEFAULT_SPLIT };
        yield Object.assign(entry, text && { text }, found);
      }
    } else if (hasTarExtension(relative)) {
      tars.push(relative);
    } else if (!isTranscript(relative) && !isSidecar(relative, siblings)) {
      if (opaque) yield { id: idOf(relative), split: subsetOfFolder(path), ...found };
      else onSkipped(relative);
    }
  }
  for (const relative of tars) {
    if (hasAudio || leftOut) onSkipped(relative);
    else yield* listTar(join(root, relative), options);
  }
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
