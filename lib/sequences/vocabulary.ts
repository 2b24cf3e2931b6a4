// Gives a template's markers and audio their ids, and checks that no id means two things.

import { indicesBelow, quote, SpeechError, usageError } from "../core/index.js";
import { requirePreset } from "../recipes/presets.js";
import type { TextTokenizer } from "../text/text-tokenizer.js";
import { AudioIds, type AudioLayout } from "./audio-ids.js";
import { MOST_ID, type Template } from "./template.js";

/** Fewer added tokens than this, such as [S1] and [S2], do not stand for audio. */
const SHORTEST_SERIES = 8;

/** The codes that are to be laid out. */
export interface Codec extends Pick<AudioLayout, "codebooks" | "codebookSize" | "strides"> {
  /** How messages name their origin. */
  place: string;
  family: string;
  sampleRate: number;
  /** Whether they have been through --dedup or --bpe. */
  isReduced?: boolean;
}

export function audioIdsOf(template: Template, codec: Codec, given?: number, tokenizer?: TextTokenizer): AudioIds {
  requireOwnCodec(template, codec);
  const { codebooks, codebookSize, strides } = codec;
  const { rangePer = "codebook", dropsRepeats = false, audioToken } = template;
  const idOfCode = (code: number) => audioToken && tokenizer?.ids.get(audioToken.replace("N", String(code)));
  const named = idOfCode(0);
  const offset = given ?? (typeof named === "number" ? named : (template.offset ?? 0));
  const stray = indicesBelow(typeof named === "number" ? codebookSize : 0).find(
    (code) => idOfCode(code) !== offset + code,
  );
  if (stray !== undefined) {
    const problem = `${tokenizer?.path} does not have ${audioToken?.replace("N", String(stray))} at id ${offset + stray}.`;
    const cure = given === undefined ? "Add a token for each code, in their order." : "Leave out --offset.";
    throw usageError(`${problem} ${cure}`);
  }
  const audio = new AudioIds({ offset, codebooks, codebookSize, strides, rangePer, dropsRepeats });
  if (audio.end > MOST_ID) throw usageError(`The ids of audio would pass ${MOST_ID}. Give a lower --offset.`);
  return audio;
}

export function idOfMarker(name: string, template: Template, tokenizer: TextTokenizer | undefined): number {
  // Any word may happen to be a token, but it would be a slip to write it bare.
  const id = tokenizer?.added.has(name) || /^[<[].+[>\]]$/.test(name) ? tokenizer?.ids.get(name) : undefined;
  if (id !== undefined) return id;
  const problem = tokenizer
    ? `${tokenizer.path} has no special token ${quote(name)}, which --template names.`
    : `--template names ${quote(name)}, which is no number, and there is no --text-tokenizer to look it up in.`;
  const cure = template.textTokenizer
    ? `Give the model's own, as in --text-tokenizer ${template.textTokenizer}.`
    : "Put a space between tokens, and plain text in double quotes.";
  throw usageError(`${problem} ${cure}`);
}

/** @param markers - The ids that the template itself writes. */
export function refuseCollisions(
  audio: AudioIds,
  markers: number[],
  tokenizer: TextTokenizer | undefined,
  warn?: (message: string) => void,
): void {
  const refuse = (owner: string) => {
    const free = Math.max(tokenizer?.size ?? 0, ...markers.map((id) => id + 1));
    const range = `The ids of audio would run from ${audio.layout.offset} to ${audio.end - 1}`;
    return usageError(`${range}, and collide with ${owner}. Give --offset ${free} or more.`);
  };
  const seriesSizes = new Map<string, number>();
  for (const token of tokenizer?.added ?? [])
    seriesSizes.set(seriesOf(token), (seriesSizes.get(seriesOf(token)) ?? 0) + 1);
  const { codebookSize } = audio.layout;
  let doubtful: string | undefined;
  for (const [token, id] of tokenizer?.ids ?? []) {
    if (!audio.includes(id)) continue;
    const size = tokenizer?.added.has(token) ? (seriesSizes.get(seriesOf(token)) ?? 0) : 0;
    if (size < Math.min(SHORTEST_SERIES, codebookSize)) {
      throw refuse(`the text token ${quote(token)}, which is ${id} in ${tokenizer?.path}`);
    }
    if (size < codebookSize) doubtful ??= token;
  }
  if (doubtful !== undefined) {
    warn?.(
      `The ids of audio include that of ${quote(doubtful)}, whose like are too few to be a codebook. Check --offset.`,
    );
  }
  const taken = markers.find((id) => audio.includes(id));
  if (taken !== undefined) throw refuse(`the template's own ${taken}`);
}

/** Tokens that were added for audio form a series: they differ only in their numbers, or are one character each. */
function seriesOf(token: string): string {
  return /^.$/su.test(token) ? "" : token.replace(/\d+/g, "0");
}

/** Fine-tuned weights can't be told from the published ones, so this compares the codec's kind and sizes. */
function requireOwnCodec({ name, preset: presetName }: Template, codec: Codec): void {
  if (presetName === undefined) return;
  const { encoder, ...preset } = requirePreset(presetName);
  const describe = ({ family, sampleRate, codebooks = 1, codebookSize, strides, isReduced }: Partial<Codec>) =>
    [
      `${family} at ${sampleRate} Hz with ${codebooks} × ${codebookSize} codes`,
      strides && `, strides ${strides.join(", ")}`,
      isReduced && ", shortened by --dedup or --bpe",
    ]
      .filter(Boolean)
      .join("");
  const [wanted, found] = [describe({ ...preset, family: encoder.family }), describe(codec)];
  if (wanted === found) return;
  const problem = `--template ${name} takes the codes of ${presetName} (${wanted}), but ${codec.place} has ${found}.`;
  throw new SpeechError("MODEL_MISMATCH", `${problem} Tokenize with --model ${presetName}, or spell out a template.`);
}
