// Streams the records of a JSON file: its lines, or the items of a list. Either may be larger than memory.

import { isJsonObject, type JsonObject, replaceNonFinite } from "../../core/index.js";
import type { TextOptions } from "../../io/encoding.js";
import { headText, readLineBatches, readText } from "../../io/lines.js";
import { badFile, type Where } from "./problems.js";

/** One record may describe a long recording, with all its segments or words. */
const MAX_RECORD_LENGTH = 64 << 20;
const SNIFFED_RECORDS = 32;

const LIST = /^(\xef\xbb\xbf)?\s*\[(?=\s*[{\]])/;
/** Recognises JSON Lines, even after up to three lines of something else. */
const LINES = /^(\xef\xbb\xbf)?\s*([^\s{][^\r\n]*[\r\n]\s*){0,3}\{\s*"/;

/** An object whose first member is an object. */
const KEYED = /^(\xef\xbb\xbf)?\s*\{(?=\s*"[^"]*"\s*:\s*\{)/;
/** A number of 16 digits may lie past 2^53, where JSON.parse would round it. The first pattern is just quicker. */
const MANY_DIGITS = new RegExp("\\d".repeat(16));
const LONG_INTEGER = /[:,[]\s*-?\d{16,}\s*[,}\]]/;

export interface JsonRecord extends Where {
  /** Undefined if it is too long. */
  text?: string;
}

export async function isJson(file: string): Promise<boolean> {
  const head = await headText(file);
  return LIST.test(head) || LINES.test(head);
}

/** Returns the object, or a string that says what is wrong, as a sentence without its full stop. */
export function parseRecord({ text }: Pick<JsonRecord, "text">): JsonObject | string {
  if (text === undefined) return `The record is longer than ${MAX_RECORD_LENGTH} characters`;
  try {
    const value: unknown = JSON.parse(
      MANY_DIGITS.test(text) && LONG_INTEGER.test(text) ? quoteLongIntegers(text) : text,
    );
    return isJsonObject(value) ? value : "This is not a JSON object";
  } catch (error) {
    const mended = replaceNonFinite(text, () => "null");
    return mended === text ? `This is not valid JSON (${(error as Error).message})` : parseRecord({ text: mended });
  }
}

function quoteLongIntegers(json: string): string {
  return json.replace(/"[^"\\]*(?:\\.[^"\\]*)*"?|-?\d[\d.eE+-]*/g, (token) =>
    /^-?\d+$/.test(token) && !Number.isSafeInteger(Number(token)) ? `"${token}"` : token,
  );
}

/** Returns the first valid record, from which the file's format is recognised. */
export async function firstRecord(file: string, options?: TextOptions): Promise<JsonObject | undefined> {
  if (!(await isJson(file))) return undefined;
  let tried = 0;
  for await (const records of readRecords(file, options)) {
    for (const record of records) {
      const value = parseRecord(record);
      if (typeof value !== "string") return value;
      if (record.text === undefined || ++tried === SNIFFED_RECORDS) return undefined;
    }
  }
  return undefined;
}

/** @throws {@link SpeechError} `MANIFEST_INVALID` after the last whole record of a file that is cut short. */
export async function* readRecords(file: string, options?: TextOptions): AsyncGenerator<JsonRecord[]> {
  if (LIST.test(await headText(file))) return yield* readItems(file, LIST, { ...options, alone: true });
  for await (const lines of readLineBatches(file, options, MAX_RECORD_LENGTH)) {
    const filled = lines.filter(({ text, tooLong }) => tooLong || text.trim() !== "");
    yield filled.map(({ number, text, tooLong }) => ({ file, number, text: tooLong ? undefined : text }));
  }
}

export async function isKeyed(file: string): Promise<boolean> {
  return KEYED.test(await headText(file));
}

/** The members of a file that is one object. Each is given as an object of that member alone. */
export async function* readMembers(file: string, options?: TextOptions): AsyncGenerator<JsonRecord[]> {
  for await (const records of readItems(file, KEYED, { ...options, alone: true })) {
    yield records.map((record) => ({ ...record, text: record.text && `{${record.text}}` }));
  }
}

/**
 * The items of the list, or the members of the object, that opens where `opening` ends, near the file's start.
 * @param alone - Whether nothing may follow the list.
 */
export async function* readItems(
  file: string,
  opening: RegExp,
  { alone = false, ...options }: TextOptions & { alone?: boolean } = {},
): AsyncGenerator<JsonRecord[]> {
  const scanner = new ItemScanner(opening === KEYED ? CLOSE_OBJECT : CLOSE_LIST);
  let number = 0;
  let opened = false;
  for await (const { raw, decode } of readText(file, options)) {
    const match = opened ? undefined : opening.exec(raw);
    if (match === null) break;
    opened = true;
    const items = scanner.add(match ? raw.slice(match.index + match[0].length) : raw);
    yield items.map((item) => ({ file, number: ++number, unit: "item", text: item && decode(item) }));
    if (scanner.closed && !alone) return;
    if (scanner.followed)
      throw badFile(file, "More follows the end of its list", "Make it one list, or give each list a file.");
  }
  if (!scanner.closed)
    throw badFile(file, `The JSON list breaks off after item ${number}`, "Copy or write the file again.");
}

const [QUOTE, BACKSLASH, COMMA, OPEN_LIST, CLOSE_LIST, OPEN_OBJECT, CLOSE_OBJECT] = Array.from('"\\,[]{}', (sign) =>
  sign.charCodeAt(0),
);

/** Finds the commas between a list's items, and leaves all other checks to JSON.parse. */
class ItemScanner {
  closed = false;
  followed = false;
  #depth = 0;
  #inString = false;
  #escaped = false;
  /** The text of the current item so far. Undefined once it is too long. */
  #pending: string | undefined = "";

  /** @param closer - The code of the bracket that ends the items. */
  constructor(private readonly closer: number | undefined) {}

  add(text: string): (string | undefined)[] {
    const items: (string | undefined)[] = [];
    let [depth, inString, start, at] = [this.#depth, this.#inString, 0, this.#escaped ? 1 : 0];
    for (let closed = this.closed; at < text.length && !closed; at++) {
      const code = text.charCodeAt(at);
      if (inString) {
        if (code === BACKSLASH) at++;
        else if (code === QUOTE) inString = false;
      } else if (code <= 32) continue;
      else if (code === QUOTE) inString = true;
      else if (code === OPEN_LIST || code === OPEN_OBJECT) depth++;
      else if (depth > 0) depth -= code === CLOSE_LIST || code === CLOSE_OBJECT ? 1 : 0;
      else if (code === COMMA || code === this.closer) {
        this.#hold(text.slice(start, at));
        if (this.#pending?.trim() !== "") items.push(this.#pending);
        this.#pending = "";
        start = at + 1;
        closed = this.closed = code === this.closer;
      }
    }
    [this.#depth, this.#inString, this.#escaped] = [depth, inString, at > text.length];
    if (this.closed) this.followed ||= text.slice(start).trim() !== "";
    else this.#hold(text.slice(start));
    return items;
  }

  #hold(text: string): void {
    if (this.#pending === undefined) return;
    this.#pending = this.#pending.length + text.length > MAX_RECORD_LENGTH ? undefined : this.#pending + text;
  }
}
