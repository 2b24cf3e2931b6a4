// The one place where bytes become text. A file is UTF-16 if it starts like it, and otherwise UTF-8. A line that is not
// valid UTF-8 is read as Windows-1252, in which spreadsheets save.

import { isUtf8 } from "node:buffer";

/** Text is decoded in two steps: as far as is needed to find the line breaks, and then line by line. */
export interface Encoding {
  chunk(bytes: Buffer): string;
  line(raw: string): string;
}

const BYTEWISE: Encoding = {
  chunk: (bytes) => bytes.toString("latin1"),
  line(raw) {
    if (!/[\x80-\xff]/.test(raw)) return raw;
    // Files that were joined have a byte order mark on later lines too.
    const bytes = Buffer.from(raw.replace(/^\xef\xbb\xbf/, ""), "latin1");
    // Without `stream`, some versions of Node decode it as Latin-1, which has no curly quotes.
    return isUtf8(bytes) ? bytes.toString() : new TextDecoder("windows-1252").decode(bytes, { stream: true });
  },
};

export function encodingOf(head: Buffer): Encoding {
  const start = head.toString("hex", 0, 4);
  // Without a byte order mark, UTF-16 shows in the zero byte of each ASCII character.
  const little = /^(fffe|((?!00)..00){2})/.test(start);
  if (!little && !/^(feff|(00(?!00)..){2})/.test(start)) return BYTEWISE;
  const decoder = new TextDecoder(little ? "utf-16le" : "utf-16be");
  return { chunk: (bytes) => decoder.decode(bytes, { stream: true }), line: (raw) => raw.replace(/^\uFEFF/, "") };
}

export function decodeText(bytes: Buffer): string {
  const encoding = encodingOf(bytes);
  return encoding.line(encoding.chunk(bytes));
}
