import { throwIfAborted } from "../../core/abort.js";
import { SpeechError } from "../../core/errors.js";
import { placeOf, type Utterance } from "../../core/utterance.js";
import { SeenIds } from "../../corpus/seen-ids.js";
import type { ModelTraits } from "../../engine/binding.js";
import { codebookRows } from "../../formats/format.js";
import type { Row, Sink } from "../../formats/sink.js";
import { forbiddenWord, lowerCaseWords } from "../../text/gigaspeech-tags.js";
import type { Phonemizer } from "../../text/phonemizer.js";
import { framesIn, outsideLimits } from "./durations.js";
import type { Book, Entry } from "./ledger.js";
import { trainerSplit } from "./manifests.js";
import { type Reason, TIME_SLACK_SECONDS } from "./report.js";
import { nameOf, type Tree } from "./tree.js";

/** Code files are written this many at a time, which hides the delay of a network disk. */
const WRITES_AT_ONCE = 16;

export interface Parts {
  tree: Tree;
  phonemizer: Phonemizer;
  lowercase: boolean;
  book: Book;
  traits: ModelTraits;
  observer: { warn(message: string): void; setAside(id: string, error: SpeechError): void };
}

/** Tokens that are in their file, or why there are none. */
type Phonemes = { tokens: string[]; kept?: true } | { reason: Reason; error?: SpeechError };

/** What is known of an utterance when it enters the pipeline. */
interface Plan {
  name: string;
  statedDuration?: number;
  /** Those of a file that an earlier run finished. */
  frames?: number;
  mistimed?: true;
  /** Set if it does not go to the codec: the frames of its file, or why it gets none. */
  settled?: number | Reason;
  /** Undefined if its name is another's. */
  phonemes?: Promise<Phonemes>;
}

/**
 * Both ends of the pipeline. `admit` starts an utterance's phonemes as it goes in, so they are made while it waits for
 * the codec; `write` gets it back, in the same order, and enters it in the book.
 */
export class Preparation implements Sink {
  /** The pipeline knows nothing of texts, and takes all that it need not encode for dropped. */
  readonly tally = { done: 0, alreadyDone: 0, dropped: 0, setAside: 0 };
  readonly #parts: Parts;
  readonly #lenCap: number;
  readonly #frameRate: number;
  readonly #tokens = new Set<string>();
  readonly #plans: Plan[] = [];
  readonly #writes: Promise<void>[] = [];
  readonly #seen = new SeenIds();
  readonly #stop = new AbortController();
  #anyCodes = false;

  constructor(parts: Parts, lenCap: number) {
    this.#parts = parts;
    this.#lenCap = lenCap;
    this.#frameRate = parts.traits.sampleRate / parts.traits.hop;
  }

  async *admit(utterances: AsyncIterable<Utterance>): AsyncGenerator<Utterance> {
    for await (const utterance of utterances) {
      const { id, text, statedDuration } = utterance;
      const name = nameOf(id);
      // The corpus lets a sound row take the id of a bad one, but here a bad one has its phonemes.
      const owner = this.#seen.claim(id, placeOf(utterance.source) ?? id);
      // The corpus knows the ids of earlier shards too.
      if (owner !== undefined || utterance.error?.code === "DUPLICATE_ID") {
        this.#plans.push({ name, settled: "setAside" });
        yield { ...utterance, error: utterance.error ?? duplicate(id, owner ?? id) };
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
    const phonemes = await plan.phonemes;
    const frames = plan.settled ?? (await this.#saveCodes(plan, row));
    const entry: Entry = { name: plan.name, split: trainerSplit(row.split), frames, mistimed: plan.mistimed };
    this.#anyCodes ||= typeof frames === "number";
    if (typeof frames === "number" && plan.frames !== undefined) entry.kept = 1;

    if (phonemes && "reason" in phonemes) {
      entry.phonemes = phonemes.reason;
      this.#explain(row.id, phonemes.reason, phonemes.error);
    } else if (phonemes) {
      entry.phonemes = phonemes.tokens.length;
      if (phonemes.kept) entry.kept = (entry.kept ?? 0) + 1;
      for (const token of phonemes.tokens) {
        if (this.#tokens.has(token)) continue;
        this.#tokens.add(token);
        entry.tokens = [...(entry.tokens ?? []), token];
      }
    }
    if (frames === "setAside" || entry.phonemes === "espeakFailed") this.tally.setAside++;
    else if (typeof frames !== "number") this.tally.dropped++;
    else this.tally[plan.frames === undefined ? "done" : "alreadyDone"]++;
    await this.#parts.book.add(entry);
  }

  /** The job guards these if all that it tried is missing. On a rerun it tries only what was missing before. */
  destinations(): string[] {
    return this.#anyCodes ? [] : this.#parts.book.paths;
  }

  async commit(): Promise<string[]> {
    await Promise.all(this.#writes);
    await this.#parts.book.commit();
    return [this.#parts.tree.root];
  }

  /** The files of single utterances stay, for the next run to keep. */
  async discard(): Promise<void> {
    this.#stop.abort();
    await Promise.allSettled([...this.#writes, ...this.#plans.map(({ phonemes }) => phonemes)]);
    await this.#parts.book.discard();
  }

  #settle(seconds: number | undefined, frames: number | undefined): Plan["settled"] {
    const lenCap = this.#lenCap;
    if (seconds !== undefined) return outsideLimits(seconds, lenCap) ?? frames;
    // Frames are rounded, so at the limit only the samples tell.
    const limit = framesIn(lenCap, this.#frameRate);
    if (frames === undefined || frames === limit) return undefined;
    return frames < limit ? frames : "tooLong";
  }

  async #phonemize(name: string, text: string | undefined): Promise<Phonemes> {
    const { tree, phonemizer, lowercase } = this.#parts;
    if (text === undefined) return { reason: "noText" };
    if (forbiddenWord(text)) return { reason: "forbidden" };
    const finished = await tree.finishedPhonemes(name);
    if (finished) return { tokens: finished, kept: true };
    const spoken = lowercase ? lowerCaseWords(text) : text;
    const { tokens, error } = await phonemizer.phonemize(spoken, { gigaspeechTags: true, signal: this.#stop.signal });
    if (tokens.length === 0) return { reason: error ? "espeakFailed" : "unspoken", error };
    await tree.writePhonemes(name, tokens);
    return { tokens };
  }

  async #saveCodes(plan: Plan, row: Row): Promise<number | Reason> {
    if (!row.data || row.samples === undefined) return "setAside";
    const { tree, traits } = this.#parts;
    const heard = row.samples / traits.sampleRate;
    const seconds = plan.statedDuration ?? heard;
    const known = outsideLimits(seconds, this.#lenCap) ?? plan.frames;
    if (known !== undefined) return known;
    if (Math.abs(seconds - heard) > TIME_SLACK_SECONDS) plan.mistimed = true;

    const frames = Math.min(framesIn(seconds, this.#frameRate), row.data.length / traits.codebooks);
    const whole = codebookRows(row, { kind: "tokens", codebooks: traits.codebooks });
    const trimmed = whole.map((codes) => codes.subarray(0, frames));
    if (this.#writes.push(awaitedLater(tree.writeCodes(plan.name, trimmed))) > WRITES_AT_ONCE)
      await this.#writes.shift();
    return frames;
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
