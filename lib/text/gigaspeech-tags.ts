// GigaSpeech's tags, as VoiceCraft's script treats them. A tag for non-speech goes through espeak-ng as a stand-in
// of symbols, and is put back wherever the stand-in's phonemes show.

const PUNCTUATION = { " <COMMA>": ",", " <PERIOD>": ".", " <QUESTIONMARK>": "?", " <EXCLAMATIONPOINT>": "!" };
/** In the order in which they are put back. */
const STAND_INS = { "<MUSIC>": "##%", "<SIL>": "#%#", "<OTHER>": "%#%", "<NOISE>": "%%#" };
const TAG = new RegExp(`(${Object.keys(STAND_INS).join("|")})`);
const ANY_TAG = new RegExp(`(${Object.keys({ ...PUNCTUATION, ...STAND_INS }).join("|")})`);
const FORBIDDEN: ReadonlySet<string> = new Set(Object.values(STAND_INS));

type TokensOf = (text: string) => Promise<string[]>;

/** Pairs of a stand-in's phonemes and the tag that it stands for. */
export type Readings = (readonly [phonemes: string, tag: string])[];

/** Finds a word that would be mistaken for a tag's stand-in. VoiceCraft's script gives such a text no phonemes. */
export function forbiddenWord(text: string): string | undefined {
  return text.split(" ").find((word) => FORBIDDEN.has(word));
}

/** Lower-cases a text except for its tags, which are recognised only in upper case. */
export function lowerCaseWords(text: string): string {
  const pieces = text.split(ANY_TAG);
  return pieces.map((piece, index) => (index % 2 === 1 ? piece : piece.toLowerCase())).join("");
}

/** Asks espeak-ng for the stand-ins' phonemes. The script hard-codes them, but asking works with other versions too. */
export function readStandIns(tokensOf: TokensOf): Promise<Readings> {
  const read = async ([tag, standIn]: [string, string]) => [(await tokensOf(standIn)).join(" "), tag] as const;
  return Promise.all(Object.entries(STAND_INS).map(read));
}

/** @param readings - Undefined for a language other than the script's, in which `#` may not be spoken at all. */
export async function taggedTokens(text: string, tokensOf: TokensOf, readings?: Readings): Promise<string[]> {
  const punctuated = replaceEach(text, Object.entries(PUNCTUATION));
  if (!readings) return tokensAroundTags(punctuated, tokensOf);
  const tokens = await tokensOf(replaceEach(punctuated, Object.entries(STAND_INS)));
  return tokens.length === 0 ? [] : replaceEach(tokens.join(" "), readings).split(" ");
}

async function tokensAroundTags(text: string, tokensOf: TokensOf): Promise<string[]> {
  const parts: string[][] = [];
  let spaced = false;
  for (const [index, piece] of text.split(TAG).entries()) {
    const tokens = index % 2 === 1 ? [piece] : await tokensOf(piece);
    if (tokens.length > 0) {
      if (parts.length > 0 && (spaced || /^\s/.test(piece))) parts.push(["_"]);
      parts.push(tokens);
    }
    if (piece !== "") spaced = /\s$/.test(piece);
  }
  return parts.flat();
}

function replaceEach(text: string, pairs: readonly (readonly [string, string])[]): string {
  return pairs.reduce((result, [from, to]) => (from === "" ? result : result.replaceAll(from, to)), text);
}
