// The one place where bytes become text. A file is UTF-16 if it starts like it, then in the encoding that the user named,
// and otherwise UTF-8. A line that is not valid UTF-8 is read as Windows-1252, in which spreadsheets save.

import { isUtf8 } from "node:buffer";

export interface TextOptions {
  /** A WHATWG label. */
  encoding?: string;
  /** Tells the user something, unless something of the same `topic` has been told. */
  warn?(topic: string, message: string): void;
}

/** Text is decoded in two steps: as far as is needed to find the line breaks, and then line by line. */
export interface Encoding {
  chunk(bytes: Buffer): string;
  /** @param number - The line's number, for a warning. */
  line(raw: string, number?: number): string;
}

/** @param place - How a warning names the file. */
export function encodingOf(head: Buffer, place = "", options: TextOptions = {}): Encoding {
  const doubt = (number: number | undefined, problem: string) => {
    const cure = "If it looks wrong, name its code page with --encoding (such as gbk, shift_jis or windows-1251).";
    options.warn?.("encoding", `${place}${number ? `, line ${number}` : ""}: ${problem}. ${cure}`);
  };
  const label = labelOf(head, options.encoding);
  if (label === undefined) return bytewise(doubt);
  // The second byte of a character may look like a separator, so these are decoded before anything is looked for.
  const decoder = new TextDecoder(label);
  return {
    chunk: (bytes) => decoder.decode(bytes, { stream: true }),
    line(raw, number) {
      if (label === options.encoding && raw.includes("\uFFFD")) doubt(number, `The text is not valid ${label}`);
      return raw.replace(/^\uFEFF/, "");
    },
  };
}

export function decodeText(bytes: Buffer, place?: string, options?: TextOptions): string {
  const encoding = encodingOf(bytes, place, options);
  return encoding.line(encoding.chunk(bytes));
}

/** Undefined for the default: UTF-8, with Windows-1252 for the lines that are not. */
function labelOf(head: Buffer, named: string | undefined): string | undefined {
  const start = head.toString("hex", 0, 4);
  // Without a byte order mark, UTF-16 shows in the zero byte of each ASCII character.
  if (/^(fffe|((?!00)..00){2})/.test(start)) return "utf-16le";
  if (/^(feff|(00(?!00)..){2})/.test(start)) return "utf-16be";
  return start.startsWith("efbbbf") ? undefined : named;
}

function bytewise(doubt: (number: number | undefined, problem: string) => void): Encoding {
  return {
    chunk: (bytes) => bytes.toString("latin1"),
    line(raw, number) {
      if (!/[\x80-\xff]/.test(raw)) return raw;
      // Files that were joined have a byte order mark on later lines too.
      const bytes = Buffer.from(raw.replace(/^\xef\xbb\xbf/, ""), "latin1");
      if (isUtf8(bytes)) return bytes.toString();
      doubt(number, "The text is not UTF-8, and was read as Windows-1252");
      // Without `stream`, some versions of Node decode it as Latin-1, which has no curly quotes.
      return new TextDecoder("windows-1252").decode(bytes, { stream: true });
    },
  };
}
