import { SpeechError, sumOf, usageError } from "../../core/index.js";
import { recipeInWords } from "../../recipes/in-words.js";
import { rowsAtOwnRates } from "../../tokens/layout.js";
import { mergeRuns } from "../../tokens/reduction.js";
import { type Usage, usageOf } from "../../tokens/usage.js";
import { type Alignments, openAlignments } from "./alignments.js";
import { Distribution, type Spread } from "./distribution.js";
import { type LabelOptions, PhoneCounts, type PhoneQuality } from "./phone-counts.js";
import { type JudgedRow, openSubject } from "./subject.js";
import { type View, Views } from "./views.js";
import { Worst } from "./worst.js";

const LISTED = 10;
const LISTED_FAILURES = 50;
const LISTED_PHONES = 100;
const MOST_TEXT = 300;

export interface ReportOptions extends LabelOptions {
  alignments?: string[];
  tier?: string;
  split?: string[];
  /** The views that list all their values. */
  by?: string[];
  /** For a file that does not state its own. */
  frameRate?: number;
}

export interface CodebookFigures extends Usage, Partial<PhoneQuality> {
  /** The number of frames that have each code. */
  counts: number[];
}

export interface PhoneFigures extends PhoneQuality {
  utterances: number;
  /** The number of label and token pairs that were counted. */
  frames: number;
  labels: number;
  /** This and `wrongLength` count the utterances that were left out. */
  unaligned: number;
  wrongLength: number;
  commonest: { label: string; share: number; code: number; clusterPurity: number }[];
}

/**
 * Codes, runs and phones are counted by frame, with dedup and BPE undone. Single figures are of the first codebook.
 * Where a file does not state its frame rate, every figure in seconds is NaN, which JSON gives as null.
 */
export interface Report extends Usage {
  store: string;
  /** These two are null for a file without a recipe. */
  fingerprint: string | null;
  model: string | null;
  finished: boolean;
  utterances: number;
  failed: number;
  dropped: number;
  hours: number;
  frameRate: number;
  /** The number of tokens as they are stored, over all codebooks, each at its own rate. */
  tokens: number;
  tokensPerSecond: number;
  /** Bits per second if every stored token takes the same number of bits. Run lengths are not counted. */
  bitrate: number;
  /** Bits per second if the frames were entropy coded, so that frequent codes take fewer bits. */
  entropyBitrate: number;
  codebookSize: number;
  collapsed: boolean;
  codebooks: CodebookFigures[];
  runLengths: Spread;
  /** The utterances' durations, in seconds. */
  durations: Spread;
  longestRuns: { id: string; text?: string; code: number; frames: number; seconds: number }[];
  failures: { byCode: Record<string, number>; first: { id: string; code: string; message: string }[] };
  phones?: PhoneFigures;
  /** By split, by speaker and by each kept field. */
  by: Record<string, View>;
  warnings: string[];
}

export async function reportOn(path: string, options: ReportOptions): Promise<Report> {
  const subject = await openSubject(path, options.frameRate);
  const { codebooks, codes, ids, frameRate, recipe } = subject;
  const shape = { codebooks, codes, frameRate };
  if (options.alignments && Number.isNaN(frameRate)) {
    throw usageError(`${path} does not state its frame rate, which --alignments needs. Give --frame-rate.`);
  }
  const phones =
    options.alignments && new PhoneTally(await openAlignments(options.alignments, options.tier), shape, options);
  const tally = new Tally(shape, subject.strides, new Views(options.by));
  const absent = new Set(options.split);
  for await (const row of subject.rows()) {
    if (options.split?.includes(row.split ?? "") === false) continue;
    absent.delete(row.split ?? "");
    tally.add(row);
    await phones?.add(row.id, row.frames);
  }
  if (absent.size > 0) {
    throw new SpeechError("NO_INPUT", `${path} has no split named ${[...absent].join(" or ")}. Check --split.`);
  }

  const seconds = Number.isNaN(frameRate) ? frameRate : tally.durations.sum;
  const perSecond = (amount: number) => (seconds === 0 ? 0 : amount / seconds);
  const aligned = phones?.figures();
  const books = tally.counts.map((counts, book) => ({
    ...usageOf(counts),
    ...phones?.counts.quality(book),
    counts: [...counts],
  }));
  const collapses = books.flatMap((figures, book) =>
    collapseOf(figures, codebooks > 1 ? `Codebook ${book}` : "The codebook"),
  );
  const warnings = [
    ...collapses,
    ...subject.warnings,
    aligned?.unaligned && `${aligned.unaligned} utterances have no alignment, and are left out of the phone figures.`,
    aligned?.wrongLength && `${aligned.wrongLength} alignments are not as long as their utterances, and are left out.`,
  ];
  return {
    store: path,
    fingerprint: recipe?.fingerprint ?? null,
    model: recipe ? recipeInWords(recipe) : null,
    finished: subject.finished,
    utterances: tally.utterances,
    failed: tally.failed,
    dropped: tally.dropped,
    hours: seconds / 3600,
    frameRate,
    tokens: tally.tokens,
    tokensPerSecond: perSecond(tally.tokens),
    bitrate: perSecond(tally.tokens * Math.log2(ids)),
    entropyBitrate: perSecond(sumOf(books.map(({ counts, perplexity }) => sumOf(counts) * Math.log2(perplexity)))),
    codebookSize: shape.codes,
    ...usageOf(tally.counts[0] ?? new Float64Array()),
    collapsed: collapses.length > 0,
    phones: aligned,
    by: tally.views.figures(path),
    warnings: warnings.filter((warning) => typeof warning === "string"),
    failures: tally.failures,
    longestRuns: tally.longestRuns.items,
    runLengths: tally.runLengths.spread(),
    durations: tally.durations.spread(),
    codebooks: books,
  };
}

/** Warns if too few codes are in use. A small corpus can't use many, so the threshold also depends on its size. */
function collapseOf({ used, perplexity, counts }: CodebookFigures, name: string): string[] {
  const frames = sumOf(counts);
  const reachable = Math.min(counts.length, frames / 10);
  const dominated = frames >= 50 && counts.length > 2 && counts.some((count) => count > 0.75 * frames);
  if (!dominated && perplexity >= 0.1 * reachable && used >= 0.25 * reachable) return [];
  const cure = "Check the encoder, the layer and the audio; train on more speech, or RepCodec with --revive-codes.";
  const usage = `${used} of ${counts.length} codes are used, with a perplexity of ${perplexity.toFixed(1)}`;
  return [`${name} has collapsed: ${usage}. ${cure}`];
}

type Shape = ConstructorParameters<typeof PhoneCounts>[0];

class Tally {
  utterances = 0;
  failed = 0;
  dropped = 0;
  tokens = 0;
  readonly counts: Float64Array[];
  readonly durations = new Distribution(10);
  readonly runLengths = new Distribution();
  readonly longestRuns = new Worst<Report["longestRuns"][number]>(LISTED, ({ frames }) => frames);
  readonly failures: Report["failures"] = { byCode: {}, first: [] };

  constructor(
    private readonly shape: Shape,
    private readonly strides: number[] | undefined,
    readonly views: Views,
  ) {
    this.counts = Array.from({ length: shape.codebooks }, () => new Float64Array(shape.codes));
  }

  add({ id, text, labels, frames: tokens, stored, duration, error }: JudgedRow): void {
    if (error) {
      const { code, message } = error;
      this.failures.byCode[code] = (this.failures.byCode[code] ?? 0) + 1;
      if (this.failed++ < LISTED_FAILURES) this.failures.first.push({ id, code, message });
    } else if (!tokens) this.dropped++;
    if (!tokens) return;
    const { codebooks, frameRate } = this.shape;
    const frames = tokens.length / codebooks;
    this.utterances++;
    const rows = rowsAtOwnRates({ data: tokens }, { kind: "tokens", codebooks, strides: this.strides });
    const count = this.strides ? sumOf(rows.map((row) => row.length)) : stored;
    const seconds = duration ?? frames / frameRate;
    this.tokens += count;
    if (!Number.isNaN(seconds)) this.durations.add(seconds);
    this.views.add(labels, seconds, count);
    for (const [book, counts] of this.counts.entries()) {
      for (const code of rows[book] ?? []) counts[code] = (counts[code] as number) + 1;
    }
    const runs = mergeRuns(tokens.subarray(0, frames));
    let longest = 0;
    for (const length of runs.runLengths) {
      this.runLengths.add(length);
      longest = Math.max(longest, length);
    }
    const code = runs.data[runs.runLengths.indexOf(longest)] ?? 0;
    this.longestRuns.offer({
      id,
      text: text?.slice(0, MOST_TEXT),
      code,
      frames: longest,
      seconds: longest / frameRate,
    });
  }
}

class PhoneTally {
  readonly counts: PhoneCounts;
  readonly #utterances = { utterances: 0, unaligned: 0, wrongLength: 0 };
  #position = 0;
  #example = "";

  constructor(
    private readonly alignments: Alignments,
    private readonly shape: Shape,
    options: LabelOptions,
  ) {
    this.counts = new PhoneCounts(shape, options);
  }

  async add(id: string, tokens: Int32Array | undefined): Promise<void> {
    const position = this.#position++;
    if (!tokens) return;
    this.#example ||= id;
    const alignment = await this.alignments.find(id, position);
    this.#utterances[!alignment ? "unaligned" : this.counts.add(tokens, alignment) ? "utterances" : "wrongLength"]++;
  }

  figures(): PhoneFigures {
    const { pairs, byPhone } = this.counts;
    const { unnamedCount = this.#position } = this.alignments;
    const refuse = (message: string) => new SpeechError("ALIGNMENTS_INVALID", message);
    if (unnamedCount !== this.#position) {
      const problem = `The alignments have no ids, and ${unnamedCount} lines for ${this.#position} utterances.`;
      throw refuse(`${problem} Lead each line with its id and a tab, or choose a part of the store with --split.`);
    }
    if (pairs === 0 && this.#utterances.wrongLength > 0) {
      throw refuse(
        "No alignment is as long as its utterance. Check that they are of this audio, that a CTM has starts and durations in seconds, and for frame labels --label-rate.",
      );
    }
    if (pairs === 0)
      throw refuse(`No alignment has the id of an utterance, such as ${this.#example}. Check their names.`);
    const phones = Array.from(byPhone, ([label, all]) => {
      const counts = all.subarray(0, this.shape.codes);
      const [total, most] = [sumOf(counts), counts.reduce((largest, count) => Math.max(largest, count))];
      return { label, share: total / pairs, code: counts.indexOf(most), clusterPurity: most / total };
    });
    const commonest = phones.sort((a, b) => b.share - a.share).slice(0, LISTED_PHONES);
    return { ...this.counts.quality(0), ...this.#utterances, frames: pairs, labels: byPhone.size, commonest };
  }
}
