import { basename } from "node:path";
import { SpeechError } from "../../core/index.js";
import type { Codes } from "../../engine/binding.js";
import { recipeDifferences } from "../../recipes/recipe.js";
import { findBpe, framesOf, openTokens, type TokenSource } from "../../store/token-source.js";
import { Worst } from "./worst.js";

const NAMED_LEFTOVERS = 10;

export interface CompareOptions {
  /** How to pair utterances. The default is `id`, unless one side has no ids. */
  by?: "id" | "position";
  split?: string[];
  worst: number;
}

export interface Disagreement {
  id: string;
  agreement: number;
  frames: [number, number];
  /** The first frame that differs. */
  firstDifference: number;
}

export interface Comparison {
  by: "id" | "position";
  /** The number of utterances that both sides have. */
  utterances: number;
  identicalUtterances: number;
  unequalLengths: number;
  /** Counts the longer side of each utterance, so tokens that the shorter side lacks count as different. */
  tokens: number;
  equalTokens: number;
  agreement: number;
  agreementByCodebook: number[];
  onlyInA: { count: number; ids: string[] };
  onlyInB: { count: number; ids: string[] };
  recipeDifferences: string[];
  worst: Disagreement[];
}

interface Tokenized {
  id: string;
  codes: Codes & { coded?: true };
}

/** Compares two results frame by frame. Both are read in step, so little is held in memory if their order agrees. */
export async function compareTokens(pathA: string, pathB: string, options: CompareOptions): Promise<Comparison> {
  const [a, b] = [await openTokens(pathA), await openTokens(pathB)];
  await findBpe(a, b);
  await findBpe(b, a);
  const by = options.by ?? ((await hasIds(a)) && (await hasIds(b)) ? "id" : "position");
  const tally = new Tally(options.worst);
  const [waitingA, waitingB] = [new Map<string, Tokenized>(), new Map<string, Tokenized>()];
  const sideA = { list: keyed(a, by, options.split), waiting: waitingA };
  const sideB = { list: keyed(b, by, options.split), waiting: waitingB };
  const compareIfPaired = (key: string) => {
    const [one, other] = [waitingA.get(key), waitingB.get(key)];
    if (!one || !other) return;
    if (one.codes.coded !== other.codes.coded) {
      const problem = `${one.codes.coded ? pathA : pathB} holds the ids of a BPE that is not known here.`;
      throw new SpeechError("TOKENS_INVALID", `${problem} Compare the store that it came from.`);
    }
    tally.add(one, other);
    waitingA.delete(key);
    waitingB.delete(key);
  };
  let repeats = 0;
  for (let more = true; more; ) {
    more = false;
    for (const { list, waiting } of [sideA, sideB]) {
      const { value } = await list.next();
      if (!value) continue;
      more = true;
      // A repeated id gets a key that nothing else has, so it is reported as being on one side only.
      const key = waiting.has(value.key) ? `\0${repeats++}` : value.key;
      waiting.set(key, value);
      compareIfPaired(key);
    }
  }
  if (by === "id") {
    for (const waiting of [waitingA, waitingB]) keyByName(waiting);
    for (const key of [...waitingA.keys()]) compareIfPaired(key);
  }
  const figures = tally.figures();
  if (figures.utterances === 0) {
    if (waitingA.size === 0 || waitingB.size === 0) {
      const empty = waitingA.size === 0 ? pathA : pathB;
      throw new SpeechError("NO_INPUT", `${empty} holds no tokens. Check it, and any --split.`);
    }
    const cure = by === "id" ? "If they are in the same order, give --by position." : "Check both.";
    throw new SpeechError("NO_INPUT", `${pathA} and ${pathB} have no utterance in common. ${cure}`);
  }
  const differences = a.recipe && b.recipe ? recipeDifferences(a.recipe, b.recipe, ["in A", "in B"]) : [];
  return { by, ...figures, onlyInA: leftovers(waitingA), onlyInB: leftovers(waitingB), recipeDifferences: differences };
}

async function hasIds(source: TokenSource): Promise<boolean> {
  for await (const { unnamed } of source.entries()) return !unnamed;
  return true;
}

async function* keyed(
  source: TokenSource,
  by: "id" | "position",
  splits?: string[],
): AsyncGenerator<Tokenized & { key: string }, void> {
  let position = -1;
  for await (const entry of source.entries()) {
    if (entry.split !== undefined && splits?.includes(entry.split) === false) continue;
    position++;
    const codes = await framesOf(entry, source);
    // An empty entry only keeps the place of an utterance that was set aside.
    if (codes.tokens.length === 0) continue;
    yield { key: by === "id" ? entry.id : String(position), id: entry.unnamed ? `#${position}` : entry.id, codes };
  }
}

/** Strips the folders from the keys, since only one side's ids may have them. Ambiguous names keep their key. */
function keyByName(waiting: Map<string, Tokenized>): void {
  const uses = new Map<string, number>();
  for (const key of waiting.keys()) uses.set(basename(key), (uses.get(basename(key)) ?? 0) + 1);
  for (const [key, held] of [...waiting]) {
    if (uses.get(basename(key)) !== 1) continue;
    waiting.delete(key);
    waiting.set(basename(key), held);
  }
}

function leftovers(waiting: Map<string, Tokenized>): Comparison["onlyInA"] {
  return { count: waiting.size, ids: Array.from(waiting.values(), ({ id }) => id).slice(0, NAMED_LEFTOVERS) };
}

class Tally {
  readonly #counts = { utterances: 0, identicalUtterances: 0, unequalLengths: 0, tokens: 0, equalTokens: 0 };
  readonly #equalByCodebook: number[] = [];
  readonly #worst: Worst<Disagreement>;
  #frames = 0;

  constructor(worst: number) {
    this.#worst = new Worst(worst, ({ agreement }) => -agreement);
  }

  add(a: Tokenized, b: Tokenized): void {
    const [[booksA, framesA], [booksB, framesB]] = [a.codes.shape, b.codes.shape];
    const [books, frames] = [Math.max(booksA, booksB), Math.max(framesA, framesB)];
    const shared = Math.min(framesA, framesB);
    let [equal, firstDifference] = [0, booksA === booksB ? shared : 0];
    for (let book = 0; book < books; book++) {
      let own = 0;
      for (let frame = 0; frame < shared && book < Math.min(booksA, booksB); frame++) {
        if (a.codes.tokens[book * framesA + frame] === b.codes.tokens[book * framesB + frame]) own++;
        else firstDifference = Math.min(firstDifference, frame);
      }
      this.#equalByCodebook[book] = (this.#equalByCodebook[book] ?? 0) + own;
      equal += own;
    }
    this.#frames += frames;
    this.#counts.utterances++;
    this.#counts.tokens += books * frames;
    this.#counts.equalTokens += equal;
    if (framesA !== framesB) this.#counts.unequalLengths++;
    if (equal === books * frames) this.#counts.identicalUtterances++;
    else {
      const id = a.id.startsWith("#") ? b.id : a.id;
      this.#worst.offer({ id, agreement: equal / (books * frames), frames: [framesA, framesB], firstDifference });
    }
  }

  figures() {
    const agreementByCodebook = this.#equalByCodebook.map((equal) => equal / this.#frames);
    const agreement = this.#counts.equalTokens / this.#counts.tokens;
    return { ...this.#counts, agreement, agreementByCodebook, worst: this.#worst.items };
  }
}
