import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { join } from "node:path";
import fc from "fast-check";
import { MAX_LINE_LENGTH, readLines } from "../../../dist/io/lines.js";
import { collect } from "../../support/collect.js";
import { tree } from "../../support/corpus.js";

const linesOf = (content) => collect(readLines(join(tree(["list", content]), "list")));
const textsOf = async (content) => (await linesOf(content)).map(({ text }) => text);

const ENCODINGS = [
  (text) => Buffer.from(text),
  (text) => Buffer.from(`\uFEFF${text}`),
  (text) => Buffer.from(text, "utf16le"),
  (text) => Buffer.from(`\uFEFF${text}`, "utf16le"),
  (text) => Buffer.from(`\uFEFF${text}`, "utf16le").swap16(),
];

describe("readLines", () => {
  it("gives the same lines in any encoding and with any line break, wherever a read ends", async () => {
    const line = fc.string({ unit: fc.constantFrom("a", " ", "\t", "é", "語", "😀", "\u0a0d"), maxLength: 4 });
    const property = fc.asyncProperty(
      fc.constantFrom(32768, 65536),
      fc.nat(10),
      fc.array(line, { maxLength: 6 }),
      fc.constantFrom("\n", "\r\n", "\r"),
      fc.constantFrom(...ENCODINGS),
      fc.boolean(),
      async (readSize, short, middle, lineBreak, encode, ended) => {
        const lines = ["x".repeat(readSize - short), ...middle, "last"];
        assert.deepEqual(
          await linesOf(encode(lines.join(lineBreak) + (ended ? lineBreak : ""))),
          lines.map((text, index) => ({ number: index + 1, text })),
        );
      },
    );
    await fc.assert(property, { seed: 1, numRuns: 200 });
  });

  it("reads a line that is not UTF-8 as Windows-1252", async () => {
    const legacy = Buffer.from("e992809c85", "hex");
    assert.deepEqual(await textsOf(Buffer.concat([Buffer.from("é\n"), legacy])), ["é", "é’€œ…"]);
  });

  it("marks a line that is too long, and goes on after it", async () => {
    assert.deepEqual(await linesOf(`a\n${"x".repeat(3 * MAX_LINE_LENGTH)}\nb`), [
      { number: 1, text: "a" },
      { number: 2, text: "", tooLong: true },
      { number: 3, text: "b" },
    ]);
  });

  it("refuses a missing file, a folder, and a pipe without waiting for it", async () => {
    const folder = tree();
    execFileSync("mkfifo", [join(folder, "pipe")]);
    for (const [name, message] of Object.entries({
      none: /none: There is no such/,
      ".": /a folder/,
      pipe: /a pipe or/,
    })) {
      await assert.rejects(collect(readLines(join(folder, name))), { code: "NO_INPUT", message });
    }
  });
});
