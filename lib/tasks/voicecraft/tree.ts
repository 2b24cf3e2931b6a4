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
/** Most file systems allow 255, and ".txt" takes four. */
const MAX_NAME_BYTES = 251;
/** Room for a hash, even if each takes four bytes. */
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

  /** Undefined unless the file is there and whole: the script, or a power cut, may have left one that is not. */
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
    // If it can't be read for another reason than absence, writing it says why.
    const content = await readFile(join(this.root, folder, `${name}.txt`), "utf8").catch(() => "");
    return content.trim();
  }

  /**
   * There are millions of these files, so none waits for the disk as a `PendingFile` does. The temporary name follows
   * from the final one: what a kill leaves behind is used up by the next run.
   */
  async #write(folder: Folder, name: string, content: string): Promise<void> {
    const path = join(this.root, folder, `${name}.txt`);
    const temporary = join(dirname(path), `.${digest(name)}.partial`);
    try {
      await writeFile(temporary, content);
      await rename(temporary, path);
    } catch (error) {
      // Another shard has this id too, and moved the file first. The merge makes it anew.
      if (systemCodeOf(error) === "ENOENT" && existsSync(path)) return;
      await Promise.allSettled([rm(temporary)]);
      throw outputFailure(path, error);
    }
  }
}

function digest(text: string): string {
  return createHash("sha256").update(text).digest("hex").slice(0, 32);
}
