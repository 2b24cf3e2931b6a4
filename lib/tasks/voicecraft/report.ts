// The report at the end of a run. The statistics are worded as in VoiceCraft's script, as people search logs for them.

import { MIN_SECONDS } from "./durations.js";
import type { Split } from "./manifests.js";
import type { Vocabulary } from "./vocabulary.js";

/** The trainer's default `text_vocab_size`, which is also its id for padding. */
const TRAINER_VOCABULARY = 100;
/** The trainer drops utterances shorter than this. */
export const TRAINER_MIN_SECONDS = 2;
export const TIME_SLACK_SECONDS = 0.1;

export const REASONS = ["tooShort", "tooLong", "setAside", "forbidden", "noText", "unspoken", "espeakFailed"] as const;

export type Reason = (typeof REASONS)[number];

export interface Findings {
  vocabulary: Vocabulary;
  phonemeLengths: Lengths;
  codeLengths: Lengths;
  rows: Record<Split, number>;
  /** An utterance may have one reason for its codes and another for its phonemes. */
  leftOut: Map<Reason, number>;
  /** The number of files that an earlier run had finished. */
  kept: number;
  /** The number of manifest rows that the trainer will drop as too short. */
  brief: number;
  /** The number of utterances whose audio is not as long as their stated times say. */
  mistimed: number;
  /** Whether the corpus has a validation split of its own. */
  hasValidation: boolean;
  /** The manifest that this partial run would have shortened. If it is set, no manifest or vocabulary was replaced. */
  wouldShrink?: string;
  /** Whether vocab.txt gave some token another id before. */
  renumbered?: boolean;
}

export interface ReportOptions {
  lenCap: number;
  validFraction: number;
  /** The path of a pretrained model's vocabulary. */
  vocab?: string;
}

export function statistics(findings: Findings, frameRate: number, { lenCap }: ReportOptions): string[] {
  const { vocabulary, phonemeLengths: phonemes, codeLengths: codes, rows, leftOut, kept, brief } = findings;
  const reasons: Record<Reason, string> = {
    tooShort: `too short (under ${MIN_SECONDS} s), no codes`,
    tooLong: `too long (over --len_cap ${lenCap} s), no codes`,
    setAside: "set aside (bad audio or row), no codes",
    forbidden: "forbidden word, no phonemes",
    noText: "no transcript, no phonemes",
    unspoken: "nothing to speak, no phonemes",
    espeakFailed: "set aside (espeak-ng failed), no phonemes",
  };
  const asFloat = (value: number) => value.toFixed(2).replace(/0$/, "");
  const codesAt = (rank: number) => `${codes.at(rank)} encodec codes, ${(codes.at(rank) / frameRate).toFixed(2)} sec.`;
  const phonemeLines = [
    "phn sequence stats:",
    `longest: ${phonemes.quantile(1)}`,
    `shortest: ${phonemes.quantile(0)}`,
    `median: ${asFloat(phonemes.quantile(0.5))}`,
    `95 percentile longest: ${asFloat(phonemes.quantile(0.95))}`,
  ];
  const codeLines = [
    "encodec code stats:",
    `longest: ${codesAt(codes.count - 1)}`,
    `shortest: ${codesAt(0)}`,
    `median: ${codesAt(Math.floor(codes.count / 2))}`,
    `95 percentile longest: ${codesAt(Math.floor(codes.count * 0.95))}`,
  ];
  return [
    `phn vocab size: ${vocabulary.entries().length}`,
    ...(phonemes.count > 0 ? phonemeLines : []),
    ...(codes.count > 0 ? codeLines : []),
    `manifests: ${rows.train} train, ${rows.validation} validation, ${rows.test} test`,
    ...(brief > 0 ? [`listed, but under the trainer's ${TRAINER_MIN_SECONDS} s: ${brief}`] : []),
    ...(kept > 0 ? [`files kept from an earlier run: ${kept}`] : []),
    ...REASONS.filter((key) => leftOut.has(key)).map((key) => `left out: ${leftOut.get(key)} ${reasons[key]}`),
  ];
}

export function warnings(findings: Findings, { vocab, validFraction }: ReportOptions): string[] {
  const { vocabulary, rows, hasValidation, mistimed, wouldShrink, renumbered } = findings;
  if (wouldShrink) {
    const problem = `${wouldShrink} lists more than this run took`;
    const cure = "Run once without --split and --limit to list everything; finished files are kept.";
    return [`${problem}, so the manifests and vocab.txt were left as they were. ${cure}`];
  }
  const added = vocabulary.added().map(([token, id]) => `${token} (${id})`);
  const size = (vocabulary.entries().at(-1)?.[1] ?? 0) + 1;
  return [
    renumbered === true &&
      "The ids in vocab.txt have changed, since the corpus has other tokens now. For a model trained on the earlier ones, give its vocab.txt as --vocab.",
    vocab !== undefined &&
      added.length > 0 &&
      `New tokens that ${vocab} lacks, and its model has not learnt: ${added.length}. They are ${added.join(" ")}`,
    size > TRAINER_VOCABULARY &&
      `The vocabulary takes ${size} ids, more than the trainer's default of ${TRAINER_VOCABULARY}. ` +
        `Train with --text_vocab_size ${size} --text_pad_token ${size}.`,
    mistimed > 0 &&
      `Utterances whose times and audio differ in length by over ${TIME_SLACK_SECONDS} s: ${mistimed}. ` +
        "Their codes end with the shorter of the two.",
    hasValidation && validFraction > 0 && "The corpus has a validation split, so --valid-fraction was not used.",
    rows.train === 0 && "manifest/train.txt is empty: no utterance of a training split has both phonemes and codes.",
    rows.validation === 0 &&
      `manifest/validation.txt is empty, and the trainer needs it.${
        hasValidation || validFraction > 0 ? "" : " --valid-fraction 0.01 fills it from train."
      }`,
  ].filter((warning) => warning !== false);
}

/** Exact quantiles of whole numbers, in memory that grows with their range and not with their count. */
export class Lengths {
  count = 0;
  readonly #times = new Map<number, number>();

  add(length: number): void {
    this.count++;
    this.#times.set(length, (this.#times.get(length) ?? 0) + 1);
  }

  /** Interpolates between the two nearest lengths, as `numpy.quantile` does. */
  quantile(share: number): number {
    const position = (this.count - 1) * share;
    const [below, above] = [this.at(Math.floor(position)), this.at(Math.ceil(position))];
    return below + (above - below) * (position % 1);
  }

  /** The length at this place in ascending order, from 0. */
  at(rank: number): number {
    let passed = 0;
    for (const [length, times] of [...this.#times].sort(([a], [b]) => a - b)) {
      passed += times;
      if (passed > rank) return length;
    }
    return Number.NaN;
  }
}
