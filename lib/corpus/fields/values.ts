// Reads single values of a row, whichever format they came in.

import { type FieldValue, isJsonObject } from "../../core/index.js";

/** JSON.stringify overflows the stack on a value that nests some thousand levels deep. */
export const MOST_NESTING = 64;

/** Reads a time from JSON. Returns NaN for a value that is not a number. */
export function secondsOf(value: unknown): number {
  return typeof value === "number" ? value : Number.NaN;
}

/** Like `Number`, but accepts only decimal notation. */
export function toNumber(text: string): number {
  return /^[-+]?(\d+(\.\d*)?|\.\d+)(e[-+]?\d+)?$/i.test(text) ? Number(text) : Number.NaN;
}

/** The number that a cell spells, unless its digits matter as they are written, as in 007 or a long id. */
export function numberIfPlain(text: string): number | undefined {
  const number = /^-?(0|[1-9]\d*)(\.\d+)?([eE][-+]\d+)?$/.test(text) ? Number(text) : Number.NaN;
  return Number.isFinite(number) && (Number.isSafeInteger(number) || /[.eE]/.test(text)) ? number : undefined;
}

/** An id or a speaker, which may be given as a number. */
export function nameOf(value: unknown): string | undefined {
  if (typeof value === "number" || typeof value === "bigint") return String(value);
  return typeof value === "string" && value !== "" ? value : undefined;
}

/** A row's value at a position, which may be -1. An empty one is undefined. */
export function cell(values: readonly unknown[], index: number): unknown {
  const value = index < 0 ? undefined : values[index];
  return value === "" || value === null ? undefined : value;
}

/** Finds a member by its name, or by a path with dots such as `meta.snr`. */
export function memberOf(object: unknown, name: string): unknown {
  if (!isJsonObject(object)) return undefined;
  if (Object.hasOwn(object, name)) return object[name];
  const dot = name.indexOf(".");
  return dot < 0 ? undefined : memberOf(memberOf(object, name.slice(0, dot)), name.slice(dot + 1));
}

export class TooDeep extends Error {}

/** Turns any decoded value into one that JSON holds exactly. @throws {@link TooDeep} */
export function toFieldValue(value: unknown, depth = 0): FieldValue {
  if (typeof value === "string" || typeof value === "boolean") return value;
  if (typeof value === "number") return Number.isFinite(value) ? value : Number.isNaN(value) ? null : String(value);
  if (typeof value === "bigint") return Number.isSafeInteger(Number(value)) ? Number(value) : String(value);
  if (typeof value !== "object" || value === null) return null;
  // A column of days comes as midnights, which would not equal a day in a condition.
  if (value instanceof Date) return value.toJSON()?.replace("T00:00:00.000Z", "") ?? null;
  if (depth === MOST_NESTING) throw new TooDeep();
  const inner = (item: unknown) => toFieldValue(item, depth + 1);
  if (value instanceof Float32Array) return Array.from(value, (item) => inner(asWritten(item)));
  if (Array.isArray(value) || ArrayBuffer.isView(value)) return Array.from(value as ArrayLike<unknown>, inner);
  return Object.fromEntries(Object.entries(value).map(([name, item]) => [name, inner(item)]));
}

/** The shortest decimal of a float32. Widened as it is, 3.1 would be 3.0999999, and fail a condition of `>=3.1`. */
export function asWritten(float32: number): number {
  for (let digits = 1; digits < 10; digits++) {
    const short = Number(float32.toPrecision(digits));
    if (Math.fround(short) === float32) return short;
  }
  return float32;
}
