// The steps that normalise a text and cut it into words, as a tokenizer.json lists them. `@huggingface/tokenizers` builds some of them
// on JavaScript's \s, \w and \d, which know fewer characters than those of Python's `tokenizers`. Its Split step
// translates patterns faithfully, so those steps are restated as Splits.

import { isJsonObject, type JsonObject } from "../core/index.js";

/** GPT-2's words, which a ByteLevel step looks for without naming them. */
const GPT2_WORDS = String.raw`'s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+`;
const PUNCTUATION = String.raw`[\p{P}!-/:-@\[-\x{60}{-~]`;

const keep = (pattern: string) => ({ type: "Split", pattern: { Regex: pattern }, behavior: "Removed", invert: true });
const isolate = (pattern: string) => ({ ...keep(pattern), behavior: "Isolated", invert: false });

/** The steps of a `normalizer` or a `pre_tokenizer`, with every Sequence opened. */
export function stepsOf(step: unknown): JsonObject[] {
  if (!isJsonObject(step)) return [];
  const inner = step.pretokenizers ?? step.normalizers;
  return Array.isArray(inner) ? inner.flatMap(stepsOf) : [step];
}

/** Steps that do the same. A ByteLevel step that remains only spells out the bytes of each word. */
export function restated(step: JsonObject): JsonObject[] {
  switch (step.type) {
    case "ByteLevel":
      return [
        ...(step.add_prefix_space ? [{ type: "Metaspace", replacement: " " }] : []),
        ...(step.use_regex === false ? [] : [keep(GPT2_WORDS)]),
        { type: "ByteLevel", use_regex: false },
      ];
    case "Metaspace": {
      const mark = `\\x{${String(step.replacement).codePointAt(0)?.toString(16)}}`;
      const own = step.add_prefix_space === false ? { ...step, prepend_scheme: "never" } : step;
      return step.split === false ? [own] : [own, keep(`${mark}[^${mark}]*|[^${mark}]+`)];
    }
    case "Whitespace":
      return [
        keep(
          String.raw`[\p{Alphabetic}\p{M}\p{Nd}\p{Pc}\p{Join_Control}]+|[^\p{Alphabetic}\p{M}\p{Nd}\p{Pc}\p{Join_Control}\s]+`,
        ),
      ];
    case "WhitespaceSplit":
      return [keep(String.raw`\S+`)];
    case "Digits":
      return [isolate(String.raw`\p{N}${step.individual_digits ? "" : "+"}`)];
    case "Punctuation":
      return [{ ...isolate(PUNCTUATION), behavior: step.behavior ?? "Isolated" }];
    case "Lowercase":
    case "BertNormalizer":
      // JavaScript gives a sigma at the end of a word its final form, and Python's library does not.
      return step.lowercase === false ? [step] : [{ type: "Replace", pattern: { String: "Σ" }, content: "σ" }, step];
    default:
      return [step];
  }
}

/** Whether the library's form of a step is known to differ from Python's on some text. */
export function isApproximate({ type, behavior }: JsonObject): boolean {
  return type === "Precompiled" || (type === "Split" && behavior !== "Isolated" && behavior !== "Removed");
}
