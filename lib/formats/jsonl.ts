import { codebookRows, type Format } from "./format.js";
import type { Layout, Row } from "./sink.js";

/** One line of JSON, or nothing for a row that was set aside. */
export function jsonLine(row: Row, layout: Layout): string {
  const { id, data, runLengths } = row;
  if (!data) return "";
  const lists = codebookRows(row, layout).map((tokens) => `[${tokens.join(",")}]`);
  const runs = runLengths ? `,"runLengths":[${runLengths.join(",")}]` : "";
  return `{"id":${JSON.stringify(id)},"tokens":${lists.length === 1 ? lists[0] : `[${lists.join(",")}]`}${runs}}\n`;
}

export const jsonl: Format = {
  holds: ["tokens"],
  positional: false,
  open: async (file, layout) => ({ write: (row) => file.append(jsonLine(row, layout)) }),
};
