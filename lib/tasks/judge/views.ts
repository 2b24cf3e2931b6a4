// How the speech divides by split, by speaker and by each kept field.

import { type JsonObject, SpeechError } from "../../core/index.js";

/** A view that is not asked for lists this many of its values. */
const LISTED = 20;
/** Past this many different values, the rest are counted together. */
const MOST_VALUES = { asked: 1_000_000, other: 20_000 };
const MOST_VALUE_LENGTH = 200;
/** These differ in nearly every row, so they get a view only if it is asked for. */
const UNGROUPED = new Set(["text", "duration", "recording", "start", "end"]);

type Value = string | number | boolean | null;

export interface Group {
  /** Null for the utterances that have none. */
  value: Value;
  utterances: number;
  hours: number;
  tokens: number;
}

export interface View {
  /** The number of different values. It is a lower bound if `isCapped` is set. */
  values: number;
  isCapped?: true;
  /** The most speech first. */
  groups: Group[];
  /** Of the values that are numbers, if there are any. */
  range?: { min: number; mean: number; max: number };
}

class Groups {
  readonly #groups = new Map<Value, Group>();
  readonly #numbers = { count: 0, sum: 0, min: Number.POSITIVE_INFINITY, max: Number.NEGATIVE_INFINITY };
  readonly #labelled = { utterances: 0, hours: 0, tokens: 0 };
  #isCapped = false;

  constructor(private readonly isAsked: boolean) {}

  add(given: string | number | boolean | object, size: Omit<Group, "value">): void {
    const text = typeof given === "object" ? JSON.stringify(given) : given;
    const value = typeof text === "string" ? text.slice(0, MOST_VALUE_LENGTH) : text;
    if (typeof value === "number") {
      const { count, sum, min, max } = this.#numbers;
      Object.assign(this.#numbers, {
        count: count + 1,
        sum: sum + value,
        min: Math.min(min, value),
        max: Math.max(max, value),
      });
    }
    addTo(this.#labelled, size);
    const group = this.#groups.get(value);
    if (group) addTo(group, size);
    else if (this.#groups.size < MOST_VALUES[this.isAsked ? "asked" : "other"])
      this.#groups.set(value, { value, ...size });
    else this.#isCapped = true;
  }

  view(whole: Omit<Group, "value">): View {
    const groups = [...this.#groups.values()];
    const unlabelled = addTo({ ...whole }, this.#labelled, -1);
    if (unlabelled.utterances > 0) groups.push({ value: null, ...unlabelled });
    groups.sort((a, b) => b.hours - a.hours || b.tokens - a.tokens);
    const { count, sum, min, max } = this.#numbers;
    return {
      values: this.#groups.size,
      ...(this.#isCapped && { isCapped: true }),
      groups: this.isAsked ? groups : groups.slice(0, LISTED),
      ...(count > 0 && { range: { min, mean: sum / count, max } }),
    };
  }
}

function addTo<Sum extends Omit<Group, "value">>(sum: Sum, size: Omit<Group, "value">, sign = 1): Sum {
  sum.utterances += sign * size.utterances;
  sum.hours += sign * size.hours;
  sum.tokens += sign * size.tokens;
  return sum;
}

export class Views {
  readonly #byName = new Map<string, Groups>();
  readonly #whole = { utterances: 0, hours: 0, tokens: 0 };

  /** @param asked - The views that list all their values. */
  constructor(private readonly asked: readonly string[] = []) {}

  add(labels: JsonObject, seconds: number, tokens: number): void {
    const size = { utterances: 1, hours: seconds / 3600, tokens };
    addTo(this.#whole, size);
    for (const [name, value] of Object.entries(labels)) {
      const isAsked = this.asked.includes(name);
      if (value === undefined || value === null || (UNGROUPED.has(name) && !isAsked)) continue;
      const groups = this.#byName.get(name) ?? new Groups(isAsked);
      this.#byName.set(name, groups);
      groups.add(typeof value === "bigint" ? Number(value) : value, size);
    }
  }

  /** @throws {@link SpeechError} `NO_INPUT` if no utterance has a field that was asked for. */
  figures(path: string): Record<string, View> {
    const absent = this.asked.find((name) => !this.#byName.has(name));
    if (absent !== undefined) {
      const known = [...this.#byName.keys()].join(", ") || "none";
      const cure = "Running the job again with --keep adds a field, and does nothing again.";
      throw new SpeechError(
        "NO_INPUT",
        `No utterance of ${path} has the field ${absent}. Its fields: ${known}. ${cure}`,
      );
    }
    return Object.fromEntries(Array.from(this.#byName, ([name, groups]) => [name, groups.view(this.#whole)]));
  }
}
