import { type JsonObject, quote } from "../../core/index.js";
import type { Labels, ListingOptions } from "../listing.js";
import { Columns, type Layout } from "./columns.js";
import { memberOf } from "./values.js";

/** Finds the columns of JSON objects, whose keys may differ from one to the next. */
export class RecordColumns {
  /** The columns of the latest object. */
  columns: Columns;
  #keys: string[] = [];
  /** The names with a dot that --columns gives, such as `meta.text`. */
  readonly #paths: string[];

  constructor(
    private readonly layout: Omit<Layout, "names">,
    private readonly options: ListingOptions,
  ) {
    this.columns = new Columns({ ...layout, names: [] }, options);
    this.#paths = Object.values(options.columns?.roles ?? {}).flatMap(({ name }) => (name.includes(".") ? name : []));
  }

  /** Returns an object's values, and makes `columns` describe them. */
  valuesOf(record: JsonObject): unknown[] {
    const [keys, values] = [Object.keys(record), Object.values(record)];
    for (const path of this.#paths) {
      const value = keys.includes(path) ? undefined : memberOf(record, path);
      if (value !== undefined && keys.push(path)) values.push(value);
    }
    if (keys.length !== this.#keys.length || keys.some((key, index) => key !== this.#keys[index]))
      this.#use(keys, values);
    return values;
  }

  label<Labelled extends Labels>(entry: Labelled, record: JsonObject): Labelled {
    const values = this.valuesOf(record);
    return this.columns.label(entry, values);
  }

  #use(names: string[], sample: unknown[]): void {
    this.#keys = names;
    this.columns = new Columns({ ...this.layout, names, sample }, this.options);
    for (const name of this.columns.lacking) {
      const problem = `A record has no ${quote(name)}, which --columns names. Its keys are ${quote(names.join(", "))}.`;
      this.options.warn?.(`column ${name}`, `${this.layout.place}: ${problem}`);
    }
  }
}

/** Reads the own fields of a format whose other fields are fixed. */
export function ownFieldsReader(place: string, options: ListingOptions): RecordColumns | undefined {
  const isNeeded = options.fields !== undefined || options.onField !== undefined;
  return isNeeded ? new RecordColumns({ place, roles: [] }, { ...options, warn: undefined }) : undefined;
}
