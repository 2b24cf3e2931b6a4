import { Readable } from "node:stream";
import { SpeechError, throwIfAborted } from "../core/index.js";
import { defaultThreads } from "../engine/hardware.js";
import { MAX_LINE_LENGTH } from "../io/lines.js";
import { DEFAULT_LANGUAGE, type EspeakSettings } from "../setup/espeak-program.js";
import { EspeakChild } from "./espeak-child.js";
import { forbiddenWord, type Readings, readStandIns, taggedTokens } from "./gigaspeech-tags.js";
import { type Phonemized, tokensOf } from "./tokens.js";

/** How many texts are queued for each process, so that it has work while the event loop is busy. */
const TEXTS_PER_CHILD = 16;

export interface TextOptions {
  gigaspeechTags?: boolean;
  signal?: AbortSignal;
}

/** Spreads texts over espeak-ng processes. It needs no closing. */
export class Phonemizer {
  readonly #children: [EspeakChild, ...EspeakChild[]];
  readonly #language: string;
  #readings: Promise<Readings> | undefined;

  /** @param workers - The most processes. One starts only when those before it are busy. */
  constructor(settings: EspeakSettings, workers: number) {
    this.#language = settings.language.toLowerCase();
    const child = () => new EspeakChild(settings);
    this.#children = [child(), ...Array.from({ length: workers - 1 }, child)];
  }

  /** Resolves to espeak-ng's version, or rejects with the reason why it can't serve this language. */
  start(): Promise<string> {
    return this.#children[0].version();
  }

  /** A failure that the text causes is returned as `error`. Only other failures reject. */
  async phonemize(text: string, { gigaspeechTags, signal }: TextOptions): Promise<Phonemized> {
    if (text.length > MAX_LINE_LENGTH) return { tokens: [], error: textTooLong() };
    try {
      if (!gigaspeechTags) return { tokens: await this.#tokensOf(text, signal) };
      if (forbiddenWord(text)) return { tokens: [] };
      const readings = this.#language === DEFAULT_LANGUAGE ? await this.#readStandIns() : undefined;
      return { tokens: await taggedTokens(text, (piece) => this.#tokensOf(piece, signal), readings) };
    } catch (error) {
      if (error instanceof SpeechError && error.code === "PHONEMES_FAILED") return { tokens: [], error };
      throw error;
    }
  }

  /** Calls `work` on as many items at once as keep every process busy, and yields its results in their order. */
  map<Item, Result>(
    items: Iterable<Item> | AsyncIterable<Item>,
    work: (item: Item) => Promise<Result>,
  ): AsyncIterable<Result> {
    return Readable.from(items).map(work, { concurrency: TEXTS_PER_CHILD * this.#children.length });
  }

  #tokensOf(text: string, signal?: AbortSignal): Promise<string[]> {
    throwIfAborted(signal);
    const leastBusy = this.#children.reduce((best, child) => (child.load < best.load ? child : best));
    return tokensOf(text, (chunks) => leastBusy.transcribe(chunks, signal));
  }

  #readStandIns(): Promise<Readings> {
    const tokensOfStandIn = (text: string) => tokensOf(text, (chunks) => this.#children[0].transcribe(chunks));
    this.#readings ??= readStandIns(tokensOfStandIn).catch((error) => {
      this.#readings = undefined;
      throw error;
    });
    return this.#readings;
  }
}

export function textTooLong(): SpeechError {
  const limit = MAX_LINE_LENGTH.toLocaleString("en");
  return new SpeechError("PHONEMES_FAILED", `The text is over the limit of ${limit} characters. Split it.`);
}

/** The number of espeak-ng processes to run, unless the user chooses one. */
export function defaultWorkers(): number {
  return Math.min(defaultThreads(), 8);
}
