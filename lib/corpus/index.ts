import { createHash, type Hash } from "node:crypto";
import { stat } from "node:fs/promises";
import { basename } from "node:path";
import { isDeferred, placeOf, SpeechError, throwIfAborted, type Utterance } from "../core/index.js";
import { durationTest } from "./duration-filter.js";
import type { Eventually } from "./eventually.js";
import { listManifest } from "./fairseq.js";
import { Condition } from "./fields/condition.js";
import { FieldFilter } from "./fields/filter.js";
import { listInputs } from "./inputs.js";
import { DEFAULT_SPLIT, type Entry, sidePass } from "./listing.js";
import { checkSelection, type JobCorpusOptions, type Selection } from "./options.js";
import { SeenIds } from "./seen-ids.js";
import type { Listed } from "./segmenting/segmenter.js";
import type { Segmenting } from "./segmenting/settings.js";
import type { Recording } from "./segments/recording.js";
import { RecordingCache } from "./segments/recording-cache.js";
import { Segment } from "./segments/segment.js";
import { type Shard, shardOfFiles, shardRange } from "./shard.js";

export { rootOf as manifestRoot } from "./fairseq.js";
export type { JobCorpusOptions } from "./options.js";
export { parseShard } from "./shard.js";

/** Like `openCorpus`, but also takes the options that only jobs have. */
export function listCorpus(
  inputs: string | readonly string[],
  options: JobCorpusOptions = {},
): AsyncIterable<Utterance> {
  const selection = checkSelection(inputs, options);
  return { [Symbol.asyncIterator]: () => new Listing({ ...selection, iteration: {} }).utterances() };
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

/**
 * Counts the utterances that `listCorpus` gives, or the recordings that it cuts. For a Parquet file, it reads only the footer.
 * @param how - With `cheaply`, it throws sooner than unpack a gzipped tar file.
 */
export async function countCorpus(
  inputs: readonly string[],
  options: JobCorpusOptions,
  how: Pick<Selection, "signal" | "cheaply"> = {},
): Promise<number> {
  const selection = { ...checkSelection(inputs, options), ...how, iteration: {} };
  const share = await shareOf(selection);
  return share.counted ? share.end - share.start : countSelected(selection, share.packs);
}

/** A shard's work: the positions `[start, end)` among the rows of some tar or Parquet files, or of all inputs. */
interface Share {
  start: number;
  end: number;
  /** Whether `end` is exact, and not just a limit. */
  counted?: true;
  packs?: { first: number; end: number };
}

async function shareOf(selection: Selection): Promise<Share> {
  const { shard, limit } = selection;
  const [names, ids] = [createHash("sha256"), createHash("sha256")];
  const packCount = shard && limit === Number.POSITIVE_INFINITY ? await countPacks(selection, names) : 0;
  const packs = shard && packCount > 0 ? shardOfFiles(shard, packCount) : undefined;
  if (packs) selection.onDivided?.({ digest: names.digest("hex") });
  const part = packs ? packs.part : shard;
  if (!part || part.count === 1) return { start: 0, end: limit, packs };
  const total = await countSelected(selection, packs, selection.onDivided && ids);
  if (!packs) selection.onDivided?.({ digest: ids.digest("hex"), ...(!selection.segmenting && { total }) });
  const [start, end] = shardRange(part, total);
  return { start, end, counted: true, packs };
}

/** Counts the selected tar and Parquet files without opening them. Returns 0 if anything else is selected too. */
async function countPacks(selection: Selection, names: Hash): Promise<number> {
  let total = 0;
  for await (const { pack, split, source } of select(sidePass(selection, "splits"))) {
    if (!pack) return 0;
    names.update(`${split}\0${basename(placeOf(source))}\0`);
    total++;
  }
  return total;
}

/** Whether a field is known before a recording is cut. A condition on any other waits for the segments. */
function isOfRecording(field: string, { segment }: Pick<JobCorpusOptions, "segment">): boolean {
  // Subtitles may name the speakers.
  return field === "speaker" ? segment !== "subtitles" : !["id", "text", "start", "end", "duration"].includes(field);
}

/** The conditions that apply to whole recordings. */
export function whereOfRecordings(options: JobCorpusOptions): string[] {
  return [options.where ?? []].flat().filter((text) => isOfRecording(new Condition(text).field, options));
}

/** One iteration of a corpus. */
class Listing {
  readonly #selection: Selection;
  readonly #filter: FieldFilter;
  readonly #fitsDuration: ReturnType<typeof durationTest>;

  constructor(selection: Selection) {
    const warn = selection.onWarning && onceEach(selection.onWarning);
    this.#filter = new FieldFilter(selection.fields, warn, selection.onLeftOut);
    const onField = selection.fields || selection.onLeftOut ? this.#filter.onField : undefined;
    this.#selection = { ...selection, warn, onField };
    this.#fitsDuration = durationTest(selection);
  }

  utterances(): AsyncIterator<Utterance> {
    const { choose = (all) => all, segmenting } = this.#selection;
    const inputs = choose(this.#inputs());
    return segmenting ? this.#segments(inputs as AsyncIterable<Listed>, segmenting) : inputs[Symbol.asyncIterator]();
  }

  async *#inputs(): AsyncGenerator<Utterance> {
    const selection = this.#selection;
    await requireAudioRoot(selection.audioRoot);
    await requireSplits(selection);
    const share = await shareOf(selection);
    const { start, end, packs } = share;
    if (start === end) return;

    // Earlier shards are listed too, so that what is a duplicate does not depend on the sharding.
    const seen = new SeenIds();
    const recordings = new RecordingCache(() => segmentsIn(selection, share));
    let [ordinal, kept] = [0, 0];
    const selector = new Selector({ ...selection, passing: () => ordinal < start }, packs);
    for await (const entry of selector.entries) {
      if (!selector.takes(entry)) continue;
      throwIfAborted(selection.signal);
      const first = entry.error ? undefined : seen.claim(entry.id, placeOf(entry.source));
      if (ordinal >= start) {
        if (first !== undefined) entry.error = duplicate(entry, first);
        if (entry.source instanceof Segment) entry.source.share(recordings, ordinal);
        const listed = Object.assign(entry, { ordinal });
        const judged = selection.segmenting ? this.#judgeRecording(listed) : this.#judge(listed);
        const utterance = judged instanceof Promise ? await judged : judged;
        if (!utterance.dropped && !utterance.error) kept++;
        yield utterance;
      }
      if (++ordinal === end) break;
    }
    selector.finish();
    this.#filter.finish(kept === 0 && !selection.shard);
  }

  async *#segments(inputs: AsyncIterable<Listed>, how: Segmenting): AsyncGenerator<Utterance> {
    // The VAD's code is loaded only for those who need it.
    const { segmentsOf } = await import("./segmenting/segmenter.js");
    let ordinal = 0;
    for await (const entry of segmentsOf(inputs, how, this.#selection)) {
      throwIfAborted(this.#selection.signal);
      yield this.#judge(Object.assign(entry, { ordinal: ordinal++ }));
    }
  }

  #judge(entry: Listed): Eventually<Utterance> {
    const utterance = this.#filter.apply(entry);
    if (!this.#fitsDuration || utterance.error || utterance.dropped) return utterance;
    return this.#fitsDuration(utterance).then((fits) =>
      fits ? utterance : Object.assign(utterance, { dropped: true as const }),
    );
  }

  #judgeRecording(entry: Listed): Listed {
    this.#filter.judge(entry, (field) => isOfRecording(field, this.#selection));
    return entry;
  }
}

function onceEach(tell: (message: string) => void): (topic: string, message: string) => void {
  const told = new Set<string>();
  return (topic, message) => {
    if (!told.has(topic)) tell(message);
    told.add(topic);
  };
}

async function* segmentsIn(selection: Selection, { start, end, packs }: Share): AsyncGenerator<[Recording, number]> {
  let ordinal = 0;
  for await (const { source } of select(sidePass(selection, "rows"), packs)) {
    if (ordinal >= start && source instanceof Segment) yield [source.recording, ordinal];
    if (++ordinal === end) return;
  }
}

/** Yields the entries of the wanted splits, and unreadable ones that might belong to one, so that they get reported. */
async function* select(selection: Selection, packs?: Share["packs"]): AsyncGenerator<Entry & { split: string }> {
  const selector = new Selector(selection, packs);
  for await (const entry of selector.entries) if (selector.takes(entry)) yield entry;
  selector.finish();
}

/** The steps of `select`, for the main listing to take itself. A generator in between would slow that by a tenth. */
class Selector {
  readonly entries: AsyncIterable<Entry>;
  readonly #fallback: string;
  #isEmpty: boolean;

  constructor(
    private readonly selection: Selection,
    packs: Share["packs"],
  ) {
    let pack = -1;
    const takesPack = packs && (() => ++pack >= packs.first && pack < packs.end);
    this.entries = listInputs(selection.inputs, { ...selection, takesPack });
    [this.#fallback = DEFAULT_SPLIT] = selection.splits ?? [];
    this.#isEmpty = !packs;
  }

  takes(entry: Entry): entry is Entry & { split: string } {
    this.#isEmpty = false;
    entry.split ??= this.#fallback;
    return this.selection.splits?.has(entry.split) ?? true;
  }

  finish(): void {
    if (this.#isEmpty) throw noAudio(this.selection.inputs);
  }
}

function countSelected(selection: Selection, packs: Share["packs"], ids?: Hash): Promise<number> {
  const entries = select(sidePass(selection, "rows"), packs);
  return count(entries, selection.limit, selection.signal, ids);
}

async function requireAudioRoot(root: string | undefined): Promise<void> {
  if (root === undefined || (await stat(root).catch(() => undefined))?.isDirectory()) return;
  throw new SpeechError("NO_INPUT", `${root}: The audio root is not a folder. Check the path.`);
}

async function count(entries: AsyncIterable<Entry>, limit?: number, signal?: AbortSignal, ids?: Hash): Promise<number> {
  let total = 0;
  for await (const { id } of entries) {
    ids?.update(`${id}\0`);
    throwIfAborted(signal);
    if (++total === limit) break;
  }
  return total;
}

/** A misspelt split must fail before the others are worked on, and also when `limit` ends the listing early. */
async function requireSplits(selection: Selection): Promise<void> {
  const { inputs, splits } = selection;
  const outline = sidePass(selection, "splits");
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
  const cure =
    "In a folder, audio is known by its extension (.wav, .flac, .mp3, ...); name any other file, such as a manifest, directly. A manifest needs a row or more.";
  return new SpeechError("NO_INPUT", `There is no audio in ${nameInputs(inputs)}. ${cure}`);
}

function duplicate({ id, source, manifest }: Entry, first: string): SpeechError {
  const cure =
    source instanceof Segment
      ? "Give each segment an id of its own."
      : isDeferred(source)
        ? "--ids path gives each Parquet row an id from its file and its number. In a manifest, remove one of the rows."
        : manifest
          ? "Remove one of the rows. If their manifests have different roots, --ids path tells them apart."
          : "Rename or move one of them. If you named both, from different folders, --ids path tells them apart.";
  return new SpeechError("DUPLICATE_ID", `${placeOf(source)}: The id "${id}" is already that of ${first}. ${cure}`);
}

function nameInputs(inputs: readonly string[]): string {
  return inputs.length <= 3 ? inputs.join(", ") : `${inputs[0]} and ${inputs.length - 1} other inputs`;
}

export function silenceWarning(id: string, place: string): string {
  return `No speech was found in ${id} (${place}), so it gives no utterance.`;
}
