// Which fields --keep and --where ask for.

import { usageError } from "../../core/index.js";
import { Condition } from "./condition.js";

/** The fields that any utterance may have. */
export const COMMON_FIELDS = ["text", "speaker", "duration", "recording", "start", "end"] as const;

/** The columns of a result. One of the corpus's own fields that has such a name gets a prefix. */
const TAKEN = new Set(
  "id split text speaker duration start end tokens features frames stamp runs runLengths fields".split(" "),
);
const PREFIX = "corpus_";

export function ownName(column: string): string {
  return TAKEN.has(column) ? PREFIX + column : column;
}

export class FieldChoice {
  readonly keepsAll: boolean;
  /** The names that --keep gives. */
  readonly kept: readonly string[];
  readonly conditions: readonly Condition[];
  /** The names that either flag gives. */
  readonly asked: readonly string[];

  /** @throws {@link SpeechError} `INVALID_ARGUMENT` */
  constructor(keep: readonly string[], where: readonly string[]) {
    const names = new Set(keep.flatMap((list) => list.split(",")).map((name) => name.trim()));
    if (names.has(""))
      throw usageError(`--keep ${keep.join(",")}: A name is empty. Give a list such as language,dnsmos.`);
    this.keepsAll = names.delete("all");
    names.delete("none");
    this.kept = [...names];
    this.conditions = where.map((text) => new Condition(text));
    this.asked = [...names, ...this.conditions.map(({ field }) => field)];
  }

  get keepsAny(): boolean {
    return this.keepsAll || this.kept.length > 0;
  }

  /** Whether one of the corpus's own fields is written with the results, whole or in part. */
  keeps(name: string): boolean {
    return this.keepsAll || this.kept.some((asked) => refersTo(asked, name));
  }

  /** Whether a flag names one of the corpus's own fields. */
  asksFor(name: string): boolean {
    return this.asked.some((asked) => refersTo(asked, name));
  }

  /** Whether one of the corpus's own fields has to be read. */
  wants(name: string): boolean {
    return this.keepsAll || this.asksFor(name);
  }
}

export function refersTo(asked: string, name: string): boolean {
  return ownName(asked) === name || asked.startsWith(`${name}.`);
}
