import { counted } from "../../core/index.js";
import type { Entry, ListingOptions } from "../listing.js";

export const LOOKS_LIKE_LABELS =
  /(\.(csv|tsv|txt|jsonl?|list|scp|trn|stm|ctm|lab|textgrid|srt|vtt|xlsx|parquet)(\.gz)?|(^|\/)text)$/i;
const IS_DOCUMENT =
  /(^|\/)(readme|licen[cs]e|copying|notice|changelog|citation|requirements|checksums?|md5|sha\d)[^/]*$/i;

/** Notices a folder that seems to have labels, where none of its audio got any text. */
export class UnusedLabels {
  #first?: string;
  #count = 0;
  #hasAudio = false;
  #hasText = false;

  noteFile(path: string): void {
    if (!LOOKS_LIKE_LABELS.test(path) || IS_DOCUMENT.test(path)) return;
    this.#first ??= path;
    this.#count++;
  }

  noteAudio({ text, error }: Entry): void {
    this.#hasAudio ||= !error;
    this.#hasText ||= text !== undefined;
  }

  warn(root: string, { warn }: ListingOptions): void {
    if (!this.#hasAudio || this.#hasText || this.#first === undefined) return;
    const files = this.#count > 1 ? `${this.#first} and ${counted(this.#count - 1, "other file")}` : this.#first;
    const cure =
      "Name a list of labels as the input, with --columns (such as id,text) and --audio-root if it needs them. A file with one clip's text goes beside the clip, as NAME.txt. Subtitles are used by --segment subtitles.";
    warn?.(`unused ${root}`, `No audio in ${root} has a text, though there may be labels in ${files}. ${cure}`);
  }
}
