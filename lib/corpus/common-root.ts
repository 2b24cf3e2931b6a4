import { stat } from "node:fs/promises";
import { dirname, join, resolve } from "node:path";
import { hasAudioExtension } from "./audio-names.js";
import { audioFolderOf, isManifest } from "./fairseq.js";

/** The deepest folder that holds all the inputs' audio, as an absolute path. It does not depend on any selection. */
export async function commonRoot(inputs: readonly string[]): Promise<string> {
  let root: string | undefined;
  for (const input of inputs) {
    const folder = resolve(await folderOf(input));
    root ??= folder;
    while (!`${folder}/`.startsWith(join(root, "/"))) root = dirname(root);
  }
  return root ?? "/";
}

async function folderOf(input: string): Promise<string> {
  if ((await stat(input).catch(() => undefined))?.isDirectory()) return input;
  const listsAudio = !hasAudioExtension(input) && (await isManifest(input).catch(() => false));
  return listsAudio ? audioFolderOf(input) : dirname(input);
}
