// LibriSpeech's layout is SUBSET/SPEAKER/CHAPTER/SPEAKER-CHAPTER-UTTERANCE.flac, with a transcript file per chapter.
// Paths here are absolute, so that the layout shows whichever of its folders the user named.

import { readFile } from "node:fs/promises";
import { basename, dirname, join, parse, sep } from "node:path";
import { decodeText, type TextOptions } from "../../io/encoding.js";
import { DEFAULT_SPLIT } from "../listing.js";

const UTTERANCE_ID = /^(\d+)-(\d+)-\d+$/;
const TRANSCRIPT_NAME = /^\d+-\d+\.trans\.txt$/;
const RELEASED_SUBSET = /^(train|dev|test)-(clean|other)(-\d+)?$/;

export interface LibriSpeechFile {
  id: string;
  split: string;
  speaker: string;
  transcriptPath: string;
}

/** What the layout says of an audio file, if the file follows it. */
export function recognise(path: string): LibriSpeechFile | undefined {
  const { dir, name } = parse(path);
  const [, speaker, chapter] = UTTERANCE_ID.exec(name) ?? [];
  if (speaker === undefined || basename(dir) !== chapter || basename(dirname(dir)) !== speaker) return undefined;
  const split = basename(dirname(dirname(dir))) || DEFAULT_SPLIT;
  return { id: name, split, speaker, transcriptPath: join(dir, `${speaker}-${chapter}.trans.txt`) };
}

export function isTranscript(path: string): boolean {
  return TRANSCRIPT_NAME.test(basename(path));
}

/** Finds the subset that a subset, speaker or chapter folder belongs to, from its path alone. */
export function subsetOfFolder(path: string): string | undefined {
  const name = path.split(sep).findLast((part) => !/^\d+$/.test(part));
  return name !== undefined && RELEASED_SUBSET.test(name) ? name : undefined;
}

/** Looks up transcripts, holding one chapter's at a time. */
export class Transcripts {
  #path: string | undefined;
  #texts = new Map<string, string>();

  constructor(private readonly options: TextOptions) {}

  async of({ id, transcriptPath }: LibriSpeechFile): Promise<string | undefined> {
    if (transcriptPath !== this.#path) {
      // Tokens don't need the text, so a chapter without it is no failure.
      const content = decodeText(
        await readFile(transcriptPath).catch(() => Buffer.alloc(0)),
        transcriptPath,
        this.options,
      );
      const lines = content.matchAll(/^(\S+)[ \t]+(.*)$/gm);
      this.#texts = new Map(Array.from(lines, ([, id = "", text = ""]) => [id, text.trimEnd()]));
      this.#path = transcriptPath;
    }
    return this.#texts.get(id);
  }
}
