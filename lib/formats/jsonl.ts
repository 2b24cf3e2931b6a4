import { fieldsOfResult, isJsonObject, parseJson } from "../core/index.js";
import type { ByteSource } from "../io/source.js";
import { type Layout, rowsAtOwnRates } from "../tokens/layout.js";
import { fromOwnRates, invalidTokens, readTokenLines, type TokenEntry, tokenRow } from "./entry.js";
import type { Format } from "./format.js";
import type { Row } from "./sink.js";

/** One line of JSON, or nothing for a row that was set aside. */
export function jsonLine(row: Row, layout: Layout): string {
  const { id, data, runLengths, fields, duration } = row;
  if (!data) return "";
  const lists = rowsAtOwnRates(row, layout).map((tokens) => `[${tokens.join(",")}]`);
  const runs = runLengths ? `,"runLengths":[${runLengths.join(",")}]` : "";
  const kept = fields ? JSON.stringify(fieldsOfResult(fields, duration)).slice(1, -1) : "";
  return `{"id":${JSON.stringify(id)},${kept && `${kept},`}"tokens":${lists.length === 1 ? lists[0] : `[${lists.join(",")}]`}${runs}}\n`;
}

export const jsonl: Format = {
  extension: ".jsonl",
  holds: ["tokens"],
  positional: false,
  holdsFields: true,
  recognises: (head) => /^[^\w/]*\{/.test(head),
  read: jsonEntries,
  write: async (file, layout) => ({ write: (row) => file.append(jsonLine(row, layout)) }),
};

async function* jsonEntries({ path }: ByteSource): AsyncGenerator<TokenEntry> {
  for await (const { number, text, tooLong } of readTokenLines(path)) {
    if (text.trim() === "" && !tooLong) continue;
    const place = `${path}, line ${number},`;
    const given = parseJson(text);
    const row = tokenRow.safeParse(given).data;
    const { id, tokens, runLengths, split, ...labels } = isJsonObject(given) ? given : {};
    const read = async () => {
      if (!row) throw invalidTokens(`${place} is not JSON with a list of tokens`);
      return { ...fromOwnRates(place, row.tokens), runLengths: row.runLengths };
    };
    yield {
      id: String(row?.id ?? number - 1),
      unnamed: row?.id === undefined,
      split: typeof split === "string" ? split : undefined,
      labels,
      read,
    };
  }
}
