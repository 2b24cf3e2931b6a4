import { basename, join, posix, resolve } from "node:path";
import { hasAudioExtension, withoutExtension } from "./audio-names.js";
import { isTranscript, recognise, subsetOfFolder, Transcripts } from "./librispeech.js";
import { DEFAULT_SPLIT, type Entry, type ListingOptions } from "./listing.js";
import { walk } from "./walk.js";

/** Lists the audio under a folder. With `ledByName`, ids that come from paths start with the folder's name. */
export async function* listFolder(root: string, ledByName: boolean, options: ListingOptions): AsyncGenerator<Entry> {
  const absoluteRoot = resolve(root);
  const name = basename(absoluteRoot);
  const idOf = (relative: string) => (relative === "" ? name : posix.join(ledByName ? name : "", relative));
  const onSkipped = (relative: string) => options.onSkipped?.(join(root, relative));
  const enter = (relative: string) => !isUnwantedSpeaker(join(absoluteRoot, relative), options.splits);
  const transcripts = new Transcripts();

  for await (const { relative, error, opaque } of walk(root, { enter, onSkipped })) {
    const path = join(absoluteRoot, relative);
    const found = { source: join(root, relative), ...(error && { error }) };
    if (hasAudioExtension(relative)) {
      const known = recognise(path);
      if (known) {
        const text = await transcripts.of(known);
        yield { id: known.id, split: known.split, speaker: known.speaker, ...(text && { text }), ...found };
      } else {
        yield { id: idOf(withoutExtension(relative)), split: DEFAULT_SPLIT, ...found };
      }
    } else if (!isTranscript(relative)) {
      if (opaque) yield { id: idOf(relative), split: subsetOfFolder(path), ...found };
      else onSkipped(relative);
    }
  }
}

/** Speakers are left out, not whole subsets: a folder named after one archive often holds others unpacked. */
function isUnwantedSpeaker(path: string, splits: ReadonlySet<string> | undefined): boolean {
  // A file that breaks the layout is in the default split wherever it lies.
  if (!splits || splits.has(DEFAULT_SPLIT)) return false;
  const subset = subsetOfFolder(path);
  return subset !== undefined && subset !== basename(path) && !splits.has(subset);
}
