import { stat } from "node:fs/promises";
import { basename, normalize } from "node:path";
import { hasAudioExtension, withoutExtension } from "./audio-names.js";
import { isHubAddress, listHubDataset } from "./dataset/hub.js";
import { listAnyFolder, listParquetFile } from "./dataset/local.js";
import { isManifest, listManifest } from "./fairseq.js";
import { DEFAULT_SPLIT, type Entry, type ListingOptions } from "./listing.js";
import { isParquet } from "./parquet/file.js";

type Kind = "hub" | "folder" | "file" | "missing";

/** A kind of file that lists utterances. */
interface ListFormat {
  /** Judges by content. */
  matches(path: string): Promise<boolean>;
  list(path: string, options: ListingOptions): AsyncIterable<Entry>;
}

/** The first that matches reads the file. */
const LIST_FORMATS: readonly ListFormat[] = [
  { matches: isParquet, list: listParquetFile },
  { matches: isManifest, list: listManifest },
];

/** Hands each input to its reader, in the order given. */
export async function* listInputs(inputs: readonly string[], options: ListingOptions): AsyncGenerator<Entry> {
  const kinds: Kind[] = [];
  for (const input of inputs) kinds.push(await kindOf(input));
  const severalFolders = kinds.filter((kind) => kind === "folder" || kind === "hub").length > 1;

  for (const [index, input] of inputs.entries()) {
    const format = kinds[index] === "file" ? await listFormatOf(input) : undefined;
    if (kinds[index] === "hub") {
      yield* listHubDataset(input, severalFolders, options);
    } else if (kinds[index] === "folder") {
      yield* listAnyFolder(input, severalFolders, options);
    } else if (format) {
      yield* format.list(input, options);
    } else {
      const id = withoutExtension(options.ids === "path" ? normalize(input) : basename(input));
      yield { id, split: kinds[index] === "file" ? DEFAULT_SPLIT : undefined, source: input };
    }
  }
}

async function listFormatOf(path: string): Promise<ListFormat | undefined> {
  if (hasAudioExtension(path)) return undefined;
  for (const format of LIST_FORMATS) {
    // What can't be read goes to the decoder, which meets the same error and reports it.
    if (await format.matches(path).catch(() => false)) return format;
  }
  return undefined;
}

async function kindOf(path: string): Promise<Kind> {
  if (isHubAddress(path)) return "hub";
  try {
    return (await stat(path)).isDirectory() ? "folder" : "file";
  } catch {
    // The decoder meets the same error, and reports it.
    return "missing";
  }
}
