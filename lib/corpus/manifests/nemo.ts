// NeMo's manifests, and other JSON whose records name an audio file each, such as WeNet's data.list.

import { quote } from "../../core/index.js";
import type { Entry, ListingOptions } from "../listing.js";
import { findColumns, RowReader } from "./fields.js";
import { firstRecord, parseRecord, readRecords } from "./json.js";
import { badFile, badRow } from "./problems.js";

const CURE = 'Write one object a line, such as {"audio_filepath": "a.wav", "duration": 1.5, "text": "hello"}.';

export async function* listNemo(file: string, options: ListingOptions): AsyncGenerator<Entry> {
  // Fail once here. Otherwise every line of some other, indented JSON file would be reported as a bad row.
  if (!(await firstRecord(file))) throw badFile(file, "This JSON is not a manifest of a known kind", CURE);
  const reader = new RowReader(file, options);
  let keys: string[] = [];
  let columns = findColumns(keys);
  for await (const records of readRecords(file)) {
    for (const record of records) {
      const row = parseRecord(record);
      const splitOfBadRow = reader.commonSplit(columns);
      if (typeof row === "string") {
        yield badRow(record, splitOfBadRow, undefined, row, CURE);
        continue;
      }
      const own = Object.keys(row);
      if (own.length !== keys.length || own.some((key, index) => key !== keys[index]))
        [keys, columns] = [own, findColumns(own)];
      if (columns.path >= 0) yield reader.entryOf(Object.values(row), columns, record);
      else {
        const problem = `No audio_filepath is among its keys, ${quote(keys.join(", "))}`;
        yield badRow(record, splitOfBadRow, undefined, problem, CURE);
      }
    }
  }
}
