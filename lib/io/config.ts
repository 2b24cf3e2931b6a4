import { isJsonObject, type JsonObject, quote, type SpeechError } from "../core/index.js";
import { LIMITS } from "./limits.js";
import { invalid } from "./problems.js";

/** Typed access to a file's settings. An absent or null field takes the fallback, or is an error if there is none. */
export class Config {
  constructor(
    readonly path: string,
    private readonly lookUp: (field: string) => unknown,
  ) {}

  static of(path: string, fields: JsonObject): Config {
    return new Config(path, (field) => (Object.hasOwn(fields, field) ? fields[field] : undefined));
  }

  has(field: string): boolean {
    return (this.lookUp(field) ?? undefined) !== undefined;
  }

  /** For the few fields in which null means something other than the default. */
  isNull(field: string): boolean {
    return this.lookUp(field) === null;
  }

  /** The settings that are nested under a field of a JSON file. There are none if it is absent. */
  section(field: string): Config {
    const value = this.lookUp(field) ?? {};
    if (!isJsonObject(value)) throw this.#wrong(field, value, "an object");
    return Config.of(this.path, value);
  }

  boolean(field: string, fallback?: boolean): boolean {
    const value = this.lookUp(field) ?? fallback;
    if (value === 0 || value === 1) return value === 1;
    if (typeof value !== "boolean") throw this.#wrong(field, value, "true or false");
    return value;
  }

  text(field: string, fallback?: string): string {
    const value = this.lookUp(field) ?? fallback;
    if (typeof value !== "string") throw this.#wrong(field, value, "text");
    return value;
  }

  integer(field: string, fallback?: number, { min = 1, max = LIMITS.size } = {}): number {
    const value = this.lookUp(field) ?? fallback;
    if (!isWhole(value, min, max)) throw this.#wrong(field, value, `a whole number from ${min} to ${max}`);
    return value;
  }

  fraction(field: string, fallback: number): number {
    const value = this.lookUp(field) ?? fallback;
    if (typeof value !== "number" || !(value >= 0 && value <= 1))
      throw this.#wrong(field, value, "a number from 0 to 1");
    return value;
  }

  number(field: string, fallback: number, min = 0): number {
    const value = this.lookUp(field) ?? fallback;
    if (typeof value !== "number" || !Number.isFinite(value) || value < min)
      throw this.#wrong(field, value, Number.isFinite(min) ? `a number of ${min} or more` : "a number");
    return value;
  }

  /** Reads the epsilon of a normalisation layer, which must be at least 0 and below 1. */
  epsilon(field: string, fallback: number): number {
    const value = this.lookUp(field) ?? fallback;
    if (typeof value !== "number" || !(value >= 0 && value < 1))
      throw this.#wrong(field, value, "a number from 0 to 1");
    return value;
  }

  integers(field: string, fallback: number[], maxLength: number): number[] {
    return this.#list(field, fallback, maxLength, "whole numbers", (item) => isWhole(item, 1, LIMITS.size));
  }

  ratios(field: string, fallback: number[], maxLength: number): number[] {
    return this.#list(field, fallback, maxLength, "numbers", (item) => item > 0 && item <= LIMITS.size);
  }

  #list(field: string, fallback: number[], maxLength: number, noun: string, fits: (item: number) => boolean): number[] {
    const value = this.lookUp(field) ?? fallback;
    const isSized = Array.isArray(value) && value.length >= 1 && value.length <= maxLength;
    if (isSized && value.every((item) => typeof item === "number" && fits(item))) return value;
    throw this.#wrong(field, value, `a list of 1 to ${maxLength} ${noun} above 0`);
  }

  #wrong(field: string, value: unknown, expected: string): SpeechError {
    const cause = value === undefined ? `does not set ${field}` : `sets ${field} to ${describe(value)}`;
    return invalid(this.path, cause, `It must be ${expected}`);
  }
}

function isWhole(value: unknown, min: number, max: number): value is number {
  return typeof value === "number" && Number.isInteger(value) && value >= min && value <= max;
}

/** Shows a value in a message. It goes only one level deep, because a pickled value may contain itself. */
function describe(value: unknown, nested = false): string {
  if (typeof value === "string") return quote(value);
  if (typeof value !== "object" || value === null) return String(value);
  if (!Array.isArray(value)) return "an object";
  if (nested || value.length > 16) return "a list";
  return `[${value.map((item) => describe(item, true)).join(", ")}]`;
}
