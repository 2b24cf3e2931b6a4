// vocab.txt: on each line an id, a space and a token.

import { SpeechError } from "../../core/index.js";
import { readLines } from "../../io/lines.js";

const MAX_LINES = 100_000;

export class Vocabulary {
  /** The ids of a pretrained model. */
  readonly #kept = new Map<string, number>();
  readonly #seen = new Set<string>();
  #firstFreeId = 0;

  /** @throws {@link SpeechError} `NO_INPUT` or `MANIFEST_INVALID` */
  static async read(path: string): Promise<Vocabulary> {
    const vocabulary = new Vocabulary();
    const ids = new Set<number>();
    const refuse = (problem: string) =>
      new SpeechError("MANIFEST_INVALID", `${path}${problem}. Give --vocab the vocab.txt of a VoiceCraft model.`);
    for await (const { number, text, tooLong } of readLines(path)) {
      if (tooLong || number > MAX_LINES) throw refuse(" is too large for a vocabulary");
      if (text.trim() === "") continue;
      const [, digits, token] = /^(\d{1,9})(?:\s+(\S+))?$/.exec(text.trim()) ?? [];
      if (digits === undefined) throw refuse(`, line ${number}: This is not an id, a space and a token`);
      const id = Number(digits);
      if (ids.has(id)) throw refuse(`, line ${number}: The id ${id} comes twice`);
      if (token && vocabulary.#kept.has(token)) throw refuse(`, line ${number}: The token ${token} comes twice`);
      ids.add(id);
      vocabulary.#firstFreeId = Math.max(vocabulary.#firstFreeId, id + 1);
      // VoiceCraft's script gives the empty token an id, on a line that breaks the trainer. We leave that id unused.
      if (token) vocabulary.#kept.set(token, id);
    }
    if (vocabulary.#kept.size === 0) throw refuse(" holds no token");
    return vocabulary;
  }

  /** Returns a copy with only the pretrained ids, without the tokens that were added since. */
  freshCopy(): Vocabulary {
    const vocabulary = new Vocabulary();
    for (const [token, id] of this.#kept) vocabulary.#kept.set(token, id);
    vocabulary.#firstFreeId = this.#firstFreeId;
    return vocabulary;
  }

  add(tokens: readonly string[]): void {
    for (const token of tokens) this.#seen.add(token);
  }

  /** The tokens that have no id yet, in the order of their UTF-8 bytes, with the ids that they get. */
  added(): [token: string, id: number][] {
    const tokens = [...this.#seen].filter((token) => !this.#kept.has(token));
    tokens.sort((a, b) => Buffer.compare(Buffer.from(a), Buffer.from(b)));
    return tokens.map((token, index) => [token, this.#firstFreeId + index]);
  }

  /** Returns all the tokens, sorted by id. */
  entries(): [token: string, id: number][] {
    return [...this.#kept, ...this.added()].sort(([, a], [, b]) => a - b);
  }

  /** Whether the tokens that the two vocabularies share have the same ids in both. */
  agreesWith(other: Vocabulary): boolean {
    const ids = new Map(other.entries());
    return this.entries().every(([token, id]) => (ids.get(token) ?? id) === id);
  }

  toString(): string {
    return this.entries()
      .map(([token, id]) => `${id} ${token}`)
      .join("\n");
  }
}
