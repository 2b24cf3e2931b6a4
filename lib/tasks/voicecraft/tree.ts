// The folder that VoiceCraft's trainer reads, and the two files that each utterance has in it.

import { createHash } from "node:crypto";
import { existsSync } from "node:fs";
import { mkdir, opendir, readFile, rename, rm, writeFile } from "node:fs/promises";
import { dirname, join } from "node:path";
import { systemCodeOf } from "../../core/index.js";
import { asFileName } from "../../formats/names.js";
import { CODES } from "../../formats/voicecraft-codes.js";
import { outputFailure } from "../../io/write-failure.js";

export const PHONEMES = "phonemes";
/** Most file systems allow 255 bytes in a name, and ".txt" takes four. */
const MAX_NAME_BYTES = 251;
/** A longer name is cut to this many characters. That leaves room for a hash even at four bytes a character. */
const KEPT_CHARACTERS = 52;

type Folder = typeof PHONEMES | typeof CODES;

/** The stem of an utterance's files, and so its id in the manifests. Different ids get different names. */
export function nameOf(id: string): string {
  const name = asFileName(id);
  if (Buffer.byteLength(name) <= MAX_NAME_BYTES) return name;
  return `${Array.from(name).slice(0, KEPT_CHARACTERS).join("")}%%${digest(id)}`;
}

export class Tree {
  constructor(readonly root: string) {}

  async create(): Promise<void> {
    for (const folder of [PHONEMES, CODES]) {
      await mkdir(join(this.root, folder), { recursive: true }).catch((error) => {
        throw outputFailure(join(this.root, folder), error);
      });
    }
  }

  async holdsAny(folder: Folder): Promise<boolean> {
    if (!existsSync(join(this.root, folder))) return false;
    for await (const { name } of await opendir(join(this.root, folder))) if (!name.startsWith(".")) return true;
    return false;
  }

  has(name: string): boolean {
    return [PHONEMES, CODES].every((folder) => existsSync(join(this.root, folder, `${name}.txt`)));
  }

  async remove(name: string): Promise<void> {
    for (const folder of [PHONEMES, CODES]) await rm(join(this.root, folder, `${name}.txt`), { force: true });
  }

  /** Undefined if the file is missing or incomplete, as VoiceCraft's script or a power cut may leave it. */
  async finishedPhonemes(name: string): Promise<string[] | undefined> {
    const tokens = (await this.#read(PHONEMES, name)).split(" ");
    return tokens.every((token) => /^[^\s\0]+$/.test(token)) ? tokens : undefined;
  }

  /** The number of frames, if the file is there and whole. */
  async finishedFrames(name: string, codebooks: number): Promise<number | undefined> {
    const lines = (await this.#read(CODES, name)).split("\n");
    const [frames, ...others] = lines.map((line) => (/^[\d ]*\d$/.test(line) ? line.split(" ").length : undefined));
    return lines.length === codebooks && others.every((count) => count === frames) ? frames : undefined;
  }

  writePhonemes(name: string, tokens: string[]): Promise<void> {
    return this.#write(PHONEMES, name, tokens.join(" "));
  }

  writeCodes(name: string, codebooks: (Int32Array | Float32Array)[]): Promise<void> {
    return this.#write(CODES, name, codebooks.map((codes) => codes.join(" ")).join("\n"));
  }

  async #read(folder: Folder, name: string): Promise<string> {
    // Any read error counts as a missing file. If something else is wrong, the write that follows reports it.
    const content = await readFile(join(this.root, folder, `${name}.txt`), "utf8").catch(() => "");
    return content.trim();
  }

  /**
   * There are millions of these files, so they are not synced to disk as a `PendingFile` is. The temporary name is
   * derived from the final one, so the next run overwrites whatever a killed run left behind.
   */
  async #write(folder: Folder, name: string, content: string): Promise<void> {
    const path = join(this.root, folder, `${name}.txt`);
    const temporary = join(dirname(path), `.${digest(name)}.partial`);
    try {
      await writeFile(temporary, content);
      await rename(temporary, path);
    } catch (error) {
      // Another shard has this id too, and renamed the temporary file first. The merge will rewrite the file.
      if (systemCodeOf(error) === "ENOENT" && existsSync(path)) return;
      await Promise.allSettled([rm(temporary)]);
      throw outputFailure(path, error);
    }
  }
}

function digest(text: string): string {
  return createHash("sha256").update(text).digest("hex").slice(0, 32);
}
