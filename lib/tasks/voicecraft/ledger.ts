// Builds the outputs that cover the whole corpus: the manifests, the vocabulary and the statistics.

import { join } from "node:path";
import { PendingFile } from "../../io/pending-file.js";
import { Manifests, type Split } from "./manifests.js";
import { type Findings, Lengths, type Reason, TRAINER_MIN_SECONDS } from "./report.js";
import { Vocabulary } from "./vocabulary.js";

/** What became of one utterance. */
export interface Entry {
  name: string;
  split: Split;
  /** The number of frames in its file of codes, or why it has no such file. */
  frames: number | Reason;
  /** The number of its phoneme tokens, or why it has none. It is absent for a duplicate id. */
  phonemes?: number | Reason;
  /** The phoneme tokens that this run first saw in this utterance. */
  tokens?: string[];
  /** How many of its two files an earlier run had finished. */
  kept?: number;
  mistimed?: boolean;
}

/** Takes the entries in the corpus's order. */
export interface EntryWriter {
  add(entry: Entry): Promise<void>;
  /** The files that `commit` replaces. */
  readonly paths: string[];
  commit(): Promise<void>;
  discard(): Promise<void>;
}

export class Ledger implements EntryWriter {
  readonly findings: Findings;
  readonly #manifests: Manifests;

  /** @param partial - Whether the run was told to take only a part of the corpus. */
  constructor(
    private readonly root: string,
    vocabulary: Vocabulary,
    private readonly frameRate: number,
    validFraction: number,
    private readonly partial: boolean,
  ) {
    this.#manifests = new Manifests(root, validFraction);
    this.findings = {
      vocabulary,
      phonemeLengths: new Lengths(),
      codeLengths: new Lengths(),
      rows: this.#manifests.rows,
      leftOut: new Map(),
      kept: 0,
      brief: 0,
      mistimed: 0,
      hasValidation: false,
    };
  }

  get paths(): string[] {
    return this.findings.wouldShrink ? [] : this.#manifests.paths;
  }

  async add({ name, split, frames, phonemes, tokens = [], kept = 0, mistimed }: Entry): Promise<void> {
    const { findings } = this;
    findings.hasValidation ||= split === "validation";
    findings.kept += kept;
    if (mistimed) findings.mistimed++;
    findings.vocabulary.add(tokens);
    this.#count(frames, findings.codeLengths);
    if (phonemes !== undefined) this.#count(phonemes, findings.phonemeLengths);
    if (typeof frames !== "number" || typeof phonemes !== "number") return;
    await this.#manifests.add(split, name, frames);
    if (frames < TRAINER_MIN_SECONDS * this.frameRate) findings.brief++;
  }

  async commit(): Promise<void> {
    if (!this.findings.hasValidation) await this.#manifests.supplyValidation();
    this.findings.wouldShrink = this.partial ? await this.#manifests.shorterThanBefore() : undefined;
    if (this.findings.wouldShrink) return this.discard();
    const path = join(this.root, "vocab.txt");
    const earlier = await Vocabulary.read(path).catch(() => undefined);
    this.findings.renumbered = earlier !== undefined && !this.findings.vocabulary.agreesWith(earlier);
    const vocabulary = await PendingFile.create(path);
    try {
      await vocabulary.append(this.findings.vocabulary.toString());
      await vocabulary.seal();
      await this.#manifests.seal();
      await vocabulary.publish();
      await this.#manifests.publish();
    } finally {
      await vocabulary.discard();
    }
  }

  discard(): Promise<void> {
    return this.#manifests.discard();
  }

  #count(length: number | Reason, lengths: Lengths): void {
    const { leftOut } = this.findings;
    if (typeof length === "number") lengths.add(length);
    else leftOut.set(length, (leftOut.get(length) ?? 0) + 1);
  }
}
