// A stamp names one version of one utterance: 96 bits of its id's hash, then 64 of all else that its row depends on.
// That includes the content of its audio, but not the folders, so that a corpus may move. The stamps of release 0.1.0
// lack the content. Its rows are still found by them, since doing those anew would cost their owners days.

import { hash } from "node:crypto";
import { lstatSync, realpathSync, statSync } from "node:fs";
import { basename, dirname } from "node:path";
import { digestOf, isDeferred, placeOf } from "../core/index.js";
import type { Candidate } from "../formats/sink.js";
import type { AudioDigests } from "./audio-digests.js";

export const ID_WORDS = 3;
export const STAMP_WORDS = 5;

export interface Stamped {
  stamp: string;
  /** False if the audio's file can't be looked at, so that nothing is known of its version. */
  found: boolean;
  /** Set if this stamp matches a row of release 0.1.0, which knew a file only by its name, size and time. */
  lacksContent?: true;
  /**
   * It is there unless a row is known to have this stamp. Given an earlier row of the id, it tells whether only the labels differ.
   * @returns The stamp for a copy of that row with the new labels, or undefined if the audio differs too.
   */
  relabel?(earlier: Labelled & { stamp: string }): string | undefined;
}

/** What a row holds that its tokens do not depend on. */
type Labelled = Pick<Candidate, "split" | "text" | "speaker" | "fields">;

interface FileState {
  /** The file's name, size and modification time. */
  state: string;
  /** Set only for a regular file. A pipe is never hashed, since reading it would consume its audio. */
  regular?: { path: string; size: number };
}

export class Stamper {
  #lastFile: { path?: string; found?: FileState } = {};
  #lastFolder = { path: "", real: "" };

  /** @param known - The store's cached digests and its rows. Without them, stamps leave out the audio's content. */
  constructor(private readonly known?: { digests: AudioDigests; hasRow(stamp: string): boolean }) {}

  stamp(utterance: Candidate): Stamped {
    const { id, start, end, source, origin, dropped, error } = utterance;
    const range = typeof source === "object" && "path" in source ? source : undefined;
    const path = origin ?? (typeof source === "string" ? source : range?.path);
    const file = path === undefined ? undefined : this.#stateOf(path);
    const audio = path === undefined && isDeferred(source) ? placeOf(source) : file?.state;
    // Tells apart the utterances that share a file, such as its channels.
    const part = origin !== undefined && isDeferred(source) ? source.place.slice(origin.length) : range?.offset;
    const versionOf = ({ split, text, speaker, fields }: Labelled) =>
      JSON.stringify([split, text, speaker, start, end, audio, part, range?.length]) +
      (fields ? JSON.stringify(fields) : "");
    const version = versionOf(utterance);
    const ofId = hash("sha256", id).slice(0, 8 * ID_WORDS);
    const stampWith = (digest: string, labelled = version) => ofId + hash("sha256", labelled + digest).slice(0, 16);
    // A copy of a row of release 0.1.0 knows no more of its audio than that row did.
    const relabelling = (digests: string[]) => (earlier: Labelled & { stamp: string }) => {
      const digest = digests.find((each) => stampWith(each, versionOf(earlier)) === earlier.stamp);
      return digest === undefined ? undefined : stampWith(digest);
    };

    const given = this.known && !dropped && !error ? digestOf(source) : undefined;
    const stretch = given === undefined &&
      file?.regular && {
        path: file.regular.path,
        state: file.state,
        offset: range?.offset ?? 0,
        length: range?.length ?? file.regular.size,
      };
    if (!this.known || dropped || error || !(stretch || given)) {
      return { stamp: stampWith(""), found: audio !== undefined, relabel: relabelling([""]) };
    }
    const { digests, hasRow } = this.known;
    const recalled = stretch ? digests.recall(stretch) : given;
    const expected = recalled && stampWith(recalled);
    if (expected && hasRow(expected)) return { stamp: expected, found: true };
    const bare = stampWith("");
    if (hasRow(bare)) return { stamp: bare, found: true, lacksContent: true };
    const digest = recalled ?? (stretch ? digests.read(stretch) : undefined);
    // Audio that can't be read now must not leave a row that would pass for one of release 0.1.0.
    return {
      stamp: stampWith(digest ?? "unread"),
      found: digest !== undefined,
      relabel: relabelling([digest ?? "", ""]),
    };
  }

  /** Looks a file up synchronously, since going through the thread pool costs ten times as much as the call. */
  #stateOf(path: string): FileState | undefined {
    if (path === this.#lastFile.path) return this.#lastFile.found;
    this.#lastFile = { path };
    try {
      const entry = lstatSync(path);
      const stats = entry.isSymbolicLink() ? statSync(path) : entry;
      const real = () => (entry.isSymbolicLink() ? realpathSync.native(path) : this.#inRealFolder(path));
      this.#lastFile.found = {
        state: `${basename(path)}/${stats.size}/${stats.mtimeMs}`,
        regular: stats.isFile() ? { path: real(), size: stats.size } : undefined,
      };
    } catch {
      // The decoder meets the same error, and reports it.
    }
    return this.#lastFile.found;
  }

  /** Resolves links in the folder's path, since a link that is repointed gives the same paths to other files. */
  #inRealFolder(path: string): string {
    const folder = dirname(path);
    if (folder !== this.#lastFolder.path) this.#lastFolder = { path: folder, real: realpathSync.native(folder) };
    return `${this.#lastFolder.real}/${basename(path)}`;
  }
}
