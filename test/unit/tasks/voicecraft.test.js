import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import fc from "fast-check";
import { framesIn } from "../../../dist/tasks/voicecraft/durations.js";
import { nameOf } from "../../../dist/tasks/voicecraft/tree.js";
import { Vocabulary } from "../../../dist/tasks/voicecraft/vocabulary.js";
import { scratch } from "../../support/files.js";

function read(content) {
  const path = join(scratch(), "vocab.txt");
  writeFileSync(path, content);
  return Vocabulary.read(path);
}

describe("the parts of a VoiceCraft tree", () => {
  it("rounds frames as Python does", () => {
    const seconds = [0.25, 0.75, 783.12 - 780.31, Math.fround(783.12) - Math.fround(780.31)];
    assert.deepEqual(
      seconds.map((duration) => framesIn(duration, 50)),
      [12, 38, 141, 140],
    );
  });

  it("gives different ids different names, each one visible file name that fits a manifest", () => {
    const id = fc.string({ unit: fc.constantFrom(..."./\\%2F\t\n\0é😀"), maxLength: 150, size: "max" });
    const property = fc.property(id, id, (first, end) => {
      const [name, other] = [nameOf(first), nameOf(first + end)];
      assert.match(name, /^(?!\.)[^/\p{Cc}]+$/u);
      assert.ok(Buffer.byteLength(`${name}.txt`) <= 255);
      assert.equal(name === other, end === "");
    });
    fc.assert(property, { seed: 5, numRuns: 500 });
  });

  it("numbers tokens alike in whatever order they come, and reads back what it wrote", () => {
    const tokens = fc.uniqueArray(fc.string({ unit: fc.constantFrom(..."a1_ɹː\u0329<"), minLength: 1 }), {
      minLength: 1,
    });
    const property = fc.asyncProperty(tokens, async (tokens) => {
      const [forward, backward] = [new Vocabulary(), new Vocabulary()];
      forward.add(tokens);
      backward.add(tokens.toReversed());
      assert.deepEqual((await read(String(backward))).entries(), forward.entries());
    });
    return fc.assert(property, { seed: 5, numRuns: 50 });
  });

  it("leaves the id of the script's empty token unused, and refuses a vocabulary that is ambiguous", async () => {
    const vocabulary = await read("0\ta\n1 ");
    vocabulary.add(["b"]);
    assert.equal(String(vocabulary), "0 a\n2 b");
    await assert.rejects(read("0 a\n0 b"), /line 2: The id 0 comes twice/);
    await assert.rejects(read("0 a\n1 a"), /line 2: The token a comes twice/);
    await assert.rejects(read("a 0"), /line 1: This is not an id/);
    await assert.rejects(read("\n"), /holds no token/);
  });
});
