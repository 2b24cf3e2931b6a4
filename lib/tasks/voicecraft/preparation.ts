import { placeOf, SpeechError, throwIfAborted } from "../../core/index.js";
import { SeenIds } from "../../corpus/seen-ids.js";
import type { ModelTraits } from "../../engine/binding.js";
import type { Candidate, Fate, Row, Sink, Ticket } from "../../formats/sink.js";
import { forbiddenWord, lowerCaseWords } from "../../text/gigaspeech-tags.js";
import type { Phonemizer } from "../../text/phonemizer.js";
import { codebookRows } from "../../tokens/layout.js";
import { framesIn, outsideLimits } from "./durations.js";
import type { Entry, EntryWriter } from "./ledger.js";
import { trainerSplit } from "./manifests.js";
import { type Reason, TIME_SLACK_SECONDS } from "./report.js";
import { nameOf, type Tree } from "./tree.js";

/** Code files are written this many at a time, which hides the delay of a network disk. */
const WRITES_AT_ONCE = 16;

interface Tools {
  tree: Tree;
  phonemizer: Phonemizer;
  lowercase: boolean;
  writer: EntryWriter;
  traits: ModelTraits;
  observer: { warn(message: string): void; setAside(id: string, error: SpeechError): void };
}

/** The tokens in an utterance's phoneme file, or the reason that it has no such file. */
type Phonemes = { tokens: string[]; kept?: true } | { reason: Reason; error?: SpeechError };

/** What is known of an utterance when it is admitted. Its ticket carries this through the pipeline. */
interface Plan {
  name: string;
  statedDuration?: number;
  /** The frames in the file of codes, if an earlier run finished it. */
  frames?: number;
  mistimed?: true;
  /** Set if the codec can be skipped: the number of frames in the existing file, or why the utterance gets no file. */
  settled?: number | Reason;
  /** Undefined for a duplicate id. */
  phonemes?: Promise<Phonemes>;
}

/**
 * The sink of a VoiceCraft tree. It starts on an utterance's phonemes when it admits it, so that they are made while
 * the utterance waits for the codec.
 */
export class Preparation implements Sink {
  readonly #frameRate: number;
  readonly #tokens = new Set<string>();
  readonly #phonemizing = new Set<Promise<Phonemes>>();
  readonly #writes: Promise<void>[] = [];
  readonly #seen = new SeenIds();
  readonly #stop = new AbortController();
  #anyCodes = false;

  constructor(
    private readonly tools: Tools,
    private readonly lenCap: number,
  ) {
    this.#frameRate = tools.traits.sampleRate / tools.traits.hop;
  }

  async admit({ id, text, source, statedDuration, error }: Candidate): Promise<Ticket> {
    const name = nameOf(id);
    // The corpus lets a good row reuse a bad row's id. That is refused here, since a bad row still gets phonemes.
    const owner = this.#seen.claim(id, placeOf(source) ?? id);
    // An id that an earlier shard has is detected by the corpus, and arrives here as an error.
    if (owner !== undefined || error?.code === "DUPLICATE_ID") {
      const instead = { error: error ?? duplicate(id, owner ?? id) };
      return { instead, write: (row) => this.#write({ name, settled: "setAside" }, row) };
    }
    const frames = await this.tools.tree.finishedFrames(name, this.tools.traits.codebooks);
    const settled = error ? "setAside" : this.#settle(statedDuration, frames);
    throwIfAborted(this.#stop.signal);
    const phonemes = awaitedLater(this.#phonemize(name, text));
    this.#phonemizing.add(phonemes);
    return {
      instead: settled === undefined || error ? undefined : { dropped: true },
      write: (row) => this.#write({ name, statedDuration, frames, settled, phonemes }, row),
    };
  }

  async #write(plan: Plan, row: Row): Promise<Fate> {
    const phonemes = await plan.phonemes;
    if (plan.phonemes) this.#phonemizing.delete(plan.phonemes);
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
    await this.tools.writer.add(entry);
    if (frames === "setAside" || entry.phonemes === "espeakFailed") return "setAside";
    if (typeof frames !== "number") return "dropped";
    return plan.frames === undefined ? "done" : "alreadyDone";
  }

  /** The manifests to preserve when no input opens. A rerun may try only the inputs that were missing before. */
  destinations(): string[] {
    return this.#anyCodes ? [] : this.tools.writer.paths;
  }

  async commit(): Promise<string[]> {
    await Promise.all(this.#writes);
    await this.tools.writer.commit();
    return [this.tools.tree.root];
  }

  /** Keeps the files of individual utterances, so that the next run can reuse them. */
  async discard(): Promise<void> {
    this.#stop.abort();
    await Promise.allSettled([...this.#writes, ...this.#phonemizing]);
    await this.tools.writer.discard();
  }

  #settle(seconds: number | undefined, frames: number | undefined): Plan["settled"] {
    if (seconds !== undefined) return outsideLimits(seconds, this.lenCap) ?? frames;
    // Frame counts are rounded, so exactly at the limit only the audio can tell whether it is too long.
    const limit = framesIn(this.lenCap, this.#frameRate);
    if (frames === undefined || frames === limit) return undefined;
    return frames < limit ? frames : "tooLong";
  }

  async #phonemize(name: string, text: string | undefined): Promise<Phonemes> {
    const { tree, phonemizer, lowercase } = this.tools;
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
    const { tree, traits } = this.tools;
    const heard = row.samples / traits.sampleRate;
    const seconds = plan.statedDuration ?? heard;
    const known = outsideLimits(seconds, this.lenCap) ?? plan.frames;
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
    const { observer } = this.tools;
    if (error) observer.setAside(id, error);
    else if (reason === "forbidden") observer.warn(`${id} gets no phonemes: it has a forbidden word, such as #%#.`);
    else if (reason === "noText") observer.warn(`${id} gets no phonemes: it has no transcript.`);
    else observer.warn(`${id} gets no phonemes: its transcript has nothing to speak.`);
  }
}

/** Keeps a rejection from counting as unhandled, and ending the process, before the promise is awaited. */
function awaitedLater<Value>(promise: Promise<Value>): Promise<Value> {
  promise.catch(() => {});
  return promise;
}

function duplicate(id: string, owner: string): SpeechError {
  return new SpeechError("DUPLICATE_ID", `The id "${id}" is already that of ${owner}. Rename or remove one of them.`);
}
