import { stat } from "node:fs/promises";
import { basename, normalize } from "node:path";
import { withoutExtension } from "./audio-names.js";
import { listFolder } from "./folder.js";
import { DEFAULT_SPLIT, type Entry, type ListingOptions } from "./listing.js";

type Kind = "folder" | "file" | "missing";

/** Hands each input to its reader, in the order given. */
export async function* listInputs(inputs: readonly string[], options: ListingOptions): AsyncGenerator<Entry> {
  const kinds: Kind[] = [];
  for (const input of inputs) kinds.push(await kindOf(input));
  const severalFolders = kinds.filter((kind) => kind === "folder").length > 1;

  for (const [index, input] of inputs.entries()) {
    if (kinds[index] === "folder") {
      yield* listFolder(input, severalFolders, options);
    } else {
      const id = withoutExtension(options.ids === "path" ? normalize(input) : basename(input));
      yield { id, split: kinds[index] === "file" ? DEFAULT_SPLIT : undefined, source: input };
    }
  }
}

async function kindOf(path: string): Promise<Kind> {
  try {
    return (await stat(path)).isDirectory() ? "folder" : "file";
  } catch {
    // The decoder meets the same error, and reports it.
    return "missing";
  }
}
