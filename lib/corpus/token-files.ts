// Reads tokens back from the files that speechtok and the original scripts write.

import { existsSync } from "node:fs";
import { extname, parse } from "node:path";
import { z } from "zod";
import { readNpy } from "../checkpoints/npy.js";
import { ByteSource } from "../checkpoints/source.js";
import { ZipArchive } from "../checkpoints/zip.js";
import type { Codes } from "../engine/decoder.js";
import { messageOf, SpeechError } from "../errors.js";
import { withExtension } from "../output/names.js";
import { ownSidecar } from "../output/shared-stem.js";
import { isStore } from "../store/description.js";
import { openStore } from "../store/open-store.js";
import { readLines } from "./lines.js";

/** `read` throws if this utterance alone is unusable. */
export interface TokenEntry {
  id: string;
  read(): Promise<Codes>;
}

/** Ten hours of 32 codebooks, as text. */
const MOST_LINE_LENGTH = 500_000_000;

const INTEGER_ARRAYS = {
  "<i8": BigInt64Array,
  "<u8": BigUint64Array,
  "<i4": Int32Array,
  "<u4": Uint32Array,
  "<i2": Int16Array,
  "<u2": Uint16Array,
  "|u1": Uint8Array,
};

const jsonRow = z.object({
  id: z.union([z.string(), z.number()]).optional(),
  tokens: z.union([z.array(z.number()).transform((row) => [row]), z.array(z.array(z.number()))]),
});

/** Lists a store, an .npz, an .npy, JSON Lines, a .km, or a text file with a line for each codebook as VoiceCraft's are. */
export async function* listTokens(path: string): AsyncGenerator<TokenEntry> {
  if (isStore(path)) return yield* storeEntries(path);
  try {
    const file = await ByteSource.ofFile(path);
    const head = (await file.head(64)).toString("latin1");
    if (head.startsWith("PK")) yield* named(path, npzArrays(await ZipArchive.read(file)));
    else if (head.startsWith("\x93NUMPY")) yield* npyEntries(path, file);
    else if (head.includes("{")) yield* jsonEntries(path);
    else if (extname(path) === ".km") yield* named(path, kmLines(path));
    else yield { id: parse(path).name, read: () => readCodebookLines(path) };
  } catch (cause) {
    throw new SpeechError("NO_INPUT", messageOf(cause), { cause });
  }
}

/** Whatever is done so far. */
async function* storeEntries(path: string): AsyncGenerator<TokenEntry> {
  for await (const result of openStore(path, { partial: true })) {
    if (!result.error) yield { id: result.id, read: async () => result };
  }
}

/** Formats that go by position have their ids beside them, if speechtok wrote them. */
async function* named(
  path: string,
  entries: Iterable<TokenEntry> | AsyncIterable<TokenEntry>,
): AsyncGenerator<TokenEntry> {
  const sidecar = ownSidecar(path, ".ids");
  const ids = sidecar ? readLines(sidecar) : undefined;
  try {
    for await (const entry of entries) yield { ...entry, id: (await ids?.next())?.value?.text || entry.id };
  } finally {
    await ids?.return();
  }
}

function* npzArrays(zip: ZipArchive): Generator<TokenEntry> {
  for (const member of zip.members.keys()) {
    yield { id: member.replace(/\.npy$/, ""), read: async () => readArray(await zip.openOnce(member)) };
  }
}

async function* npyEntries(path: string, file: ByteSource): AsyncGenerator<TokenEntry> {
  const lengths = withExtension(path, ".len");
  if (existsSync(lengths)) yield* named(path, stackedFrames(file, lengths));
  else yield { id: parse(path).name, read: () => readArray(file) };
}

/** All the utterances' frames end to end, `[frames]` or `[frames, codebooks]`. */
async function* stackedFrames(file: ByteSource, lengths: string): AsyncGenerator<TokenEntry> {
  const { shape, strides, values } = await openIntegers(file);
  const [total = 0, codebooks = 1] = shape;
  if (shape.length > 2) throw invalid(`${file.path} has an array of shape [${shape.join(", ")}]`);
  if (total > 1 && codebooks > 1 && strides[1] !== 1) throw invalid(`${file.path} is in Fortran order`);
  let next = 0;
  for await (const { number, text } of readLines(lengths)) {
    if (text.trim() === "") continue;
    const [first, frames] = [next, Number(text)];
    next += frames;
    // Every later utterance would get another's tokens.
    if (!/^\s*\d+\s*$/.test(text) || next > total)
      throw invalid(`${lengths}, line ${number}, is not a number of frames that ${file.path} has left`);
    const read = async () =>
      gather(await values(first * codebooks, frames * codebooks), [codebooks, frames], [1, codebooks]);
    yield { id: String(number - 1), read };
  }
}

async function readArray(file: ByteSource): Promise<Codes> {
  const { shape, strides, values } = await openIntegers(file);
  // Toolkits leave axes of size 1 in front, for the batch and the chunk.
  const [codebooks = 1, frames = 0] = [1, ...shape].slice(-2);
  if (shape.slice(0, -2).some((size) => size !== 1))
    throw invalid(`${file.path} has an array of shape [${shape.join(", ")}]`);
  return gather(await values(0, codebooks * frames), [codebooks, frames], [0, ...strides].slice(-2));
}

async function openIntegers(file: ByteSource) {
  const { dtype, shape, strides, storage } = await readNpy(file);
  const [, Integers] = Object.entries(INTEGER_ARRAYS).find(([descr]) => dtype.includes(`"${descr}"`)) ?? [];
  if (!Integers) throw invalid(`${file.path} holds ${dtype}, not integers`);
  const values = async (first: number, count: number) => {
    const size = Integers.BYTES_PER_ELEMENT;
    const bytes = await (await storage()).read(first * size, count * size, "its data");
    return new Integers(new Uint8Array(bytes).buffer);
  };
  return { shape, strides, values };
}

function gather(
  values: ArrayLike<number | bigint>,
  shape: [number, number],
  [rowStride = 0, frameStride = 1]: number[],
): Codes {
  const at = (index: number) => Math.floor(index / shape[1]) * rowStride + (index % shape[1]) * frameStride;
  return { tokens: Float64Array.from({ length: values.length }, (_, index) => Number(values[at(index)])), shape };
}

async function* jsonEntries(path: string): AsyncGenerator<TokenEntry> {
  for await (const { number, text, tooLong } of readLines(path, MOST_LINE_LENGTH)) {
    if (text.trim() === "" && !tooLong) continue;
    const place = `${path}, line ${number},`;
    const row = jsonRow.safeParse(parseJson(text)).data;
    const read = async () => {
      if (!row) throw invalid(`${place} is not JSON with a list of tokens`);
      return fromRows(place, row.tokens);
    };
    yield { id: String(row?.id ?? number - 1), read };
  }
}

async function* kmLines(path: string): AsyncGenerator<TokenEntry> {
  for await (const { number, text } of readLines(path, MOST_LINE_LENGTH)) {
    yield { id: String(number - 1), read: async () => fromRows(path, [numbersIn(path, number, text)]) };
  }
}

async function readCodebookLines(path: string): Promise<Codes> {
  const rows: number[][] = [];
  for await (const { number, text } of readLines(path, MOST_LINE_LENGTH)) {
    if (text.trim() !== "") rows.push(numbersIn(path, number, text));
  }
  return fromRows(path, rows);
}

function numbersIn(path: string, line: number, text: string): number[] {
  if (/[^\d\s]/.test(text)) throw invalid(`${path}, line ${line}, holds more than whole numbers`);
  return (text.match(/\d+/g) ?? []).map(Number);
}

function fromRows(place: string, rows: number[][]): Codes {
  const frames = rows[0]?.length ?? 0;
  if (rows.some((row) => row.length !== frames)) throw invalid(`${place} has codebooks of unequal lengths`);
  return { tokens: rows.flat(), shape: [rows.length, frames] };
}

function parseJson(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}

function invalid(problem: string): SpeechError {
  return new SpeechError("TOKENS_INVALID", `${problem}. Give tokens as \`speechtok tokenize\` writes them.`);
}
