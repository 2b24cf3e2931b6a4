import { fieldsOfResult, isJsonObject, parseJson } from "../core/index.js";
import { headLines } from "../io/lines.js";
import type { ByteSource } from "../io/source.js";
import { type Layout, rowsAtOwnRates } from "../tokens/layout.js";
import { fromOwnRates, invalidTokens, readTokenLines, sequencesIn, type TokenEntry, tokenRow } from "./entry.js";
import type { Format } from "./format.js";
import type { Row } from "./sink.js";

/** One line of JSON, or nothing for a row that was set aside. */
export function jsonLine(row: Row, layout: Layout): string {
  const { id, data, runLengths } = row;
  if (!data) return "";
  const lists = rowsAtOwnRates(row, layout).map((tokens) => `[${tokens.join(",")}]`);
  const runs = runLengths ? `,"runLengths":[${runLengths.join(",")}]` : "";
  const tokens = lists.length === 1 ? lists[0] : `[${lists.join(",")}]`;
  return `{"id":${JSON.stringify(id)},${keptFieldsIn(row)}"tokens":${tokens}${runs}}\n`;
}

/** A row's kept fields as members of a JSON object, each followed by a comma. */
export function keptFieldsIn({ fields, duration }: Row): string {
  const kept = fields ? JSON.stringify(fieldsOfResult(fields, duration)).slice(1, -1) : "";
  return kept && `${kept},`;
}

export const jsonl: Format = {
  extension: ".jsonl",
  holds: ["tokens"],
  positional: false,
  holdsFields: true,
  recognises: (head, path) => /^[^\w/]*\{/.test(head) || /\.jsonl$/i.test(path),
  read: jsonEntries,
  async signOfCorpus(path) {
    const first = parseJson((await headLines(path))[0]?.text ?? "");
    return isJsonObject(first) && !("tokens" in first || "input_ids" in first)
      ? "its first row has no tokens"
      : undefined;
  },
  write: async (file, layout) => ({ write: (row) => file.append(jsonLine(row, layout)) }),
};

async function* jsonEntries({ path }: ByteSource): AsyncGenerator<TokenEntry> {
  for await (const { number, text, tooLong } of readTokenLines(path)) {
    if (text.trim() === "" && !tooLong) continue;
    const place = `${path}, line ${number},`;
    const parsed = parseJson(text);
    const given = Array.isArray(parsed) && Number.isInteger(parsed[0]) ? { input_ids: parsed } : parsed;
    if (isJsonObject(given) && "input_ids" in given && !("tokens" in given)) {
      yield* sequencesIn(given, place, number - 1);
      continue;
    }
    const row = tokenRow.safeParse(given).data;
    const { id, tokens, runLengths, split, ...labels } = isJsonObject(given) ? given : {};
    const read = async () => {
      if (!row) throw invalidTokens(`${place} is not JSON with a list of tokens or input_ids, all on one line`);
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
