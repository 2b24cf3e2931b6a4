import { mkdirSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { openCorpus } from "../../dist/corpus/index.js";
import { scratch } from "../support/files.js";

/** A new folder of files, given as paths or as `[path, text]`. Listing never opens audio, so it may be empty. */
export function tree(...files) {
  const root = scratch();
  for (const [path, text = ""] of files.map((file) => [file].flat())) {
    mkdirSync(dirname(join(root, path)), { recursive: true });
    writeFileSync(join(root, path), text);
  }
  return root;
}

export async function collect(corpus) {
  const utterances = [];
  for await (const utterance of corpus) utterances.push(utterance);
  return utterances;
}

export const list = (inputs, options) => collect(openCorpus(inputs, options));

export const idsOf = async (inputs, options) => (await list(inputs, options)).map(({ id }) => id);

export async function inFolder(folder, work) {
  const before = process.cwd();
  process.chdir(folder);
  try {
    return await work();
  } finally {
    process.chdir(before);
  }
}
