// A stamp names one version of one utterance: 96 bits of its id's hash, then 64 of all else that its row depends on.

import { hash } from "node:crypto";
import { statSync } from "node:fs";
import { basename } from "node:path";
import type { Candidate } from "../output/sink.js";
import { isDeferred, placeOf } from "../utterance.js";

export const ID_WORDS = 3;
export const STAMP_WORDS = 5;
export const STAMP = /^[0-9a-f]{40}$/;

export class Stamper {
  #last: { path?: string; state?: string } = {};

  /** `found` is false if the audio's file can't be looked at, so that nothing is known of its version. */
  stamp({ id, split, text, speaker, start, end, source, origin }: Candidate): { stamp: string; found: boolean } {
    const range = typeof source === "object" && "path" in source ? source : undefined;
    const path = origin ?? (typeof source === "string" ? source : range?.path);
    const audio = path === undefined ? (isDeferred(source) ? placeOf(source) : undefined) : this.#stateOf(path);
    // Which part of its origin it is, such as a channel.
    const part = origin !== undefined && isDeferred(source) ? source.place.slice(origin.length) : range?.offset;
    const version = JSON.stringify([split, text, speaker, start, end, audio, part, range?.length]);
    const stamp = hash("sha256", id).slice(0, 8 * ID_WORDS) + hash("sha256", version).slice(0, 16);
    return { stamp, found: audio !== undefined };
  }

  /** Without the folders, so that a corpus may move. Synchronous, as the thread pool costs ten times the call. */
  #stateOf(path: string): string | undefined {
    if (path === this.#last.path) return this.#last.state;
    try {
      const { size, mtimeMs } = statSync(path);
      this.#last = { path, state: `${basename(path)}/${size}/${mtimeMs}` };
    } catch {
      // The decoder meets the same error, and reports it.
      this.#last = { path };
    }
    return this.#last.state;
  }
}
