// Reads tokens back from what speechtok and the original scripts write.

import { existsSync } from "node:fs";
import { readFile } from "node:fs/promises";
import { z } from "zod";
import { indicesBelow, messageOf, parseJson, SpeechError } from "../core/index.js";
import type { Codes } from "../engine/binding.js";
import type { TokenEntry } from "../formats/entry.js";
import { recipePathBeside, runsPathOf } from "../formats/names.js";
import { ownSidecar } from "../formats/shared-stem.js";
import { fileEntries, formatOf } from "../formats/table.js";
import { decodeText } from "../io/encoding.js";
import { readLines } from "../io/lines.js";
import { FileError } from "../io/problems.js";
import { recall } from "../recipes/model-paths.js";
import { embeddedRecipe, type Recipe, readRecipe } from "../recipes/recipe.js";
import { reductionOf } from "../recipes/reduction.js";
import { AudioIds } from "../sequences/audio-ids.js";
import { recordIn } from "../sequences/record.js";
import { type Reduction, restore } from "../tokens/reduction.js";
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

export interface TokenSourceOptions {
  withLabels?: boolean;
  /** Where the audio is, if the file holds a language model's sequences. Default: what the file's own recipe says. */
  audio?: AudioIds;
}

/** Of a language model's sequences, it gives the codes. */
export async function openTokens(
  path: string,
  { withLabels = false, audio }: TokenSourceOptions = {},
): Promise<TokenSource> {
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
  const layout = audio ?? (await recordedAudioIds(place));
  if (layout && recipe?.dedup) {
    const problem = `${path} holds sequences of merged repeats, without their run lengths.`;
    throw new SpeechError("TOKENS_INVALID", `${problem} Give the store that it came from.`);
  }
  return {
    path,
    recipe,
    entries: () => codesOf(withSidecars(path, hasRunsBeside, withLabels), path, layout),
  };
}

/** The file that has a result's recipe: its sidecar, or for Parquet the result itself. */
export async function recipePlaceOf(path: string): Promise<string | undefined> {
  if ((await embeddedRecipe(path)) !== undefined) return path;
  const beside = recipePathBeside(path);
  if (!existsSync(beside)) return ownSidecar(path, ".recipe.json");
  if (formatOf(path)?.recipeBeside) return beside;
  // JSON Lines has a recipe only for sequences, so one beside plain tokens is left from an earlier export.
  for await (const { isSequence } of withSidecars(path, false, false)) return isSequence ? beside : undefined;
  return undefined;
}

/** Where the audio is in the sequences that a recipe describes. Undefined for the recipe of plain tokens. */
export async function recordedAudioIds(place: string | undefined): Promise<AudioIds | undefined> {
  const record = place === undefined ? undefined : recordIn(await contentAt(place), place);
  return record && new AudioIds(record.audio);
}

async function contentAt(place: string): Promise<unknown> {
  return parseJson((await embeddedRecipe(place)) ?? decodeText(await readFile(place)));
}

const statedSchema = z.object({
  tokens: z.object({
    codebookSize: z
      .int()
      .positive()
      .max(2 ** 24),
    frameRate: z.number().positive(),
  }),
});

/** What a file's recipe says of its tokens. Those of release 0.1.0 say nothing. */
export async function statedShapeOf(path: string): Promise<z.output<typeof statedSchema>["tokens"] | undefined> {
  const place = await recipePlaceOf(path);
  return place === undefined ? undefined : statedSchema.safeParse(await contentAt(place)).data?.tokens;
}

/** A token file does not contain its BPE, so look for it in another result or in this machine's cache. */
export async function findBpe(source: TokenSource, other?: TokenSource): Promise<void> {
  const { recipe, path } = source;
  if (!recipe?.bpe || source.reduction) return;
  const shared = other?.recipe?.bpe === recipe.bpe ? other.reduction?.bpe?.path : undefined;
  const file = shared ?? (await recall(recipe.fingerprint)).bpe;
  source.reduction = await reductionOf(recipe, path, file).catch(() => undefined);
}

/**
 * Undoes dedup and BPE. If the BPE is not available, its ids are returned as they are and marked `coded`. `stored` is
 * the number of tokens before that.
 */
export async function framesOf(
  entry: TokenEntry,
  { reduction, recipe }: TokenSource,
): Promise<Codes & { tokens: Int32Array; stored: number; coded?: true }> {
  const { tokens, runLengths, ...layout } = await entry.read();
  const data = Int32Array.from(tokens);
  const asStored = { ...layout, tokens: data, stored: data.length };
  if (!reduction?.bpe) {
    if (recipe?.bpe || (runLengths && runLengths.length !== data.length)) return { ...asStored, coded: true };
    if (!runLengths) return asStored;
  }
  const frames = restore({ data, runLengths: runLengths && Int32Array.from(runLengths) }, reduction ?? { dedup: true });
  return { tokens: frames, shape: [1, frames.length], stored: data.length };
}

async function* storeEntries(store: Store, codebooks: number): AsyncGenerator<TokenEntry> {
  for await (const { id, split, data, runLengths } of readRows(await surveyStore(store))) {
    const tokens = data ?? [];
    const shape = [codebooks, tokens.length / codebooks] as const;
    yield { id, split, absent: !data, read: async () => ({ tokens, shape, runLengths }) };
  }
}

async function* codesOf(
  entries: AsyncIterable<TokenEntry>,
  path: string,
  audio?: AudioIds,
): AsyncGenerator<TokenEntry> {
  for await (const entry of entries) {
    if (entry.isSequence && !audio) {
      const cure = "To decode them, give --template and --offset, or --model with an export of the same layout.";
      throw new SpeechError("TOKENS_INVALID", `${path} holds input_ids, and no record of their layout. ${cure}`);
    }
    if (!audio) yield entry;
    else for (const each of /\.np[yz]$/i.test(path) ? await rowsOfBatch(entry) : [entry]) yield asCodes(each, audio);
  }
}

/** NumPy saves what a model's `generate` gives as `[batch, ids]`. */
async function rowsOfBatch(entry: TokenEntry): Promise<TokenEntry[]> {
  const { tokens, shape } = await entry.read();
  const [rows, length] = shape;
  if (length === 0) return [entry];
  const ids = Array.from(tokens);
  return indicesBelow(rows).map((row) => ({
    ...entry,
    id: rows === 1 ? entry.id : `${entry.id}-${row}`,
    read: async () => ({ tokens: ids.slice(row * length, (row + 1) * length), shape: [1, length] }),
  }));
}

function asCodes(entry: TokenEntry, audio: AudioIds): TokenEntry {
  const read = async () => {
    const stored = await entry.read();
    if (stored.tokens.length === 0) return stored;
    if (stored.shape[0] === 1) return audio.read(stored.tokens);
    throw new SpeechError(
      "TOKENS_INVALID",
      `${entry.id} has ${stored.shape[0]} rows. Give one sequence for each utterance.`,
    );
  };
  return { ...entry, read };
}

/** Reads a file's entries, and adds the ids and run lengths that speechtok writes beside a positional format. */
async function* withSidecars(path: string, dedup: boolean, withLabels: boolean): AsyncGenerator<TokenEntry> {
  const idsPath = ownSidecar(path, ".ids");
  const ids = idsPath ? readLines(idsPath) : undefined;
  const runs = dedup ? fileEntries(runsPathOf(path)) : undefined;
  try {
    for await (const entry of fileEntries(path, withLabels)) {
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
