// Applies --keep and --where to the utterances of one listing.

import { type Fields, quote, type Utterance, usageError } from "../../core/index.js";
import type { Entry, ListingOptions } from "../listing.js";
import { COMMON_FIELDS, type FieldChoice, ownName, refersTo } from "./choice.js";
import { memberOf } from "./values.js";

/** Each kept field is a column of every part of a store. */
const MOST_FIELDS = 1000;
const MOST_NAMES_SHOWN = 40;

const isCommon = (name: string) => name === "id" || name === "split" || COMMON_FIELDS.some((known) => known === name);

export class FieldFilter {
  /** The corpus's own fields, as far as they have been met. */
  readonly #met = new Set<string>();
  /** The names that were asked for, and that no row has had a value for yet. */
  readonly #unseen: Set<string>;
  /** The first value that failed a condition. */
  #example?: string;

  constructor(
    private readonly choice: FieldChoice | undefined,
    private readonly warn: ListingOptions["warn"],
    private readonly onLeftOut?: (name: string) => void,
  ) {
    this.#unseen = new Set(choice?.asked.filter((name) => !isCommon(name)));
  }

  readonly onField = (name: string): void => {
    if (this.#met.has(name)) return;
    if (this.#met.size < MOST_FIELDS) {
      this.#met.add(name);
      if (!this.choice?.keeps(name)) this.onLeftOut?.(name);
    } else if (this.choice?.keepsAll) {
      throw usageError(`The corpus has over ${MOST_FIELDS} fields. Name those that you need with --keep.`);
    }
  };

  /** Gives an entry its kept fields, and marks it if it fails a condition. Those on the duration are left for later. */
  apply(entry: Entry & Utterance): Utterance {
    const { choice } = this;
    if (!choice) return entry;
    this.judge(entry, () => true);
    const { own, recording, ...utterance } = entry;
    return choice.keepsAny && !entry.error ? Object.assign(utterance, { fields: keptOf(entry, choice) }) : utterance;
  }

  /** Marks an entry if it fails one of the conditions on the fields that `counts` picks. */
  judge(entry: Entry, counts: (field: string) => boolean): void {
    if (entry.error) return;
    for (const name of this.#unseen) if (memberOf(entry.own, ownName(name)) !== undefined) this.#unseen.delete(name);
    for (const condition of this.choice?.conditions ?? []) {
      if (condition.field === "duration" || entry.dropped || !counts(condition.field)) continue;
      const value = fieldOf(entry, condition.field);
      const holds = condition.holds(value);
      if (holds === undefined) {
        const problem = `${entry.id} has ${quote(String(value))} as its ${condition.field}, which can't be compared with that.`;
        this.warn?.(condition.text, `--where ${condition.text}: ${problem} Such rows are dropped.`);
      }
      if (holds) continue;
      entry.dropped = true;
      this.#example ??= `${JSON.stringify(value ?? null).slice(0, 200)} as its ${condition.field}`;
    }
  }

  /**
   * Speaks of the names that no row had, as after a typo.
   * @param isInVain - Whether the whole corpus was listed, and all of it was dropped.
   * @throws {@link SpeechError} `INVALID_ARGUMENT` if such a name is why.
   */
  finish(isInVain: boolean): void {
    const names = [...this.#met];
    if (isInVain && this.#unseen.size === 0 && this.#example) {
      this.warn?.("all dropped", `--where has dropped every row. The first had ${this.#example}.`);
    }
    for (const name of this.#unseen) {
      // A column may exist and be empty in every row.
      if (names.includes(ownName(name))) continue;
      const isFilter = this.choice?.conditions.some(({ field }) => field === name);
      const known = [...names.slice(0, MOST_NAMES_SHOWN), ...COMMON_FIELDS].join(", ");
      const message = `No row has the field ${name}, which ${isFilter ? "--where" : "--keep"} names. The fields are ${known}.`;
      if (isFilter && isInVain) throw usageError(message);
      this.warn?.(`field ${name}`, message);
    }
  }
}

function fieldOf(entry: Entry, name: string): unknown {
  if (name === "duration") return entry.statedDuration;
  // A whole file is its own recording.
  if (name === "recording") return entry.own?.recording ?? entry.recording ?? entry.id;
  return isCommon(name) ? entry[name as "id"] : memberOf(entry.own, ownName(name));
}

/** A field that is named is null where a row lacks it. The names are sorted, so that all rows agree on their order. */
function keptOf(entry: Entry, { keepsAll, kept }: FieldChoice): Fields {
  const fields = new Map<string, unknown>();
  for (const [name, value] of Object.entries(entry.own ?? {})) {
    if (keepsAll || kept.some((asked) => isCommon(asked) && refersTo(asked, name))) fields.set(name, value);
  }
  for (const name of keepsAll ? COMMON_FIELDS : []) {
    const value = fieldOf(entry, name);
    // The duration is measured later.
    if (value !== undefined || name === "duration") fields.set(name, value ?? null);
  }
  for (const name of kept) {
    if (name !== "id") fields.set(isCommon(name) ? name : ownName(name), fieldOf(entry, name) ?? null);
  }
  return Object.fromEntries([...fields].sort(([a], [b]) => (a < b ? -1 : 1))) as Fields;
}
