import { isUtf8 } from "node:buffer";
import { opendir, stat } from "node:fs/promises";
import { join } from "node:path";
import { messageOf, SpeechError } from "../core/index.js";

const MOST_SIBLINGS = 1024;

/** A file that the walk found, or a folder or link that it could not read. */
export interface Found {
  /** The path from the root, with forward slashes. Empty for the root itself. */
  relative: string;
  error?: SpeechError;
  /** Whether this is, or might have been, a folder. */
  opaque?: boolean;
  /** Lists the names in this file's folder that begin with `start`. Only files have it. */
  siblings?(start: string): string[];
  /** The folder that it lies in. Only files have it. */
  folder?: Folder;
}

export interface Folder {
  /** The path from the root. */
  relative: string;
  parent?: Folder;
  /** Whether it holds this name. That of a folder ends with a slash. */
  has(name: string): boolean;
  /** Whether it holds a name that begins with `start`. */
  hasAny(start: string): boolean;
}

export interface WalkOptions {
  /** Whether to enter a folder, given its relative path. */
  enter(relative: string): boolean;
  /** Called for hidden files and folders, and for links back to a folder that is being walked. */
  onSkipped(relative: string): void;
}

/** A path with one character per byte. Such strings sort in byte order, and keep names that are not UTF-8. */
type RawPath = string;

const bytesOf = (raw: RawPath) => Buffer.from(raw, "latin1");

/** ASCII text is its own raw form. Skipping the conversion matters in a corpus of millions of files. */
const isAscii = (text: string) => !/[^\0-\x7f]/.test(text);

const rawOf = (text: string): RawPath => (isAscii(text) ? text : Buffer.from(text).toString("latin1"));

/** The text of a path. Where it is not UTF-8, bytes outside ASCII are shown as in a URL. */
function textOf(raw: RawPath): string {
  if (isAscii(raw)) return raw;
  const bytes = bytesOf(raw);
  if (isUtf8(bytes)) return bytes.toString();
  return raw.replace(/[\x80-\xff]/g, (byte) => `%${byte.charCodeAt(0).toString(16).toUpperCase()}`);
}

/** Yields the files under `root`, following links, in the order of the bytes of their paths. */
export function walk(root: string, options: WalkOptions): AsyncGenerator<Found> {
  const rawRoot = rawOf(root);
  const locate = (raw: RawPath) => bytesOf(`${rawRoot}/${raw}`);
  const ancestors = new Set<string>();

  /** `folder` is empty or ends with a slash. */
  async function* visit(folder: RawPath, parent?: Folder): AsyncGenerator<Found> {
    const relative = textOf(folder.slice(0, -1));
    let identity: string;
    let contents: Contents;
    try {
      const { dev, ino } = await stat(locate(folder), { bigint: true });
      identity = `${dev}:${ino}`;
      if (ancestors.has(identity)) return options.onSkipped(relative);
      contents = await readFolder(locate(folder));
    } catch (cause) {
      const message = `${join(root, relative)}: The folder can't be read (${messageOf(cause)}). Check its permissions.`;
      yield { relative, opaque: true, error: new SpeechError("AUDIO_UNREADABLE", message, { cause }) };
      return;
    }

    ancestors.add(identity);
    const siblings = (start: string, most = MOST_SIBLINGS) => namesFrom(contents.names, rawOf(start), most).map(textOf);
    const here: Folder = {
      relative,
      parent,
      has: (name) => siblings(name, 1)[0] === name,
      hasAny: (start) => siblings(start, 1).length > 0,
    };
    for (const name of contents.names) {
      const raw = folder + name;
      const path = textOf(name.endsWith("/") ? raw.slice(0, -1) : raw);
      if (name.startsWith(".")) options.onSkipped(path);
      else if (contents.brokenLinks.has(name)) yield { relative: path, opaque: true, error: brokenLink(root, path) };
      else if (!name.endsWith("/")) {
        const error = isAscii(raw) || isUtf8(bytesOf(raw)) ? undefined : badName(root, path);
        yield { relative: path, siblings, folder: here, error };
      } else if (options.enter(path)) yield* visit(raw, here);
    }
    ancestors.delete(identity);
  }

  return visit("");
}

/** Finds the sorted `names` that begin with `start`, up to `most` of them. */
function namesFrom(names: RawPath[], start: RawPath, most: number): RawPath[] {
  let low = 0;
  for (let high = names.length; low < high; ) {
    const middle = (low + high) >>> 1;
    if ((names[middle] ?? "") < start) low = middle + 1;
    else high = middle;
  }
  let end = low;
  while (end < low + most && names[end]?.startsWith(start)) end++;
  return names.slice(low, end);
}

interface Contents {
  /** Sorted. The names of folders end with a slash, so that they sort as the paths inside them do. */
  names: RawPath[];
  brokenLinks: Set<RawPath>;
}

async function readFolder(folder: Buffer): Promise<Contents> {
  const contents: Contents = { names: [], brokenLinks: new Set() };
  // Node takes "buffer" here and then gives names as bytes, though its typings say neither.
  for await (const entry of await opendir(folder, { encoding: "buffer" as BufferEncoding, bufferSize: 512 })) {
    const bytes = entry.name as unknown as Buffer;
    const name = bytes.toString("latin1");
    const target = entry.isSymbolicLink() ? await stat(Buffer.concat([folder, bytes])).catch(() => undefined) : entry;
    if (!target) contents.brokenLinks.add(name);
    contents.names.push(target?.isDirectory() ? `${name}/` : name);
  }
  contents.names.sort();
  return contents;
}

function brokenLink(root: string, relative: string): SpeechError {
  const message = "The link leads nowhere that can be reached. Restore or mount its target, or remove the link.";
  return new SpeechError("AUDIO_NOT_FOUND", `${join(root, relative)}: ${message}`);
}

function badName(root: string, relative: string): SpeechError {
  const message = "The path is not valid UTF-8, so it can't give an id. Rename it; `convmv -r` renames a whole folder.";
  return new SpeechError("AUDIO_UNREADABLE", `${join(root, relative)}: ${message}`);
}
