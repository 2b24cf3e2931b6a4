// A rerun trusts the files that it finds. So only one run at a time may write the tree, or a given shard of it, and
// every run must use the same model and phoneme settings.

import { readdir, readFile, rm } from "node:fs/promises";
import { dirname, join } from "node:path";
import { z } from "zod";
import { withLock } from "../../../bin/lock.js";
import { isNewerThan, parseJson, SpeechError } from "../../core/index.js";
import { CODES, MADE_WITH } from "../../formats/voicecraft-codes.js";
import { writeWhole } from "../../io/pending-file.js";
import { outputFailure } from "../../io/write-failure.js";
import { isOfModel, type Model, type Recipe, readRecipe } from "../../recipes/recipe.js";
import { MANIFESTS } from "./manifests.js";
import { PHONEMES, type Tree } from "./tree.js";

const VERSION = 1;

type Warn = (message: string) => void;

const madeWithSchema = z.object({
  codes: z.looseObject({ fingerprint: z.string() }),
  phonemes: z.object({ language: z.string(), lowercase: z.boolean().default(false), espeak: z.string() }),
});

export type MadeWith = z.output<typeof madeWithSchema>;

/** Takes the lock at `path`. Resolves to the function that releases it. */
export function lock(path: string, onWait: () => void): Promise<() => Promise<void>> {
  return new Promise((resolve, reject) => {
    const hold = () =>
      new Promise<void>((letGo) =>
        resolve(async () => {
          letGo();
          await released;
        }),
      );
    const released = withLock(path, hold, { onWait }).catch((error) => reject(outputFailure(dirname(path), error)));
  });
}

/**
 * Locks the tree, and removes the partial files of a killed run. Resolves to the function that unlocks it.
 * @param quietMs - How long to wait for another run before warning about it.
 */
export async function lockTree({ root }: Tree, warn: Warn, quietMs = 0): Promise<() => Promise<void>> {
  let timer: NodeJS.Timeout | undefined;
  const unlock = await lock(join(root, ".lock"), () => {
    timer = setTimeout(warn, quietMs, `Another run is writing ${root}. Waiting for it to end.`);
  }).finally(() => clearTimeout(timer));
  await Promise.allSettled([root, join(root, MANIFESTS)].map(removePartialFiles));
  return unlock;
}

/**
 * Throws if the tree holds files that were made with another model or other phoneme settings.
 * @param busy - Whether another shard is running. It counts even if it has not written any files yet.
 */
export async function requireAlike(tree: Tree, now: MadeWith, warn: Warn, busy = false): Promise<void> {
  const path = join(tree.root, MADE_WITH);
  const recorded = parseJson(await readFile(path, "utf8").catch(() => ""));
  if (isNewerThan(VERSION, recorded)) {
    throw new SpeechError("OUTPUT_FAILED", `${tree.root} was written by a newer speechtok. Upgrade to go on with it.`);
  }
  const earlier = madeWithSchema.safeParse(recorded).data;
  const [hasCodes, hasPhonemes] = [await tree.holdsAny(CODES), await tree.holdsAny(PHONEMES)];
  const mismatch = (folder: string, what: string) => {
    const cure = `Remove ${busy ? tree.root : "it"}, or choose another --save_dir.`;
    return new SpeechError("MODEL_MISMATCH", `${join(tree.root, folder)} holds ${what}. ${cure}`);
  };

  if (!earlier) {
    if (hasCodes || hasPhonemes) warn(`${tree.root} holds files of unknown making. Those that are whole will be kept.`);
  } else if ((hasCodes || busy) && earlier.codes.fingerprint !== now.codes.fingerprint) {
    throw mismatch(CODES, "codes of another model, number of codebooks or precision");
  } else if ((hasPhonemes || busy) && earlier.phonemes.language !== now.phonemes.language) {
    throw mismatch(PHONEMES, `phonemes of the language ${earlier.phonemes.language}`);
  } else if ((hasPhonemes || busy) && earlier.phonemes.lowercase !== now.phonemes.lowercase) {
    throw mismatch(PHONEMES, `phonemes that were made ${earlier.phonemes.lowercase ? "with" : "without"} --lowercase`);
  } else if (hasPhonemes && earlier.phonemes.espeak !== now.phonemes.espeak) {
    warn(`The phonemes so far are from espeak-ng ${earlier.phonemes.espeak}, and this is ${now.phonemes.espeak}.`);
  }
}

/** The recipe of the tree's codes, if this model made them, in whatever precision. */
export async function begunIn(tree: Tree, model: Omit<Model, "precision">): Promise<Recipe | undefined> {
  const recipe = await readRecipe(join(tree.root, MADE_WITH)).catch(() => undefined);
  return recipe && (await isOfModel(recipe, model)) ? recipe : undefined;
}

export function recordMadeWith(tree: Tree, now: MadeWith): Promise<void> {
  return writeWhole(join(tree.root, MADE_WITH), [`${JSON.stringify({ version: VERSION, ...now }, null, 2)}\n`]);
}

async function removePartialFiles(folder: string): Promise<void> {
  for (const name of await readdir(folder).catch(() => [])) {
    if (/^\..+\.[\da-f]{16}\.partial$/.test(name)) await rm(join(folder, name), { force: true });
  }
}
