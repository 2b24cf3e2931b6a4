import { throwIfAborted } from "../abort.js";
import { SpeechError } from "../errors.js";
import { listManifest } from "./fairseq.js";
import { listInputs } from "./inputs.js";
import { DEFAULT_SPLIT, type Entry } from "./listing.js";
import { type CorpusOptions, checkSelection, type Selection } from "./options.js";
import { SeenIds } from "./seen-ids.js";
import { type Shard, shardRange } from "./shard.js";
import { isDeferred, placeOf, type Utterance } from "./utterance.js";

export { rootOf as manifestRoot } from "./fairseq.js";
export type { CorpusOptions } from "./options.js";
export { parseShard } from "./shard.js";

/**
 * Lists audio files, folders, fairseq manifests, Parquet files and `hf://datasets/OWNER/NAME` as utterances. Nothing is read before iteration, and each iteration lists afresh.
 * @param inputs - Paths, taken in order. A folder gives the audio under it, sorted by the UTF-8 bytes of the paths.
 * @returns Utterances. One that can't be used, such as the second with an id, keeps its place and has an `error`.
 * @throws {@link SpeechError} `INVALID_ARGUMENT` at once; `NO_INPUT` from the iteration, before any utterance, if there
 * is no audio or a `split` does not exist.
 * @example `for await (const { id, text } of openCorpus("LibriSpeech", { split: "dev-clean" })) console.log(id, text);`
 */
export function openCorpus(inputs: string | readonly string[], options: CorpusOptions = {}): AsyncIterable<Utterance> {
  const selection = checkSelection(inputs, options);
  return { [Symbol.asyncIterator]: () => utterances({ ...selection, opened: new Map() }) };
}

/**
 * Lists a fairseq manifest as the drop-ins need it: whatever the file's name, and by position, so that a path may
 * repeat. A manifest without rows is an empty listing. Each iteration reads the file afresh.
 * @throws {@link SpeechError} from the iteration: `NO_INPUT` if the file can't be read, `MANIFEST_INVALID` if it does
 * not start like a manifest.
 */
export function openManifest(path: string, shard?: Shard): AsyncIterable<Utterance> {
  const rows = () => listManifest(path, { ids: "name" });
  return {
    async *[Symbol.asyncIterator]() {
      const [start, end] = shard ? shardRange(shard, await count(rows())) : [0, Number.POSITIVE_INFINITY];
      if (start === end) return;
      let ordinal = 0;
      for await (const entry of rows()) {
        if (ordinal >= start) yield { ...entry, ordinal };
        if (++ordinal === end) return;
      }
    },
  };
}

/** The number of utterances that `openCorpus` gives. Of a Parquet file, only the footer is read. */
export async function countCorpus(
  inputs: readonly string[],
  options: CorpusOptions,
  signal?: AbortSignal,
): Promise<number> {
  const selection = { ...checkSelection(inputs, options), signal };
  const total = await countSelected(selection);
  const [start, end] = selection.shard ? shardRange(selection.shard, total) : [0, total];
  return end - start;
}

async function* utterances(selection: Selection): AsyncGenerator<Utterance> {
  await requireSplits(selection);
  const [start, end] = selection.shard
    ? shardRange(selection.shard, await countSelected(selection))
    : [0, selection.limit];
  if (start === end) return;

  // Earlier shards are listed too, so that what is a duplicate does not depend on the sharding.
  const seen = new SeenIds();
  let ordinal = 0;
  for await (const entry of select(selection)) {
    const first = entry.error ? undefined : seen.claim(entry.id, placeOf(entry.source));
    if (ordinal >= start) yield { ...entry, ordinal, ...(first !== undefined && { error: duplicate(entry, first) }) };
    if (++ordinal === end) return;
  }
}

/** The entries of the wanted splits. What is unreadable and might belong to one is kept, so that it gets reported. */
async function* select(selection: Selection): AsyncGenerator<Entry & { split: string }> {
  const [fallback = DEFAULT_SPLIT] = selection.splits ?? [];
  let empty = true;
  for await (const entry of listInputs(selection.inputs, selection)) {
    empty = false;
    const split = entry.split ?? fallback;
    if (selection.splits?.has(split) ?? true) yield { ...entry, split };
  }
  if (empty) throw noAudio(selection.inputs);
}

function countSelected(selection: Selection): Promise<number> {
  return count(select({ ...selection, detail: "rows", onSkipped: undefined }), selection.limit, selection.signal);
}

async function count(entries: AsyncIterable<Entry>, limit?: number, signal?: AbortSignal): Promise<number> {
  let total = 0;
  for await (const _ of entries) {
    throwIfAborted(signal);
    if (++total === limit) break;
  }
  return total;
}

/** A misspelt split must fail before the others are worked on, and also when `limit` ends the listing early. */
async function requireSplits(selection: Selection): Promise<void> {
  const { inputs, splits } = selection;
  const outline = { ...selection, detail: "splits", onSkipped: undefined } as const;
  if (!splits) return;
  const missing = new Set(splits);
  for await (const { split } of listInputs(inputs, outline)) {
    if (split !== undefined && missing.delete(split) && missing.size === 0) return;
  }

  const found = new Set<string>();
  let unreadable: string | undefined;
  for await (const { split, source } of listInputs(inputs, { ...outline, splits: undefined })) {
    if (split === undefined) unreadable ??= placeOf(source);
    else found.add(split);
  }
  if (found.size === 0 && unreadable === undefined) throw noAudio(inputs);
  const sentences = [
    `There is no split named ${[...missing].join(" or ")} in ${nameInputs(inputs)}.`,
    found.size > 0 && `Choose among the splits found: ${[...found].join(", ")}.`,
    unreadable !== undefined && `Check ${unreadable}, which is missing or can't be read.`,
  ];
  throw new SpeechError("NO_INPUT", sentences.filter(Boolean).join(" "));
}

function noAudio(inputs: readonly string[]): SpeechError {
  const cure = "In a folder, audio is known by its extension (.wav, .flac, .mp3, ...); name any other file directly.";
  return new SpeechError("NO_INPUT", `There is no audio in ${nameInputs(inputs)}. ${cure}`);
}

function duplicate({ id, source, manifest }: Entry, first: string): SpeechError {
  const cure = isDeferred(source)
    ? "--ids path gives each row an id from its file and its number."
    : manifest
      ? "Remove one of the rows. If their manifests have different roots, --ids path tells them apart."
      : "Rename or move one of them. If you named both, from different folders, --ids path tells them apart.";
  return new SpeechError("DUPLICATE_ID", `${placeOf(source)}: The id "${id}" is already that of ${first}. ${cure}`);
}

function nameInputs(inputs: readonly string[]): string {
  return inputs.length <= 3 ? inputs.join(", ") : `${inputs[0]} and ${inputs.length - 1} other inputs`;
}
