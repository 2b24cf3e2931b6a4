// The steps before and after espeak-ng that give VoiceCraft's tokens. Punctuation never reaches espeak-ng: the text is
// cut at it, and it is put back among the phonemes.

import type { SpeechError } from "../core/index.js";

/** Python's whitespace, and NUL, at which espeak-ng would stop reading. */
const SPACE = String.raw`\0\t-\r\x1c-\x20\x85\xa0\u1680\u2000-\u200a\u2028\u2029\u202f\u205f\u3000`;
const PUNCTUATION = ';:,.!?¡¿—…"«»“”';
const WORD_BREAK = "_";
const PHONE_BREAK = "|";

const SPACES = new RegExp(`[${SPACE}]`, "g");
// The lookbehinds keep the matching linear. Without them, a long run of spaces is scanned again from each space.
const OUTER_SPACE = new RegExp(`^[${SPACE}]+|(?<![${SPACE}])[${SPACE}]+$`, "g");
const MARK = new RegExp(`(?<![${SPACE}])([${SPACE}]*[${PUNCTUATION}][${SPACE}${PUNCTUATION}]*)`);
const TOKEN = new RegExp(String.raw`[\p{L}\p{N}]+|[^${SPACE}${PHONE_BREAK}]`, "gu");

/** The result for one text. */
export interface Phonemized {
  /** Phones and punctuation, with `_` between words. Empty if nothing is spoken, or there is an `error`. */
  tokens: string[];
  /** `PHONEMES_FAILED`: the text is too long, or espeak-ng crashed or hung on it. */
  error?: SpeechError;
}

/** Returns phones and punctuation, with `_` between words. `transcribe` gives espeak-ng's phonemes for each chunk. */
export async function tokensOf(text: string, transcribe: (chunks: string[]) => Promise<string[]>): Promise<string[]> {
  // Text chunks and punctuation marks alternate. Only the first and the last chunk can be empty.
  const pieces = trim(text).split(MARK);
  const isChunk = (piece: string, index: number) => index % 2 === 0 && piece !== "";
  const chunks = pieces.filter(isChunk).map((chunk) => chunk.replaceAll("\0", " "));
  const spoken = (chunks.length > 0 ? await transcribe(chunks) : []).map(separate).values();

  const built: string[] = [];
  const dropWordBreak = () => {
    if (built.at(-1)?.endsWith(WORD_BREAK)) built.push(built.pop()?.slice(0, -1) ?? "");
  };
  for (const [index, piece] of pieces.entries()) {
    if (index % 2 === 1) {
      dropWordBreak();
      built.push(piece.replace(SPACES, WORD_BREAK));
    } else if (piece !== "") {
      const phonemes = spoken.next().value ?? "";
      const afterLeadingMark = index === 2 && pieces[0] === "";
      const kept = afterLeadingMark && phonemes.endsWith(WORD_BREAK) ? phonemes.slice(0, -1) : phonemes;
      if (kept !== "") built.push(kept);
    }
  }
  return built.join("").match(TOKEN) ?? [];
}

/** Rewrites espeak-ng's separators (`_` between phones, a space between words) as ours, and drops stress marks. */
function separate(ipa: string): string {
  const cleaned = trim(ipa).replaceAll("  ", " ").replace(/_+/g, "_").replaceAll("_ ", " ");
  return cleaned
    .replace(/[ˈˌ'-]/g, "")
    .replaceAll("_", PHONE_BREAK)
    .replaceAll(" ", WORD_BREAK);
}

function trim(text: string): string {
  return text.replace(OUTER_SPACE, "");
}
