import assert from "node:assert/strict";
import fc from "fast-check";
import { Lookup } from "../../../dist/corpus/lookup.js";

describe("a lookup", () => {
  const batchesOf = async function* (pairs, size) {
    for (let at = 0; at < pairs.length; at += size) yield pairs.slice(at, at + size);
  };

  it("answers as a map does, in any order", async () => {
    const key = fc.nat(20).map(String);
    const property = fc.asyncProperty(
      fc.uniqueArray(fc.tuple(key, fc.string({ unit: "grapheme" })), { selector: ([name]) => name }),
      fc.array(key),
      async (pairs, keys) => {
        const lookup = new Lookup(batchesOf(pairs, 3), { keepsAnswers: true });
        for (const name of keys) assert.equal(await lookup.get(name), new Map(pairs).get(name));
      },
    );
    await fc.assert(property, { seed: 1, numRuns: 200 });
  });

  it("still does when its values have moved to the disk", async () => {
    const pairs = Array.from({ length: 400 }, (_, index) => [`k${index}`, `é${index}`.repeat(20_000)]);
    const lookup = new Lookup(batchesOf(pairs, 7));
    for (const [key, value] of pairs.toReversed()) assert.ok((await lookup.get(key)) === value, key);
    await lookup.close();
  });
});
