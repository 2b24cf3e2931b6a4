// How a part holds kept fields. Its column `fields` has each row's as JSON, which is exact and is what we read back.
// Beside that, each field has a typed column for other readers. Those want one schema for the whole folder, so a part may
// have more or wider columns than its own rows need. A part without fields is as release 0.1.0 wrote it.

import { z } from "zod";
import { isNewerThan, newerFormatError, parseJson } from "../core/index.js";
import { FIELD_TYPES, type FieldType, type FieldTypes, fieldColumns, typesOf, widest } from "../formats/field-types.js";
import { type Column, column } from "../formats/parquet-table.js";
import type { Row } from "../formats/sink.js";

export const FIELDS_KEY = "speechtok.fields";
export const FIELDS_COLUMN = "fields";
const VERSION = 1;

export const NO_FIELDS: FieldTypes = new Map();

export interface PartFields {
  /** What its rows need. */
  needed: FieldTypes;
  /** The columns that it has. */
  written: FieldTypes;
}

const types = z.array(z.tuple([z.string(), z.enum(FIELD_TYPES)])).transform((pairs) => new Map(pairs));
const noteSchema = z.object({ version: z.literal(VERSION), needed: types, written: types });

/** The columns that a row needs in a part. */
export function neededBy({ fields }: Row): [string, FieldType][] {
  return fields ? [[FIELDS_COLUMN, "text"], ...typesOf(fields)] : [];
}

export function columnsFor(written: FieldTypes): Column<Row>[] {
  const exact = column<Row>(FIELDS_COLUMN, "string", "OPTIONAL", ({ fields }) => fields && JSON.stringify(fields));
  return written.size === 0 ? [] : [exact, ...fieldColumns(typedIn(written))];
}

/** The types of the fields of all these parts, as a file needs them. */
export function fieldTypesOf(parts: readonly { fields: PartFields }[]): FieldTypes {
  return typedIn(neededByAll(parts));
}

export function neededByAll(parts: readonly { fields: PartFields }[]): FieldTypes {
  return parts.reduce((all, { fields }) => widest(all, fields.needed), NO_FIELDS);
}

export function areAlike(a: FieldTypes, b: FieldTypes): boolean {
  return a.size === b.size && widest(a, b) === a && widest(b, a) === b;
}

export function noteOf({ needed, written }: PartFields): string {
  return JSON.stringify({ version: VERSION, needed: [...needed], written: [...written] });
}

/** Undefined if the note is damaged. */
export function readNote(path: string, note: string | undefined): PartFields | undefined {
  if (note === undefined) return { needed: NO_FIELDS, written: NO_FIELDS };
  if (isNewerThan(VERSION, parseJson(note))) throw newerFormatError("STORE_INVALID", path);
  return noteSchema.safeParse(parseJson(note)).data;
}

function typedIn(all: FieldTypes): FieldTypes {
  return new Map([...all].filter(([name]) => name !== FIELDS_COLUMN));
}
