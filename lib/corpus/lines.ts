// Reads the text files that list a corpus, however they were saved, without holding them.

import { isUtf8 } from "node:buffer";
import { createReadStream } from "node:fs";
import { stat } from "node:fs/promises";
import { messageOf, SpeechError } from "../errors.js";

/** In bytes, or in characters for UTF-16. A path has at most 4,096. */
export const MAX_LINE_LENGTH = 1 << 20;

export interface Line {
  /** From 1, as an editor counts. */
  number: number;
  /** Without its line break. Empty if the line is too long. */
  text: string;
  tooLong?: true;
}

/**
 * Yields every line, blank ones too. LF, CRLF and CR all end a line. The file is UTF-16 if it starts like it, and
 * otherwise UTF-8; a line that is not valid UTF-8 is read as Windows-1252, in which spreadsheets save.
 * @throws {@link SpeechError} `NO_INPUT` if the file can't be read.
 */
export function readLines(path: string, maxLength = MAX_LINE_LENGTH): AsyncGenerator<Line, void> {
  return splitLines(readChunks(path), maxLength);
}

/** As `readLines`, of any bytes. */
export async function* splitLines(
  chunks: AsyncIterable<Buffer>,
  maxLength = MAX_LINE_LENGTH,
): AsyncGenerator<Line, void> {
  let encoding: Encoding | undefined;
  let number = 1;
  let pending = "";
  let skipping = false;
  let afterReturn = false;

  for await (const bytes of chunks) {
    encoding ??= encodingOf(bytes);
    const chunk = encoding.chunk(bytes);
    const pieces: string[] = chunk.slice(afterReturn && chunk.startsWith("\n") ? 1 : 0).split(/\r\n?|\n/);
    afterReturn = chunk.endsWith("\r");
    for (const [index, piece] of pieces.entries()) {
      if (!skipping) pending += piece;
      if (pending.length > maxLength) {
        // Told now, so that a caller who gives up does not wait for the line's end.
        yield { number, text: "", tooLong: true };
        [pending, skipping] = ["", true];
      }
      if (index === pieces.length - 1) break;
      if (!skipping) yield { number, text: encoding.line(pending) };
      [pending, skipping] = ["", false];
      number++;
    }
  }
  if (encoding && pending !== "") yield { number, text: encoding.line(pending) };
}

/** Text is decoded in two steps: as far as is needed to find the line breaks, and then line by line. */
interface Encoding {
  chunk(bytes: Buffer): string;
  line(raw: string): string;
}

const BYTEWISE: Encoding = {
  chunk: (bytes) => bytes.toString("latin1"),
  line(raw) {
    if (!/[\x80-\xff]/.test(raw)) return raw;
    // Files that were joined have a byte order mark on later lines too.
    const bytes = Buffer.from(raw.replace(/^\xef\xbb\xbf/, ""), "latin1");
    return isUtf8(bytes) ? bytes.toString() : new TextDecoder("windows-1252").decode(bytes);
  },
};

function encodingOf(head: Buffer): Encoding {
  const start = head.toString("hex", 0, 4);
  // Without a byte order mark, UTF-16 shows in the zero byte of each ASCII character.
  const little = /^(fffe|((?!00)..00){2})/.test(start);
  if (!little && !/^(feff|(00(?!00)..){2})/.test(start)) return BYTEWISE;
  const decoder = new TextDecoder(little ? "utf-16le" : "utf-16be");
  return { chunk: (bytes) => decoder.decode(bytes, { stream: true }), line: (raw) => raw.replace(/^\uFEFF/, "") };
}

async function* readChunks(path: string): AsyncGenerator<Buffer, void> {
  const refusal = (message: string, cause?: unknown) => new SpeechError("NO_INPUT", `${path}: ${message}`, { cause });
  try {
    // Before opening, because opening a pipe waits for its writer.
    const status = await stat(path);
    if (status.isDirectory()) throw refusal("This is a folder. Name the manifest in it.");
    if (!status.isFile())
      throw refusal("This is a pipe or device, which can't be read twice. Save it to a file first.");
    yield* createReadStream(path);
  } catch (error) {
    if (error instanceof SpeechError) throw error;
    if ((error as NodeJS.ErrnoException).code === "ENOENT")
      throw refusal("There is no such file. Check the path.", error);
    throw refusal(`The file can't be read (${messageOf(error)}). Check its path and its permissions.`, error);
  }
}
