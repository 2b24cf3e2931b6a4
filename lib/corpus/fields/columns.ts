// Finds which of a row's values is which field, in tables, JSON, sidecars, tar members, Parquet and Arrow alike.

import { type Fields, quote, SpeechError } from "../../core/index.js";
import { namesAudio } from "../audio-names.js";
import type { Labels, ListingOptions } from "../listing.js";
import { ownName } from "./choice.js";
import { cell, MOST_NESTING, nameOf, TooDeep, toFieldValue, toNumber } from "./values.js";
import {
  DOUBTFUL_AUDIO,
  plainName,
  type Role,
  soundsLikeTime,
  TIME_ROLES,
  UNITS,
  type Unit,
  VOCABULARY,
} from "./vocabulary.js";

export const ALL_ROLES = Object.keys(VOCABULARY) as Role[];

export interface Layout {
  /** How messages name the file. */
  place: string;
  names: readonly string[];
  /** A row, whose values rule out some meanings. An undefined value rules out none, and a bigint stands for any number. */
  sample?: readonly unknown[];
  /** The fields to look for. By default, all. */
  roles?: readonly Role[];
  /** Positions that the caller has settled itself. */
  settled?: Partial<Record<Role, number>>;
  /** Positions that the caller uses for something else, and which are no field of the corpus. */
  used?: readonly number[];
  /** Positions that can't be kept, such as those of bytes. */
  opaque?: readonly number[];
  /** Gives a table's text its type. */
  typed?: (value: unknown, index: number) => unknown;
  /** What a warning says to do about a time that is not used. */
  timesCure?: string;
}

const NAME_THEM = "If rows are parts of recordings, name their times with --columns start=NAME,end=NAME, or NAME:ms.";

export class Columns {
  /** The position of each field among a row's values, or -1. */
  readonly at: Record<Role, number>;
  /** The unit of a time, where its name or the user states one. */
  readonly units: Partial<Record<Role, Unit>> = {};
  /** The names that --columns gives and the row lacks. */
  readonly lacking: string[] = [];
  /** The positions and names of the corpus's own fields that have to be read. */
  readonly wanted: [index: number, name: string][] = [];
  /** The positions of unused columns that sound like times, until a value has shown whether they are. */
  suspects: number[] = [];
  readonly #plain: string[];

  constructor(
    readonly layout: Layout,
    private readonly options: Pick<ListingOptions, "columns" | "fields" | "onField" | "warn" | "durations">,
  ) {
    this.#plain = layout.names.map(plainName);
    this.at = Object.fromEntries(ALL_ROLES.map((role) => [role, -1])) as Record<Role, number>;
    const roles = layout.roles ?? ALL_ROLES;
    const named = options.columns?.roles ?? {};
    for (const role of roles) if (named[role]) this.#takeNamed(role, named[role]);
    for (const role of roles) if (!named[role]) this.at[role] = layout.settled?.[role] ?? this.#find(role);
    // Beside an onset, an offset is the end. Everywhere else it is the start.
    if (this.isCalled("start", "onset") && this.at.end < 0 && !named.offset && !named.end) {
      [this.at.end, this.at.offset, this.units.end] = [this.at.offset, -1, this.units.offset];
    }
    // A start that the user names is not overruled by a column that happens to be called offset.
    if (named.start?.name && !named.offset) this.at.offset = -1;
    this.#findOwnFields();
  }

  /** Whether the name of a field's column starts with this word. */
  isCalled(role: Role, word: string): boolean {
    return this.#plain[this.at[role]]?.startsWith(word) ?? false;
  }

  /** Whether the user has said which column a field is. */
  isNamed(role: Role): boolean {
    return this.options.columns?.roles[role] !== undefined;
  }

  /** Whether the rows, which have no path, look like those of a corpus whose files are named by their ids. */
  get findsAudioById(): boolean {
    const { id, text, speaker, duration } = this.at;
    return id >= 0 && !this.isNamed("audio") && (this.isNamed("id") || Math.max(text, speaker, duration) >= 0);
  }

  /** Says which of the names that the user gave are not among the columns, as a sentence without its full stop. */
  get problem(): string | undefined {
    if (this.lacking.length === 0) return undefined;
    return `There is no column ${this.lacking.map(quote).join(" or ")} among ${quote(this.layout.names.join(", "))}`;
  }

  /** Gives an entry the text, the speaker and the own fields of a row, or an error if one of those nests too deeply. */
  label<Labelled extends Labels>(entry: Labelled, values: readonly unknown[]): Labelled {
    const text = nameOf(cell(values, this.at.text));
    const speaker = nameOf(cell(values, this.at.speaker));
    if (text) entry.text = text;
    if (speaker) entry.speaker = speaker;
    if (this.wanted.length > 0) Object.assign(entry, this.#ownOf(values));
    if (this.suspects.length > 0) this.#checkSuspects(values);
    return entry;
  }

  /** Warns that times are not used, unless the user has shown to know of them. */
  warnOfUnused(positions: number[], cure = this.layout.timesCure ?? NAME_THEM): void {
    const { fields, warn } = this.options;
    const names = positions.flatMap((index) => this.layout.names[index] ?? []);
    if (this.isNamed("start") || names.every((name) => fields?.asksFor(ownName(name)))) return;
    const subject = names.length === 1 ? "looks like a time, and is" : "look like times, and are";
    warn?.(`times ${names}`, `${this.layout.place}: ${names.map(quote).join(" and ")} ${subject} not used. ${cure}`);
  }

  #takeNamed(role: Role, { name, unit }: { name: string; unit?: Unit }): void {
    if (name === "") return;
    const exact = this.layout.names.indexOf(name);
    const index = exact >= 0 ? exact : this.#plain.indexOf(plainName(name));
    if (index < 0) this.lacking.push(name);
    this.at[role] = index;
    // As in `t0_ms`, `Begin (ms)` and `startMs`.
    const lastWord = /(?:[^a-zA-Z]([a-zA-Z]+)|[a-z]([A-Z][a-z]+))[^a-zA-Z]*$/.exec(this.layout.names[index] ?? "");
    this.units[role] = unit ?? UNITS.get((lastWord?.[1] ?? lastWord?.[2] ?? "").toLowerCase());
  }

  #find(role: Role): number {
    const isTime = TIME_ROLES.some((time) => time === role);
    // One column may be both the id and the name of the audio.
    const taken = role === "id" || role === "audio" ? [] : Object.values(this.at);
    for (const known of VOCABULARY[role]) {
      for (const [index, name] of this.#plain.entries()) {
        const unit = isTime && name.startsWith(known) ? UNITS.get(name.slice(known.length)) : undefined;
        if ((name !== known && unit === undefined) || taken.includes(index) || !this.#fits(role, index)) continue;
        // A length in frames says nothing that we could use, and is no mistake.
        if (role === "duration" && unit === "frames") continue;
        this.units[role] = unit;
        return index;
      }
    }
    return -1;
  }

  #fits(role: Role, index: number): boolean {
    const [name = "", value] = [this.#plain[index], this.layout.sample?.[index]];
    if (role === "audio") return !DOUBTFUL_AUDIO.includes(name) || (typeof value === "string" && namesAudio(value));
    if (typeof value === "object" && value !== null) return false;
    if (role === "text" && typeof value === "bigint") return false;
    // FunASR calls the text so. Elsewhere a target is a class, or other audio.
    if (name === "target") return this.isCalled("audio", "source") && !namesAudio(String(value));
    // A number of words is no transcript.
    return name !== "words" || Number.isNaN(toNumber(String(value)));
  }

  #findOwnFields(): void {
    const { names, used = [], opaque = [] } = this.layout;
    const { fields, onField } = this.options;
    const taken = new Set([...used, ...ALL_ROLES.map((role) => (role === "rate" ? -1 : this.at[role]))]);
    const uses = new Map<string, number>();
    for (const [index, column] of names.entries()) {
      if (column === "") continue;
      const use = (uses.get(column) ?? 0) + 1;
      uses.set(column, use);
      const name = use > 1 ? `${column}_${use}` : ownName(column);
      const isKeepable = !opaque.includes(index);
      if (taken.has(index)) {
        // A column that is a common field can still be asked for by its own name, such as `client_id`.
        if (isKeepable && name === column && fields?.asksFor(name)) this.wanted.push([index, name]);
        continue;
      }
      onField?.(isKeepable ? name : `${name} (bytes)`);
      if (isKeepable && fields?.wants(name)) this.wanted.push([index, name]);
      if (this.options.warn && isKeepable && soundsLikeTime(column)) this.suspects.push(index);
    }
  }

  #ownOf(values: readonly unknown[]): { own: Fields } | { error: SpeechError } {
    const { typed = (value) => value, place } = this.layout;
    try {
      const pairs = this.wanted.map(([index, name]) => [name, toFieldValue(typed(values[index], index))]);
      return { own: Object.fromEntries(pairs) };
    } catch (error) {
      if (!(error instanceof TooDeep)) throw error;
      const problem = `A field nests deeper than ${MOST_NESTING} levels. Leave it out of --keep.`;
      return { error: new SpeechError("MANIFEST_INVALID", `${place}: ${problem}`) };
    }
  }

  #checkSuspects(values: readonly unknown[]): void {
    const times = this.suspects.filter((index) => /^\d+([.,:]\d+)*\s*(m?s)?$/.test(nameOf(values[index]) ?? ""));
    if (times.length > 0) this.warnOfUnused(times);
    this.suspects = times.length > 0 ? [] : this.suspects.filter((index) => cell(values, index) === undefined);
  }
}
