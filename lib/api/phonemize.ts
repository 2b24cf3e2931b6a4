import { type CallOptions, throwIfAborted } from "../core/index.js";
import { checkOptions, invalidArgument, phonemizeOptions } from "../core/option-checks.js";
import { DEFAULT_LANGUAGE } from "../setup/espeak-program.js";
import { defaultWorkers, Phonemizer } from "../text/phonemizer.js";
import type { Phonemized } from "../text/tokens.js";

export interface PhonemizeOptions extends CallOptions {
  /** As espeak-ng names it. Default `en-us`. */
  language?: string;
  /** Treats `<COMMA>`, `<SIL>` and GigaSpeech's other tags as VoiceCraft's script does. */
  gigaspeechTags?: boolean;
}

/** Shared between calls, since starting espeak-ng costs as much as dozens of texts. */
const phonemizers = new Map<string, Phonemizer>();

/**
 * Turns text into VoiceCraft's phoneme tokens, with espeak-ng in a child process. No text affects another.
 * @returns For one text, its phones and punctuation, with `_` between words. For a list, `{ tokens, error? }` for each.
 * @throws {@link SpeechError} `SETUP_REQUIRED` without espeak-ng; for one text, `PHONEMES_FAILED` if it crashes on it.
 * @example `(await phonemize("Hello, world!")).join(" "); // h ə l oʊ , _ w ɜː l d !`
 */
export function phonemize(text: string, options?: PhonemizeOptions): Promise<string[]>;
export function phonemize(texts: readonly string[], options?: PhonemizeOptions): Promise<Phonemized[]>;
export async function phonemize(
  input: string | readonly string[],
  options?: PhonemizeOptions,
): Promise<string[] | Phonemized[]> {
  const { language = DEFAULT_LANGUAGE, ...textOptions } = checkOptions(phonemizeOptions, options);
  const texts: unknown[] = Array.isArray(input) ? [...input] : [input];
  if (!texts.every((text) => typeof text === "string")) {
    throw invalidArgument("The text", "a string or an array of strings", input);
  }
  throwIfAborted(textOptions.signal);
  const phonemizer = phonemizers.get(language) ?? new Phonemizer({ language }, defaultWorkers());
  phonemizers.set(language, phonemizer);
  // Start even if no text will reach espeak-ng, so that a wrong language is always reported.
  await phonemizer.start();

  if (typeof input === "string") {
    const { tokens, error } = await phonemizer.phonemize(input, textOptions);
    if (error) throw error;
    return tokens;
  }
  const results: Phonemized[] = [];
  for await (const result of phonemizer.map(texts, (text) => phonemizer.phonemize(text, textOptions))) {
    results.push(result);
  }
  return results;
}
