import { SpeechError, sumOf } from "../../core/index.js";
import type { Row } from "../../formats/sink.js";
import { leftOverWarning, readRows, readTokenStore, storeReduction, surveyStore } from "../../store/index.js";
import { rowsAtOwnRates } from "../../tokens/layout.js";
import { mergeRuns, restore } from "../../tokens/reduction.js";
import { type Usage, usageOf } from "../../tokens/usage.js";
import { type Alignments, openAlignments } from "./alignments.js";
import { Distribution, type Spread } from "./distribution.js";
import { type LabelOptions, PhoneCounts, type PhoneQuality } from "./phone-counts.js";
import { Worst } from "./worst.js";

const LISTED = 10;
const LISTED_FAILURES = 50;
const LISTED_PHONES = 100;
const MOST_TEXT = 300;

export interface ReportOptions extends LabelOptions {
  alignments?: string[];
  tier?: string;
  split?: string[];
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

/** Codes, runs and phones are counted by frame, with dedup and BPE undone. Single figures are of the first codebook. */
export interface Report extends Usage {
  store: string;
  fingerprint: string;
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
  longestRuns: { id: string; text?: string; code: number; seconds: number }[];
  failures: { byCode: Record<string, number>; first: { id: string; code: string; message: string }[] };
  phones?: PhoneFigures;
  warnings: string[];
}

export async function reportOn(path: string, options: ReportOptions): Promise<Report> {
  const store = await readTokenStore(path);
  const { layout, frameRate } = store;

  const reduction = await storeReduction(store);
  const { codebooks, codebookSize: ids = 0 } = layout;
  const shape = { codebooks, codes: reduction.bpe?.bpe.codeIds.length ?? ids, frameRate };
  const phones =
    options.alignments && new PhoneTally(await openAlignments(options.alignments, options.tier), shape, options);
  const survey = await surveyStore(store);
  const tally = new Tally(shape, layout.strides);
  const absent = new Set(options.split);
  for await (const row of readRows(survey)) {
    if (options.split?.includes(row.split) === false) continue;
    absent.delete(row.split);
    const frames =
      row.data instanceof Int32Array ? restore({ data: row.data, runLengths: row.runLengths }, reduction) : undefined;
    tally.add(row, frames);
    await phones?.add(row.id, frames);
  }
  if (absent.size > 0) {
    throw new SpeechError("NO_INPUT", `${path} has no split named ${[...absent].join(" or ")}. Check --split.`);
  }

  const seconds = tally.durations.sum;
  const perSecond = (amount: number) => (seconds > 0 ? amount / seconds : 0);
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
    !survey.finished && "The store is unfinished. This is of what is done so far.",
    ...survey.index.damaged.map((name) => `${name} is damaged, so its rows are left out.`),
    survey.leftOver > 0 && leftOverWarning(store, survey.leftOver, survey.inputs),
    aligned?.unaligned && `${aligned.unaligned} utterances have no alignment, and are left out of the phone figures.`,
    aligned?.wrongLength && `${aligned.wrongLength} alignments are not as long as their utterances, and are left out.`,
  ];
  return {
    store: path,
    fingerprint: store.recipe.fingerprint,
    finished: survey.finished,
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
  readonly longestRuns = new Worst<Report["longestRuns"][number]>(LISTED, ({ seconds }) => seconds);
  readonly failures: Report["failures"] = { byCode: {}, first: [] };

  constructor(
    private readonly shape: Shape,
    private readonly strides: number[] | undefined,
  ) {
    this.counts = Array.from({ length: shape.codebooks }, () => new Float64Array(shape.codes));
  }

  add({ id, text, data, duration, error }: Row, tokens: Int32Array | undefined): void {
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
    this.tokens += this.strides ? sumOf(rows.map((row) => row.length)) : (data?.length ?? 0);
    this.durations.add(duration ?? frames / frameRate);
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
    this.longestRuns.offer({ id, text: text?.slice(0, MOST_TEXT), code, seconds: longest / frameRate });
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
