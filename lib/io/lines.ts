// Streams the text files that list a corpus, whatever their encoding and line breaks.

import { createReadStream } from "node:fs";
import { open, stat } from "node:fs/promises";
import { pipeline } from "node:stream";
import { createGunzip } from "node:zlib";
import { messageOf, SpeechError, systemCodeOf } from "../core/index.js";
import { type Encoding, encodingOf, type TextOptions } from "./encoding.js";

/** The limit counts bytes, or characters for UTF-16. For comparison, a path has at most 4,096. */
export const MAX_LINE_LENGTH = 1 << 20;

const HEAD_LINES = 32;
const MOST_SNIFFED_LINES = 10_000;
const CHUNK_BYTES = 64 << 10;

export interface Line {
  /** Counted from 1, as in an editor. */
  number: number;
  /** The line without its line break. Empty if the line is too long. */
  text: string;
  tooLong?: true;
}

/**
 * Yields every line, blank ones too. LF, CRLF and CR all end a line. The file may be gzipped.
 * @throws {@link SpeechError} `NO_INPUT` if the file can't be read, `MANIFEST_INVALID` if its gzip data is damaged.
 */
export function readLines(path: string, maxLength = MAX_LINE_LENGTH): AsyncGenerator<Line, void> {
  return splitLines(readChunks(path), maxLength);
}

/** Like `readLines`, but yields many lines at a time, which is several times faster. */
export function readLineBatches(
  path: string,
  options?: TextOptions,
  maxLength = MAX_LINE_LENGTH,
): AsyncGenerator<Line[], void> {
  return splitLineBatches(readChunks(path), maxLength, (head) => encodingOf(head, path, options));
}

/** Like `readLines`, but for any stream of bytes. */
export async function* splitLines(
  chunks: AsyncIterable<Buffer>,
  maxLength = MAX_LINE_LENGTH,
): AsyncGenerator<Line, void> {
  for await (const lines of splitLineBatches(chunks, maxLength, encodingOf)) yield* lines;
}

/** Returns the first lines that are not blank, for recognising a format. Empty if the file is not text. */
export async function headLines(path: string, { encoding }: TextOptions = {}): Promise<Line[]> {
  const head: Line[] = [];
  for await (const lines of readLineBatches(path, { encoding })) {
    for (const line of lines) {
      if (line.tooLong || line.number > MOST_SNIFFED_LINES) return head;
      if (line.text.includes("\0") && head.length === 0) return head;
      if (line.text.trim() !== "" && head.push(line) === HEAD_LINES) return head;
    }
  }
  return head;
}

/** Yields a file in pieces. `raw` can be searched for ASCII characters, and `decode` turns a part of it into text. */
export async function* readText(
  path: string,
  options?: TextOptions,
): AsyncGenerator<{ raw: string; decode(raw: string): string }, void> {
  let encoding: Encoding | undefined;
  for await (const bytes of readChunks(path)) {
    encoding ??= encodingOf(bytes, path, options);
    const { line } = encoding;
    yield { raw: encoding.chunk(bytes), decode: (raw) => line(raw) };
  }
}

/** The first piece of `readText`. */
export async function headText(path: string): Promise<string> {
  for await (const { raw } of readText(path)) return raw;
  return "";
}

async function* splitLineBatches(
  chunks: AsyncIterable<Buffer>,
  maxLength: number,
  encodingFor: (head: Buffer) => Encoding,
): AsyncGenerator<Line[], void> {
  let encoding: Encoding | undefined;
  let number = 1;
  let pending = "";
  let skipping = false;
  let afterReturn = false;

  for await (const bytes of chunks) {
    encoding ??= encodingFor(bytes);
    const chunk = encoding.chunk(bytes);
    const pieces: string[] = chunk.slice(afterReturn && chunk.startsWith("\n") ? 1 : 0).split(/\r\n?|\n/);
    afterReturn = chunk.endsWith("\r");
    const lines: Line[] = [];
    for (let index = 0; index < pieces.length; index++) {
      if (!skipping) pending += pieces[index];
      if (pending.length > maxLength) {
        // Report it now, so that a caller who gives up does not wait for the line's end.
        lines.push({ number, text: "", tooLong: true });
        [pending, skipping] = ["", true];
      }
      if (index === pieces.length - 1) break;
      if (!skipping) lines.push({ number, text: encoding.line(pending, number) });
      pending = "";
      skipping = false;
      number++;
    }
    yield lines;
  }
  if (encoding && pending !== "") yield [{ number, text: encoding.line(pending, number) }];
}

/** The file must be a regular one, since opening a pipe would wait for its writer. */
export async function isGzipped(path: string): Promise<boolean> {
  const file = await open(path);
  try {
    return (await file.read(Buffer.alloc(3), 0, 3, 0)).buffer.toString("hex") === "1f8b08";
  } finally {
    await file.close();
  }
}

/** Yields a file's bytes, unpacked if it is gzipped. It throws as `readLines` does. */
export async function* readChunks(path: string): AsyncGenerator<Buffer, void> {
  const refusal = (message: string, cause?: unknown) => new SpeechError("NO_INPUT", `${path}: ${message}`, { cause });
  try {
    // Check the type before opening, because opening a pipe waits for its writer.
    const status = await stat(path);
    if (status.isDirectory()) throw refusal("This is a folder. Name the manifest in it.");
    if (!status.isFile())
      throw refusal("This is a pipe or device, which can't be read twice. Save it to a file first.");
    const gzipped = await isGzipped(path);
    const stream = createReadStream(path, { highWaterMark: CHUNK_BYTES });
    // The callback can ignore errors, since they also reach whoever reads the last stream.
    yield* gzipped ? pipeline(stream, createGunzip({ chunkSize: CHUNK_BYTES }), () => {}) : stream;
  } catch (error) {
    if (error instanceof SpeechError) throw error;
    if (systemCodeOf(error)?.startsWith("Z_")) {
      const message = `${path}: The gzip data is damaged (${messageOf(error)}), so rows may be missing. Copy it again.`;
      throw new SpeechError("MANIFEST_INVALID", message, { cause: error });
    }
    if (systemCodeOf(error) === "ENOENT") throw refusal("There is no such file. Check the path.", error);
    throw refusal(`The file can't be read (${messageOf(error)}). Check its path and its permissions.`, error);
  }
}
