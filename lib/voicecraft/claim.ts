// A rerun trusts the files that it finds. So one run at a time has the tree, and all must make their files alike.

import { readdir, readFile, rm } from "node:fs/promises";
import { join } from "node:path";
import { z } from "zod";
import { withLock } from "../../bin/lock.js";
import { SpeechError } from "../errors.js";
import { outputFailure } from "../output/failure.js";
import { PendingFile } from "../output/pending-file.js";
import { MANIFESTS } from "./manifests.js";
import { CODES, PHONEMES, type Tree } from "./tree.js";

type Warn = (message: string) => void;

const madeWithSchema = z.object({
  codes: z.looseObject({ fingerprint: z.string() }),
  phonemes: z.object({ language: z.string(), espeak: z.string() }),
});

export type MadeWith = z.output<typeof madeWithSchema>;

/** Waits for any other run on this tree, and clears what a killed one left. Resolves to the function that lets go. */
export function lockTree({ root }: Tree, warn: Warn): Promise<() => Promise<void>> {
  return new Promise((resolve, reject) => {
    const hold = async () => {
      await removePartialFiles(root);
      await removePartialFiles(join(root, MANIFESTS));
      await new Promise<void>((letGo) =>
        resolve(async () => {
          letGo();
          await released;
        }),
      );
    };
    const onWait = () => warn(`Another run is writing ${root}. Waiting for it to end.`);
    const released = withLock(join(root, ".lock"), hold, { onWait }).catch((error) =>
      reject(outputFailure(root, error)),
    );
  });
}

/** Notes in the tree what its files are made with. Throws if it holds files that were made otherwise. */
export async function recordMaking(tree: Tree, now: MadeWith, warn: Warn): Promise<void> {
  const path = join(tree.root, "made-with.json");
  const earlier = await readFile(path, "utf8")
    .then((text) => madeWithSchema.parse(JSON.parse(text)))
    .catch(() => undefined);
  const [hasCodes, hasPhonemes] = [await tree.holdsAny(CODES), await tree.holdsAny(PHONEMES)];
  const mismatch = (folder: string, what: string) =>
    new SpeechError(
      "MODEL_MISMATCH",
      `${join(tree.root, folder)} holds ${what}. Remove it, or choose another --save_dir.`,
    );

  if (!earlier) {
    if (hasCodes || hasPhonemes) warn(`${tree.root} holds files of unknown making. Those that are whole will be kept.`);
  } else if (hasCodes && earlier.codes.fingerprint !== now.codes.fingerprint) {
    throw mismatch(CODES, "codes of another model, number of codebooks or precision");
  } else if (hasPhonemes && earlier.phonemes.language !== now.phonemes.language) {
    throw mismatch(PHONEMES, `phonemes of the language ${earlier.phonemes.language}`);
  } else if (hasPhonemes && earlier.phonemes.espeak !== now.phonemes.espeak) {
    warn(`The phonemes so far are from espeak-ng ${earlier.phonemes.espeak}, and this is ${now.phonemes.espeak}.`);
  }

  const file = await PendingFile.create(path);
  try {
    await file.append(`${JSON.stringify(now, null, 2)}\n`);
    await file.seal();
    await file.publish();
  } finally {
    await file.discard();
  }
}

async function removePartialFiles(folder: string): Promise<void> {
  for (const name of await readdir(folder).catch(() => [])) {
    if (/^\..+\.[\da-f]{16}\.partial$/.test(name)) await rm(join(folder, name), { force: true });
  }
}
