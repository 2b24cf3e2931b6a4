import { existsSync } from "node:fs";
import { basename, dirname, join, normalize, resolve } from "node:path";
import { crc32 } from "node:zlib";
import { withoutExtension } from "../audio-names.js";
import { KeyIndex } from "../key-index.js";
import { type ListingOptions, sharedBy } from "../listing.js";

/** Where Common Voice, LJ Speech and their imitators keep audio that the manifest names without a folder. */
const AUDIO_FOLDERS = ["clips", "wavs"];
/** After this many paths were not found, stop searching the disk for their base folder. */
const MOST_MISSES = 1000;
/** SpeechBrain's manifests start their paths with a placeholder for the corpus's folder. */
const DATA_ROOT = /^(\{data_root\}|\$data_root)\/+/;
const ABSOLUTE = /^(\/|[a-z]:\/)/i;

/**
 * Finds the audio files that a manifest's paths name. The first paths show which folder they are relative to, and the
 * rest are assumed to use the same one, so that a row needs no disk access.
 */
export class AudioPaths {
  readonly #homePrefix: string;
  readonly #bases: string[];
  /** Used with an audio root. Maps a path prefix to the folder that replaces it. */
  readonly #rules = new Map<string, string>();
  #base?: string;
  #hasFoundBase = false;
  #misses = 0;
  #turnsBackslashes?: boolean;

  /** @param home - The manifest's folder. */
  constructor(
    private readonly home: string,
    private readonly options: ListingOptions,
  ) {
    this.#homePrefix = join(resolve(home), "/");
    const root = options.audioRoot ?? home;
    this.#bases = [root, ...AUDIO_FOLDERS.map((name) => under(root, name)).filter((path) => existsSync(path))];
    if (options.audioRoot !== undefined) return;
    this.#bases.push(".");
    // Kaldi and Lhotse recipes write paths from the recipe's folder, and manifests somewhere below it.
    for (let folder = resolve(home); folder !== dirname(folder); ) {
      folder = dirname(folder);
      this.#bases.push(folder);
    }
  }

  /** Whether any relative path, or any under the audio root, has led to something on the disk. */
  get hasFoundAny(): boolean {
    return this.#hasFoundBase || this.#rules.size > 0;
  }

  locate(written: string): string {
    const path = this.#spell(written);
    const { audioRoot } = this.options;
    if (audioRoot === undefined) return ABSOLUTE.test(path) ? path : under(this.#base ?? this.#findBase(path), path);
    const located = this.#rebase(path, audioRoot);
    if (this.options.warn) this.#warnOfNamesake(path, located);
    return located;
  }

  /** Makes an id for a row without one. With `ids: "name"` it ignores the working folder and the audio root. */
  idOf(written: string, located: string): string {
    let path = this.options.ids === "path" ? located : this.#spell(written);
    if (path.includes("./") || path.includes("//")) path = normalize(path);
    const inside = this.options.ids === "name" && path.startsWith(this.#homePrefix);
    return withoutExtension(inside ? path.slice(this.#homePrefix.length) : path);
  }

  /** A backslash is Windows' separator, unless the first path with one exists as it is written. */
  #spell(written: string): string {
    const path = written.includes("data_root") ? written.replace(DATA_ROOT, "") : written;
    if (!path.includes("\\")) return path;
    this.#turnsBackslashes ??= !["", ...this.#bases].some((base) => existsSync(under(base, path)));
    return this.#turnsBackslashes ? path.replaceAll("\\", "/") : path;
  }

  #findBase(path: string): string {
    this.#base = this.#bases.find((base) => existsSync(under(base, path)));
    this.#hasFoundBase = this.#base !== undefined;
    if (this.#base !== undefined) return this.#base;
    const likely = path.includes("/")
      ? this.#bases.find((base) => existsSync(under(base, dirname(path))))
      : this.#bases.slice(0, this.#bases.indexOf(".", 1)).at(-1);
    if (++this.#misses === MOST_MISSES) this.#base = likely ?? this.home;
    return likely ?? this.home;
  }

  /** The audio root drops the start of a path, which may be all that tells two recordings apart. */
  #warnOfNamesake(path: string, located: string): void {
    const firstPaths = sharedBy(this.options, "namesakes", () => new KeyIndex());
    // The index holds numbers below 2^32 - 1.
    const mark = crc32(normalize(path)) >>> 1;
    const first = firstPaths.get(located);
    if (first === undefined) firstPaths.set(located, mark);
    else if (first !== mark && existsSync(located)) {
      const problem = `--audio-root sends both ${path} and another, earlier path to ${located}.`;
      const cure = "If they are different recordings, give a root that has their folders too.";
      this.options.warn?.("namesakes", `${problem} ${cure}`);
    }
  }

  /** Moves a path under the audio root, keeping the longest tail of it that exists there. */
  #rebase(path: string, root: string): string {
    const absolute = ABSOLUTE.test(path);
    const cuts = absolute ? [] : [0];
    for (let slash = path.indexOf("/"); slash >= 0; slash = path.indexOf("/", slash + 1)) cuts.push(slash + 1);
    for (const cut of cuts) {
      const base = this.#rules.get(path.slice(0, cut));
      if (base !== undefined) return under(base, path.slice(cut));
    }
    for (const cut of this.#misses < MOST_MISSES ? cuts : []) {
      const tail = path.slice(cut);
      // It is enough that the folder exists. Otherwise a missing file could match one of the same name further up.
      const proof = tail.includes("/") ? dirname(tail) : tail;
      const base = this.#bases.find((base) => existsSync(under(base, proof)));
      if (base === undefined || (proof === "." && !existsSync(under(base, tail)))) continue;
      this.#rules.set(path.slice(0, cut), base);
      return under(base, tail);
    }
    this.#misses++;
    return under(root, absolute ? basename(path) : path);
  }
}

/** Joins two paths. `join` would cancel ".." against the folder, which is wrong if that is a link. */
function under(folder: string, path: string): string {
  if (folder === "" || folder === ".") return path;
  return folder.endsWith("/") ? folder + path : `${folder}/${path}`;
}
