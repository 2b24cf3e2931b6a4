// The types of the Parquet columns that kept fields become. A field's type is the narrowest that holds all its values.

import type { Fields, FieldValue } from "../core/index.js";
import { type Column, column, LABEL_COLUMNS } from "./parquet-table.js";
import type { Row } from "./sink.js";

/** `empty` is a field that has had only nulls. `text` holds anything, with JSON for what is no string. */
export const FIELD_TYPES = ["empty", "boolean", "integer", "number", "text"] as const;
export type FieldType = (typeof FIELD_TYPES)[number];
export type FieldTypes = ReadonlyMap<string, FieldType>;

/** These have their columns whether they are kept or not. */
const LABELS = new Set(LABEL_COLUMNS.map(({ element }) => element.name));

export function typesOf(fields: Fields): [string, FieldType][] {
  return Object.entries(fields).flatMap(([name, value]) => (LABELS.has(name) ? [] : [[name, typeOf(value)]]));
}

/** The types that hold the values of all of these. It is `first` itself if that already does. */
export function widest(first: FieldTypes, ...others: Iterable<[string, FieldType]>[]): FieldTypes {
  let all: Map<string, FieldType> | undefined;
  for (const types of others) {
    for (const [name, type] of types) {
      const known = (all ?? first).get(name);
      const wide = known === undefined ? type : wider(known, type);
      if (wide !== known) all = (all ?? new Map(first)).set(name, wide);
    }
  }
  return all ? new Map([...all].sort(([a], [b]) => (a < b ? -1 : 1))) : first;
}

export function fieldColumns(types: FieldTypes): Column<Row>[] {
  return Array.from(types, ([name, type]) => {
    const kind =
      type === "boolean" ? "BOOLEAN" : type === "integer" ? "INT64" : type === "number" ? "DOUBLE" : "string";
    return column<Row>(name, kind, "OPTIONAL", ({ fields }) => {
      const value = fields && Object.hasOwn(fields, name) ? (fields[name] ?? undefined) : undefined;
      if (value === undefined || typeof value === "string") return value;
      return kind === "string" ? JSON.stringify(value) : kind === "INT64" ? BigInt(value as number) : (value as number);
    });
  });
}

function typeOf(value: FieldValue): FieldType {
  if (typeof value === "number") return Number.isSafeInteger(value) ? "integer" : "number";
  return value === null ? "empty" : typeof value === "boolean" ? "boolean" : "text";
}

function wider(a: FieldType, b: FieldType): FieldType {
  if (a === b || b === "empty") return a;
  if (a === "empty") return b;
  return [a, b].every((type) => type === "integer" || type === "number") ? "number" : "text";
}
