import { open, stat } from "node:fs/promises";
import { type ByteRange, messageOf, SpeechError } from "../../core/index.js";
import { isGzipped } from "../../io/lines.js";
import { DamagedTar, memberName, TarReader } from "../../io/tar.js";
import { hasAudioExtension, withoutExtension } from "../audio-names.js";
import { StringMap } from "../string-map.js";

/** Finds members of tar files by name. Each file's headers are read once, when it is first asked about. */
export class TarMembers {
  readonly #ranges = new StringMap();
  /** The files that have been read, each with the reason that members of it may be missing. */
  readonly #read = new Map<string, string | undefined>();

  /** @param name - An audio member's extension may be left out. */
  async find(path: string, name: string): Promise<ByteRange | undefined> {
    if (!this.#read.has(path)) this.#read.set(path, await this.#add(path));
    const [offset, length] = this.#ranges.get(`${path}\0${name}`)?.split(" ").map(Number) ?? [];
    return offset === undefined || length === undefined ? undefined : { path, offset, length };
  }

  absence(path: string, name: string): SpeechError {
    const problem = this.#read.get(path) ?? "has no such member. Check the name";
    return new SpeechError("AUDIO_NOT_FOUND", `${path}:${name}: The tar file ${problem}.`);
  }

  async #add(path: string): Promise<string | undefined> {
    try {
      const status = await stat(path);
      if (!status.isFile()) throw new Error("it is not a regular file");
      if (await isGzipped(path)) return "is gzipped, so a member can't be looked up. Unpack it with gunzip";
      const file = await open(path);
      try {
        for await (const members of new TarReader(file, status.size).members()) {
          for (const member of members.filter(({ kind }) => kind === "file")) {
            const [name, range] = [memberName(member), `${member.offset} ${member.length}`];
            this.#ranges.set(`${path}\0${name}`, range);
            if (hasAudioExtension(name)) this.#ranges.set(`${path}\0${withoutExtension(name)}`, range);
          }
          await this.#ranges.settle();
        }
      } finally {
        await file.close();
      }
      return undefined;
    } catch (cause) {
      if (cause instanceof SpeechError) throw cause;
      const isDamaged = cause instanceof DamagedTar;
      return isDamaged ? `${cause.message}. Copy it again` : `can't be read (${messageOf(cause)}). Check its path`;
    }
  }
}
