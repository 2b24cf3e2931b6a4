// The one way in which a manifest names audio: by a path, by an id, or by a place in an archive.

import { existsSync, readdirSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { type ByteRange, placeOf } from "../../core/index.js";
import { hasAudioExtension, IN_ARK, IN_RANGE, IN_TAR } from "../audio-names.js";
import { type Entry, type ListingOptions, sharedBy } from "../listing.js";
import { arkAudio } from "./ark.js";
import { AudioIndex } from "./audio-index.js";
import { AudioPaths } from "./audio-paths.js";
import { TarMembers } from "./tar-members.js";

export type Located = Pick<Entry, "source" | "origin" | "error">;

export class AudioLocator {
  readonly paths: AudioPaths;
  readonly #root: string;
  readonly #members = new TarMembers();
  #index?: Promise<AudioIndex>;
  #tars?: string[];
  #lastTar?: string;

  /** @param home - The manifest's folder. */
  constructor(
    home: string,
    private readonly options: ListingOptions,
  ) {
    this.paths = new AudioPaths(home, options);
    this.#root = options.audioRoot ?? home;
  }

  /**
   * It is synchronous for a plain path.
   * @param shard - In a NeMo tarred set, the number of the tar file that has the audio.
   */
  locate(written: string, shard?: string): Located | Promise<Located> {
    const inArchive = written.includes(":") || written.includes(".tar") ? this.#inArchive(written) : undefined;
    if (inArchive) return inArchive;
    const source = this.paths.locate(written);
    // Rows are spared a look at the disk, unless they might mean something other than a file.
    const mayBeOther = !hasAudioExtension(written) || (!this.paths.hasFoundAny && this.#tarsBeside().length > 0);
    return mayBeOther && !this.#isIdle && !existsSync(source) ? this.#search(written, shard, source) : { source };
  }

  /** Finds the audio of a row that has no path. */
  byId(id: string): Located | Promise<Located> {
    return this.#isIdle ? { source: id } : this.#search(id);
  }

  async inTar(tar: string, name: string): Promise<Located> {
    const source = this.#isIdle ? `${tar}:${name}` : await this.#members.find(tar, name);
    return source ? { source } : { source: `${tar}:${name}`, error: this.#members.absence(tar, name) };
  }

  /** Makes an id for a row without one. A place in an archive keeps the archive's name. */
  idOf(written: string, source: Entry["source"]): string {
    if (written.includes(":") && (IN_RANGE.test(written) || IN_ARK.test(written))) {
      return this.options.ids === "path" ? placeOf(source) : written;
    }
    return this.paths.idOf(written, typeof source === "string" ? source : written);
  }

  /** Whether the pass wants only the splits, and so no audio has to be found. */
  get #isIdle(): boolean {
    return this.options.detail === "splits";
  }

  #inArchive(written: string): Located | Promise<Located> | undefined {
    const [, packed, offset, length] = IN_RANGE.exec(written) ?? [];
    if (packed) return { source: { path: this.paths.locate(packed), offset: Number(offset), length: Number(length) } };
    const [, ark, start] = IN_ARK.exec(written) ?? [];
    if (ark) {
      const origin = this.paths.locate(ark);
      return { source: arkAudio(origin, Number(start)), origin };
    }
    const [, tar, separator, member] = IN_TAR.exec(written) ?? [];
    if (!tar || !member) return undefined;
    // A folder may be named like a tar file, as where one was unpacked.
    if (separator === "/" && existsSync(`${this.paths.locate(tar)}/`)) return undefined;
    return this.inTar(this.paths.locate(tar), member);
  }

  /** Looks for an id among the files under the root, and then for any name in the tar files beside the manifest. */
  async #search(name: string, shard?: string, asPath?: string): Promise<Located> {
    const isId = asPath === undefined || !(hasAudioExtension(name) || name.startsWith("/"));
    if (isId) this.#index ??= sharedBy(this.options, `index ${this.#root}`, () => AudioIndex.of(this.#root));
    const found = isId ? (await this.#index)?.find(name) : undefined;
    if (typeof found === "string") return { source: found };
    const source = await this.#inTarsBeside(name, shard);
    // A missing file is reported by the decoder.
    return source ? { source } : { source: asPath ?? name, ...(found && { error: found }) };
  }

  async #inTarsBeside(name: string, shard?: string): Promise<ByteRange | undefined> {
    const numbered = (tar: string) => shard !== undefined && Number(/\d+(?=\.tar$)/.exec(tar)?.[0]) === Number(shard);
    const likely = [...(this.#lastTar ? [this.#lastTar] : []), ...this.#tarsBeside()];
    // NeMo names the second part of a recording a-sub1.wav, and packs the recording once, as a.wav.
    const names = new Set([name, name.replace(/-sub\d+(?=\.\w+$|$)/, "")]);
    for (const member of names) {
      for (const tar of likely.some(numbered) ? likely.filter(numbered) : likely) {
        const source = await this.#members.find(tar, member);
        if (!source) continue;
        this.#lastTar = tar;
        return source;
      }
    }
    return undefined;
  }

  #tarsBeside(): string[] {
    if (this.#tars) return this.#tars;
    // NeMo keeps a manifest for each tar file in a folder beside them.
    const folder = basename(this.#root) === "sharded_manifests" ? dirname(this.#root) : this.#root;
    this.#tars = namesIn(folder)
      .filter((name) => name.endsWith(".tar"))
      .map((name) => join(folder, name));
    return this.#tars;
  }
}

function namesIn(folder: string): string[] {
  try {
    return readdirSync(folder).sort();
  } catch {
    // The audio that it holds is then reported as missing.
    return [];
  }
}
