import { join } from "node:path";
import { throwIfAborted } from "../abort.js";
import { SeenIds } from "../corpus/seen-ids.js";
import { placeOf, type Utterance } from "../corpus/utterance.js";
import type { ModelTraits } from "../engine/binding.js";
import { SpeechError } from "../errors.js";
import { codebookRows } from "../output/format.js";
import { PendingFile } from "../output/pending-file.js";
import type { Row, Sink } from "../output/sink.js";
import { forbiddenWord } from "../text/gigaspeech-tags.js";
import type { Phonemizer } from "../text/phonemizer.js";
import { framesIn, outsideLimits } from "./durations.js";
import { Lengths } from "./lengths.js";
import { Manifests, trainerSplit } from "./manifests.js";
import { type Findings, type Reason, TIME_SLACK_SECONDS, TRAINER_MIN_SECONDS, type Wishes } from "./report.js";
import { nameOf, type Tree } from "./tree.js";
import type { Vocabulary } from "./vocabulary.js";

/** Code files are written this many at a time, which hides the delay of a network disk. */
const WRITES_AT_ONCE = 16;

export interface Parts {
  tree: Tree;
  phonemizer: Phonemizer;
  vocabulary: Vocabulary;
  traits: ModelTraits;
  observer: { warn(message: string): void; setAside(id: string, error: SpeechError): void };
}

/** Tokens that are in their file, or why there are none. */
type Phonemes = { tokens: string[] } | { reason: Reason; error?: SpeechError };

/** What is known of an utterance when it enters the pipeline. */
interface Plan {
  name: string;
  statedDuration?: number;
  /** Those of a file that an earlier run finished. */
  frames?: number;
  /** Set if it does not go to the codec: the frames of its file, or why it gets none. */
  settled?: number | Reason;
  /** Undefined if its name is another's. */
  phonemes?: Promise<Phonemes>;
}

/**
 * Both ends of the pipeline. `admit` starts an utterance's phonemes as it goes in, so they are made while it waits for
 * the codec; `write` gets it back, in the same order, and lists it if it has both.
 */
export class Preparation implements Sink {
  readonly findings: Findings;
  /** Utterances that the pipeline takes for done, but on whose text espeak-ng failed. */
  setAsideForText = 0;
  readonly #parts: Parts;
  readonly #wishes: Wishes;
  readonly #frameRate: number;
  readonly #manifests: Manifests;
  readonly #plans: Plan[] = [];
  readonly #writes: Promise<void>[] = [];
  readonly #seen = new SeenIds();
  readonly #stop = new AbortController();

  constructor(parts: Parts, wishes: Wishes) {
    this.#parts = parts;
    this.#wishes = wishes;
    this.#frameRate = parts.traits.sampleRate / parts.traits.hop;
    this.#manifests = new Manifests(parts.tree.root, wishes.validFraction);
    this.findings = {
      vocabulary: parts.vocabulary,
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

  async *admit(utterances: AsyncIterable<Utterance>): AsyncGenerator<Utterance> {
    for await (const utterance of utterances) {
      const { id, text, statedDuration } = utterance;
      const name = nameOf(id);
      // The corpus lets a sound row take the id of a bad one, but here a bad one has its phonemes.
      const owner = this.#seen.claim(id, placeOf(utterance.source) ?? id);
      if (owner !== undefined) {
        this.#plans.push({ name, settled: "setAside" });
        yield { ...utterance, error: utterance.error ?? duplicate(id, owner) };
        continue;
      }
      const frames = await this.#parts.tree.finishedFrames(name, this.#parts.traits.codebooks);
      const settled = utterance.error ? "setAside" : this.#settle(statedDuration, frames);
      throwIfAborted(this.#stop.signal);
      this.#plans.push({ name, statedDuration, frames, settled, phonemes: awaitedLater(this.#phonemize(name, text)) });
      yield settled === undefined || utterance.error ? utterance : { ...utterance, dropped: true };
    }
  }

  async write(row: Row): Promise<void> {
    const plan = this.#plans.shift();
    if (!plan) throw new SpeechError("INTERNAL", `${row.id} left the pipeline without having entered it.`);
    const { findings } = this;
    const split = trainerSplit(row.split);
    findings.hasValidation ||= split === "validation";

    const phonemes = await plan.phonemes;
    const frames = plan.settled ?? (await this.#saveCodes(plan, row));
    if (typeof frames === "number") findings.codeLengths.add(frames);
    else this.#leaveOut(frames);
    if (typeof frames === "number" && plan.frames !== undefined) findings.kept++;
    if (!phonemes) return;

    if ("reason" in phonemes) {
      this.#leaveOut(phonemes.reason);
      this.#explain(row.id, phonemes.reason, phonemes.error);
      if (phonemes.error && frames !== "setAside") this.setAsideForText++;
      return;
    }
    findings.vocabulary.add(phonemes.tokens);
    findings.phonemeLengths.add(phonemes.tokens.length);
    if (typeof frames !== "number") return;
    await this.#manifests.add(split, plan.name, frames);
    if (frames < TRAINER_MIN_SECONDS * this.#frameRate) findings.brief++;
  }

  /** The job guards these if all that it tried is missing. On a rerun it tries only what was missing before. */
  destinations(): string[] {
    return this.findings.codeLengths.count > 0 ? [] : this.#manifests.paths;
  }

  async commit(): Promise<string[]> {
    await Promise.all(this.#writes);
    if (!this.findings.hasValidation) await this.#manifests.supplyValidation();
    const vocabulary = await PendingFile.create(join(this.#parts.tree.root, "vocab.txt"));
    try {
      await vocabulary.append(this.findings.vocabulary.toString());
      await vocabulary.seal();
      await this.#manifests.seal();
      await vocabulary.publish();
      await this.#manifests.publish();
    } finally {
      await vocabulary.discard();
    }
    return [this.#parts.tree.root];
  }

  /** The files of single utterances stay, for the next run to keep. */
  async discard(): Promise<void> {
    this.#stop.abort();
    await Promise.allSettled([...this.#writes, ...this.#plans.map(({ phonemes }) => phonemes)]);
    await this.#manifests.discard();
  }

  #settle(seconds: number | undefined, frames: number | undefined): Plan["settled"] {
    const { lenCap } = this.#wishes;
    if (seconds !== undefined) return outsideLimits(seconds, lenCap) ?? frames;
    // Frames are rounded, so at the limit only the samples tell.
    const limit = framesIn(lenCap, this.#frameRate);
    if (frames === undefined || frames === limit) return undefined;
    return frames < limit ? frames : "tooLong";
  }

  async #phonemize(name: string, text: string | undefined): Promise<Phonemes> {
    const { tree, phonemizer } = this.#parts;
    if (text === undefined) return { reason: "noText" };
    if (forbiddenWord(text)) return { reason: "forbidden" };
    const finished = await tree.finishedPhonemes(name);
    if (finished) {
      this.findings.kept++;
      return { tokens: finished };
    }
    const { tokens, error } = await phonemizer.phonemize(text, { gigaspeechTags: true, signal: this.#stop.signal });
    if (tokens.length === 0) return { reason: error ? "espeakFailed" : "unspoken", error };
    await tree.writePhonemes(name, tokens);
    return { tokens };
  }

  async #saveCodes(plan: Plan, row: Row): Promise<number | Reason> {
    if (!row.data || row.samples === undefined) return "setAside";
    const { tree, traits } = this.#parts;
    const heard = row.samples / traits.sampleRate;
    const seconds = plan.statedDuration ?? heard;
    const known = outsideLimits(seconds, this.#wishes.lenCap) ?? plan.frames;
    if (known !== undefined) return known;
    if (Math.abs(seconds - heard) > TIME_SLACK_SECONDS) this.findings.mistimed++;

    const frames = Math.min(framesIn(seconds, this.#frameRate), row.data.length / traits.codebooks);
    const whole = codebookRows(row, { kind: "tokens", codebooks: traits.codebooks });
    const trimmed = whole.map((codes) => codes.subarray(0, frames));
    if (this.#writes.push(awaitedLater(tree.writeCodes(plan.name, trimmed))) > WRITES_AT_ONCE)
      await this.#writes.shift();
    return frames;
  }

  #leaveOut(reason: Reason): void {
    this.findings.leftOut.set(reason, (this.findings.leftOut.get(reason) ?? 0) + 1);
  }

  #explain(id: string, reason: Reason, error: SpeechError | undefined): void {
    const { observer } = this.#parts;
    if (error) observer.setAside(id, error);
    else if (reason === "forbidden") observer.warn(`${id} gets no phonemes: it has a forbidden word, such as #%#.`);
    else if (reason === "noText") observer.warn(`${id} gets no phonemes: it has no transcript.`);
    else observer.warn(`${id} gets no phonemes: its transcript has nothing to speak.`);
  }
}

/** Keeps a failure from ending the process before its turn comes. */
function awaitedLater<Value>(promise: Promise<Value>): Promise<Value> {
  promise.catch(() => {});
  return promise;
}

function duplicate(id: string, owner: string): SpeechError {
  return new SpeechError("DUPLICATE_ID", `The id "${id}" is already that of ${owner}. Rename or remove one of them.`);
}
