// Makes a language model's sequence of each utterance.

import { type SequenceOptions, SpeechError, type Utterance, usageError } from "../core/index.js";
import type { AddedToken, TextTokenizer } from "../text/text-tokenizer.js";
import type { Encode } from "../text/word-encoder.js";
import type { AudioIds } from "./audio-ids.js";
import { RECORD_VERSION, type SequenceRecord } from "./record.js";
import { fieldsOf, idsIn, literalsOf, type Piece, type Template } from "./template.js";
import { audioIdsOf, type Codec, idOfMarker, refuseCollisions } from "./vocabulary.js";

type Labels = Pick<Utterance, "id" | "split" | "text" | "speaker" | "fields">;
const LABELS = ["text", "speaker", "id", "split"] as const;

export interface SequencerOptions extends Pick<SequenceOptions, "offset" | "pack"> {
  tokenizer?: TextTokenizer;
  /** The names of the fields that the store has kept. */
  fields: Iterable<string>;
  warn(message: string): void;
}

export class Sequencer {
  private constructor(
    readonly record: SequenceRecord,
    /** Each marker has been replaced by its id. */
    private readonly pieces: Piece[],
    private readonly audio: AudioIds,
    private readonly encode: Encode | undefined,
  ) {}

  static async create(template: Template, codec: Codec, options: SequencerOptions): Promise<Sequencer> {
    const { tokenizer, offset, pack, warn } = options;
    const audio = audioIdsOf(template, codec, offset, tokenizer);
    const hasText = template.pieces.some(({ kind }) => kind === "text");
    if (hasText && !tokenizer) {
      const example = template.textTokenizer ?? "openai-community/gpt2";
      throw usageError(
        `--template has text, so it needs --text-tokenizer (a file, a folder or a name such as ${example}).`,
      );
    }
    requireFields(template, [...new Set([...LABELS, ...options.fields])], codec.place);
    const markers = new Map<string, number>();
    const pieces = template.pieces.map((piece): Piece => {
      if (piece.kind !== "marker") return piece;
      const id = idOfMarker(piece.name, template, tokenizer);
      markers.set(piece.name, id);
      return { kind: "id", id };
    });
    const ownIds = idsIn(pieces);
    refuseCollisions(audio, ownIds, tokenizer, warn);
    const [absent] = Object.entries(template.knownIds ?? {}).filter(([name, id]) => tokenizer?.ids.get(name) !== id);
    if (absent) {
      const cure = `To go on training that model, give --text-tokenizer ${template.textTokenizer}.`;
      warn(`${tokenizer?.path} is not the tokenizer of ${template.name}: ${absent[0]} is not ${absent[1]}. ${cure}`);
    }

    const control = template.controlTokens ? new RegExp(template.controlTokens) : undefined;
    const isReserved = ({ id, content, special }: AddedToken) =>
      special === true || audio.includes(id) || ownIds.includes(id) || control?.test(content) === true;
    const literals = literalsOf(template);
    const quoted = tokenizer?.addedTokens.find(
      (token) => literals.some((text) => text.includes(token.content)) && isReserved(token),
    );
    if (quoted) {
      const problem = `--template has ${quoted.content} within quotes, where it would be spelled out as plain text.`;
      throw usageError(`${problem} Put it outside them, as in: ${quoted.content} "user\\n{text}".`);
    }
    const record: SequenceRecord = {
      version: RECORD_VERSION,
      name: template.name,
      template: template.template,
      markers: markers.size > 0 ? Object.fromEntries(markers) : undefined,
      vocabSize: Math.max(audio.end, tokenizer?.size ?? 0, ...ownIds.map((id) => id + 1)),
      pack,
      textTokenizer: tokenizer && { sha256: tokenizer.sha256, size: tokenizer.size },
      audio: audio.layout,
    };
    return new Sequencer(record, pieces, audio, hasText ? await tokenizer?.encoder(isReserved, warn) : undefined);
  }

  /**
   * @param codes - `[codebooks, frames]`.
   * @throws {@link SpeechError} `TEXT_INVALID` or `SEQUENCE_TOO_LONG`, which concern this utterance alone.
   */
  sequenceOf(labels: Labels, codes: Int32Array): Int32Array {
    const others: number[] = [];
    let beforeAudio = 0;
    for (const piece of this.pieces) {
      if (piece.kind === "id") others.push(piece.id);
      else if (piece.kind === "text") this.encode?.(textOf(piece.parts, labels), others);
      else beforeAudio = others.length;
    }
    const ids = new Int32Array(others.length + codes.length);
    ids.set(others);
    let length = this.audio.write(codes, ids, beforeAudio);
    for (let index = beforeAudio; index < others.length; index++) ids[length++] = others[index] as number;
    const { pack } = this.record;
    if (pack !== undefined && length > pack) {
      const cure = "Give a larger --pack, or cut the recordings into shorter segments.";
      throw new SpeechError("SEQUENCE_TOO_LONG", `Its sequence has ${length} ids, and a row holds ${pack}. ${cure}`);
    }
    return length === ids.length ? ids : ids.slice(0, length);
  }
}

function requireFields(template: Template, known: string[], place: string): void {
  const unknown = fieldsOf(template).find((name) => !known.includes(name));
  if (unknown === undefined) return;
  const cure = `It has ${known.join(", ")}. For another field, tokenize with --keep.`;
  throw usageError(`--template names {${unknown}}, which ${place} does not have. ${cure}`);
}

function textOf(parts: string[], labels: Labels): string {
  let text = "";
  for (const [index, part] of parts.entries()) text += index % 2 === 0 ? part : fieldText(part, labels);
  return text;
}

function fieldText(name: string, labels: Labels): string {
  const label = LABELS.find((each) => each === name);
  const value = label ? labels[label] : labels.fields?.[name];
  const text = typeof value === "string" ? value : value === null ? "" : (JSON.stringify(value) ?? "");
  if (/\S/.test(text)) return text;
  const cure = "Add it to the corpus and tokenize again, which only relabels, or take it out of the template.";
  throw new SpeechError("TEXT_INVALID", `It has no ${name}, which the template needs. ${cure}`);
}
