// Reads tokens back from what speechtok and the original scripts write.

import { existsSync } from "node:fs";
import { messageOf, parseJson, SpeechError } from "../core/index.js";
import type { TokenEntry } from "../formats/entry.js";
import { runsPathOf } from "../formats/names.js";
import { ownSidecar } from "../formats/shared-stem.js";
import { fileEntries } from "../formats/table.js";
import { readLines } from "../io/lines.js";
import { FileError } from "../io/problems.js";
import { embeddedRecipe, type Recipe, readRecipe } from "../recipes/recipe.js";
import type { Reduction } from "../tokens/reduction.js";
import { isStore, readRows, readTokenStore, type Store, storeReduction, surveyStore } from "./index.js";

export type { TokenEntry };

export interface TokenSource {
  path: string;
  recipe?: Recipe;
  /** The codebook size and the reduction are known only for a store. */
  codebookSize?: number;
  reduction?: Reduction;
  /** Reads afresh at each call. An unfinished store gives the rows that are done so far. */
  entries(): AsyncGenerator<TokenEntry>;
}

export async function openTokens(path: string): Promise<TokenSource> {
  if (isStore(path)) {
    const store = await readTokenStore(path);
    const { recipe, layout } = store;

    const { codebookSize, codebooks } = layout;
    const reduction = await storeReduction(store);
    return { path, recipe, codebookSize, reduction, entries: () => storeEntries(store, codebooks) };
  }
  if (!existsSync(path)) throw new SpeechError("NO_INPUT", `${path} does not exist. Check the path.`);
  const place = await recipePlaceOf(path);
  const recipe = place === undefined ? undefined : await readRecipe(place);
  // A file that holds its own recipe holds its run lengths too.
  const hasRunsBeside = recipe ? recipe.dedup === true && place !== path : existsSync(runsPathOf(path));
  return { path, recipe, entries: () => withSidecars(path, hasRunsBeside) };
}

/** The file that has a result's recipe: its sidecar, or for Parquet the result itself. */
export async function recipePlaceOf(path: string): Promise<string | undefined> {
  return (await embeddedRecipe(path)) === undefined ? ownSidecar(path, ".recipe.json") : path;
}

async function* storeEntries(store: Store, codebooks: number): AsyncGenerator<TokenEntry> {
  for await (const { id, split, data, runLengths } of readRows(await surveyStore(store))) {
    const tokens = data ?? [];
    const shape = [codebooks, tokens.length / codebooks] as const;
    yield { id, split, absent: !data, read: async () => ({ tokens, shape, runLengths }) };
  }
}

/** Reads a file's entries, and adds the ids and run lengths that speechtok writes beside a positional format. */
async function* withSidecars(path: string, dedup: boolean): AsyncGenerator<TokenEntry> {
  const idsPath = ownSidecar(path, ".ids");
  const ids = idsPath ? readLines(idsPath) : undefined;
  const runs = dedup ? fileEntries(runsPathOf(path)) : undefined;
  try {
    for await (const entry of fileEntries(path)) {
      const line = (await ids?.next())?.value?.text;
      const lengths: TokenEntry | undefined = (await runs?.next())?.value;
      yield {
        ...entry,
        ...(line && { id: line.startsWith('"') ? String(parseJson(line) ?? line) : line, unnamed: false }),
        ...(lengths && { read: async () => ({ ...(await entry.read()), runLengths: (await lengths.read()).tokens }) }),
      };
    }
  } catch (cause) {
    const isAbsent = cause instanceof FileError ? cause.fault === "absent" : (cause as SpeechError).code === "NO_INPUT";
    const code = isAbsent ? "NO_INPUT" : "TOKENS_INVALID";
    const message = cause instanceof SpeechError ? cause.message : `${path} can't be read (${messageOf(cause)}).`;
    throw new SpeechError(code, message, { cause });
  } finally {
    await ids?.return();
    await runs?.return(undefined);
  }
}
