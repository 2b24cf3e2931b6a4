import { Lexer, Parser, parseDocument } from "yaml";
import { isJsonObject, type JsonObject, messageOf, replaceNonFinite } from "../core/index.js";
import { decodeText } from "./encoding.js";
import { LIMITS } from "./limits.js";
import { invalid, overLimit } from "./problems.js";
import type { ByteSource } from "./source.js";

/** @param part - Names the JSON where it is only a part of the file. */
export async function readJson(
  source: ByteSource,
  part = "JSON",
  limit: number = LIMITS.jsonBytes,
): Promise<JsonObject> {
  const text = await readText(source, `bytes of ${part}`, limit);
  // Quote Python's bare NaN and Infinity. They then parse, but still fail wherever a number is needed.
  const mended = replaceNonFinite(text, (word) => `"${word}"`);
  return parseMapping(source.path, part, () => JSON.parse(mended));
}

export async function readYaml(source: ByteSource): Promise<JsonObject> {
  const text = await readText(source, "bytes of YAML", LIMITS.yamlBytes);
  return parseMapping(source.path, "YAML", () => {
    const lines = text.replace(/\r\n?/g, "\n");
    requireShallowYaml(lines);
    // Version 1.1 is what PyYAML reads: `yes` is true and `<<` merges. A key that is a mapping would be turned into
    // text, whose escapes double with each level.
    const document = parseDocument(lines, { version: "1.1", logLevel: "error", stringKeys: true });
    if (document.errors[0]) throw document.errors[0];
    return document.toJS({ maxAliasCount: LIMITS.yamlAliases });
  });
}

/** Refuses deep nesting. The library catches a stack overflow, but V8 aborts if one happens while compiling a regex. */
export function requireShallowYaml(text: string): void {
  const parser = new Parser();
  for (const lexeme of new Lexer().lex(text)) {
    for (const token of parser.next(lexeme)) if (token.type === "error") throw new Error(token.message);
    if (parser.stack.length > LIMITS.yamlNesting) throw new Error(`it nests deeper than ${LIMITS.yamlNesting} levels`);
  }
}

function parseMapping(path: string, format: string, parse: () => unknown): JsonObject {
  const cure = "Correct it, or download it again";
  let value: unknown;
  try {
    value = parse();
  } catch (error) {
    const [reason = ""] = messageOf(error).split("\n");
    throw invalid(path, `has malformed ${format} (${reason.replace(/:$/, "").replace(/\p{Cc}/gu, " ")})`, cure);
  }
  if (!isJsonObject(value)) throw invalid(path, `has ${format} that does not map names to values`, cure);
  return value;
}

async function readText(source: ByteSource, unit: string, limit: number): Promise<string> {
  if (source.size > limit) throw overLimit(source.path, unit, limit);
  return decodeText(await source.head(source.size));
}
