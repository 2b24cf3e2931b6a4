import assert from "node:assert/strict";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import fc from "fast-check";
import { bpeText, readBpe } from "../../../dist/tokens/bpe-file.js";
import { trainBpe } from "../../../dist/tokens/bpe-training.js";
import { reduce, restore } from "../../../dist/tokens/reduction.js";
import { fixtures, scratch } from "../../support/files.js";

const CODES = 3;
const utterance = fc.array(fc.nat(CODES - 1), { maxLength: 60, size: "max" }).map((codes) => Int32Array.from(codes));
const corpus = fc.array(utterance, { maxLength: 6 });

function applyMerge(ids, [left, right, merged]) {
  const result = [];
  for (let at = 0; at < ids.length; at++) {
    const fits = ids[at] === left && ids[at + 1] === right;
    result.push(fits ? merged : ids[at]);
    if (fits) at++;
  }
  return result;
}

describe("BPE", () => {
  it("merges a commonest pair each time, as a recount shows, and encodes its corpus to the same end", () => {
    const property = fc.property(corpus, (utterances) => {
      const bpe = trainBpe(utterances, CODES, 15);
      let lists = utterances.map((ids) => [...ids]);
      for (const merge of bpe.merges) {
        const counts = new Map();
        for (const ids of lists) {
          for (let at = 1; at < ids.length; at++)
            counts.set(`${ids[at - 1]} ${ids[at]}`, (counts.get(`${ids[at - 1]} ${ids[at]}`) ?? 0) + 1);
        }
        assert.equal(counts.get(`${merge[0]} ${merge[1]}`), Math.max(2, ...counts.values()));
        lists = lists.map((ids) => applyMerge(ids, merge));
      }
      assert.deepEqual(
        utterances.map((ids) => [...bpe.encode(ids)]),
        lists,
      );
    });
    fc.assert(property, { seed: 1, numRuns: 300 });
  });

  it("and dedup lose nothing, by way of the file", async () => {
    const path = join(scratch(), "tokenizer.json");
    const property = fc.asyncProperty(corpus, utterance, fc.boolean(), async (utterances, frames, dedup) => {
      writeFileSync(path, bpeText({ bpe: trainBpe(utterances, CODES, 20) }));
      const reduction = { dedup, bpe: await readBpe(path) };
      assert.deepEqual(restore(reduce(frames, reduction), reduction), frames);
    });
    await fc.assert(property, { seed: 2 });
  });

  const fixture = fixtures("trained-v1/tokenizer.json");

  it("of version 1 still encodes", async () => {
    const { bpe, notes } = await readBpe(fixture);
    assert.deepEqual([[...bpe.encode(Int32Array.of(0, 1, 2, 2, 0, 1))], notes.dedup], [[4, 2, 3], false]);
  });

  it("is refused where tokenizers would do more, or its parts don't fit", async () => {
    const path = join(scratch(), "tokenizer.json");
    for (const [edit, message] of [
      [(file) => Object.assign(file, { pre_tokenizer: { type: "ByteLevel" } }), /pre_tokenizer/],
      [(file) => Object.assign(file.model, { vocab: { a: 0 } }), /no token for code 0/],
      [(file) => file.model.merges.reverse(), /merge, number 1/],
      [(file) => Object.assign(file.model.vocab, { x: 1 }), /two tokens one id/],
      [(file) => Object.assign(file.model.speechtok, { version: 2 }), /newer speechtok/],
    ]) {
      const file = JSON.parse(readFileSync(fixture, "utf8"));
      edit(file);
      writeFileSync(path, JSON.stringify(file));
      await assert.rejects(readBpe(path), { code: "BPE_INVALID", message });
    }
  });
});
