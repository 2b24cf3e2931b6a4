// What --template names: a published model's layout from models/templates.json, or one that is spelled out.

import { readFileSync } from "node:fs";
import { join } from "node:path";
import { PACKAGE_ROOT, quote, usageError } from "../core/index.js";
import type { AudioLayout } from "./audio-ids.js";

/** Ids are stored in 32 bits. */
export const MOST_ID = 2 ** 31 - 1;

const ESCAPES: Record<string, string> = { "\\n": "\n", "\\t": "\t", '\\"': '"', "\\\\": "\\" };

export type Piece =
  | { kind: "audio" }
  | { kind: "id"; id: number }
  /** A token that the text tokenizer knows by this name. */
  | { kind: "marker"; name: string }
  /** Text that is tokenized as a whole. Its parts are literal text and the names of fields, in turn. */
  | { kind: "text"; parts: string[] };

interface Published extends Partial<Pick<AudioLayout, "offset" | "rangePer" | "dropsRepeats">> {
  name?: string;
  template: string;
  /** Another entry, from which this one takes all that it does not state. */
  like?: string;
  /** The codec that the model was trained on. */
  preset?: string;
  /** Where the model's text tokenizer is published. It is only suggested. */
  textTokenizer?: string;
  /** The name of code N's token. If the text tokenizer has such tokens, they decide the offset. */
  audioToken?: string;
  /** A pattern for the added tokens that steer the model, and that a transcript must not produce. */
  controlTokens?: string;
  /** Tokens by which the model's own text tokenizer is known. */
  knownIds?: Record<string, number>;
}

export interface Template extends Published {
  pieces: Piece[];
}

export function templateOf(given: string): Template {
  const all: Published[] = JSON.parse(readFileSync(join(PACKAGE_ROOT, "models/templates.json"), "utf8"));
  const find = (name: string | undefined) => all.find((entry) => entry.name === name);
  const own = find(given);
  if (!own && !given.includes("{audio}")) {
    const cure = `Give ${all.map(({ name }) => name).join(", ")}, or a layout such as '1 {text} 2 {audio} 3'.`;
    throw usageError(`--template ${quote(given)} is no known name, and has no {audio}. ${cure}`);
  }
  const template = own ? { ...find(own.like), ...own } : { template: given };
  return { ...template, pieces: piecesOf(template.template) };
}

/** The text that a template spells out itself. */
export function literalsOf({ pieces }: Template): string[] {
  return pieces.flatMap((piece) => (piece.kind === "text" ? piece.parts.filter((_, index) => index % 2 === 0) : []));
}

export function idsIn(pieces: Piece[]): number[] {
  return pieces.flatMap((piece) => (piece.kind === "id" ? piece.id : []));
}

/** The names of the fields that a template's text holds. */
export function fieldsOf({ pieces }: Template): string[] {
  return pieces.flatMap((piece) => (piece.kind === "text" ? piece.parts.filter((_, index) => index % 2 === 1) : []));
}

function piecesOf(template: string): Piece[] {
  const refuse = (problem: string) => usageError(`--template ${quote(template)}: ${problem}`);
  const pieces = Array.from(template.matchAll(/"(?:[^"\\]|\\[\s\S])*"|\{[^{}"]+\}|[^\s{}"]+|\S/g), ([word]): Piece => {
    if (word === "{audio}") return { kind: "audio" };
    if (/^["{}]$/.test(word)) throw refuse(`A ${word} has no partner. Close each quote and brace.`);
    if (/^["{]/.test(word)) {
      if (word.includes("{audio}")) throw refuse("{audio} is no text. Put it outside the quotes.");
      const unescaped = (spelled: string) => {
        const character = ESCAPES[spelled];
        if (character === undefined)
          throw refuse(`${spelled} is no escape. Text may have ${Object.keys(ESCAPES).join(" ")}.`);
        return character;
      };
      const text = word.replace(/^"|"$/g, "").replace(/\\./gs, unescaped);
      return { kind: "text", parts: text.split(/\{([^{}]+)\}/) };
    }
    if (!/^[-+]?[\d.]+$/.test(word)) return { kind: "marker", name: word };
    if (!/^\d+$/.test(word) || Number(word) >= MOST_ID) {
      throw refuse(`${word} is no id. Give whole numbers from 0 to ${MOST_ID - 1}.`);
    }
    return { kind: "id", id: Number(word) };
  });
  if (pieces.filter(({ kind }) => kind === "audio").length !== 1) throw refuse("It must have {audio} once.");
  return pieces;
}
