import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { join } from "node:path";
import fc from "fast-check";
import { list, tree } from "../../support/corpus.js";

const numbered = (count) => tree(...Array.from({ length: count }, (_, index) => `${1000 + index}.wav`));

async function shardsOf(root, count, options) {
  const shards = [];
  for (let index = 0; index < count; index++) shards.push(await list(root, { ...options, shard: `${index}/${count}` }));
  return shards;
}

describe("shards", () => {
  it("start where fairseq's do", async () => {
    const starts = async (total, count) => (await shardsOf(numbered(total), count)).map(([first]) => first.ordinal);
    assert.deepEqual(await starts(5, 2), [0, 2]);
    assert.deepEqual(await starts(7, 2), [0, 4]);
    assert.deepEqual(await starts(10, 4), [0, 2, 5, 8]);
    assert.equal((await starts(25, 22))[11], 13);
  });

  it("may be empty", async () => {
    const sizes = (await shardsOf(numbered(2), 4)).map((shard) => shard.length);
    assert.deepEqual(sizes, [0, 1, 1, 0]);
  });

  it("join up to the whole, with its limit and its duplicates", async () => {
    const file = fc.tuple(fc.constantFrom("", "d/"), fc.nat(5), fc.constantFrom(".wav", ".flac", ".mp3"));
    const files = fc.array(file, { minLength: 1, maxLength: 25, size: "max" });
    const limits = fc.option(fc.integer({ min: 1, max: 30 }), { nil: undefined });
    const property = fc.asyncProperty(files, fc.integer({ min: 1, max: 9 }), limits, async (parts, count, limit) => {
      const root = tree(...parts.map((part) => part.join("")));
      assert.deepEqual((await shardsOf(root, count, { limit })).flat(), (await list(root)).slice(0, limit));
    });
    await fc.assert(property, { seed: 1, numRuns: 40 });
  });
});

describe("repeated ids", () => {
  it("set the later utterance aside, naming both files", async () => {
    const root = tree("a.flac", "a.wav", "b.wav");
    const [first, second, third] = await list(root);
    assert.deepEqual([first.error, second.error.code, third.error], [undefined, "DUPLICATE_ID", undefined]);
    assert.ok(
      second.error.message.includes(join(root, "a.flac")) && second.error.message.includes(join(root, "a.wav")),
    );
  });

  it("are traced to the right file among thousands", async () => {
    const root = tree();
    const paths = (folder) => Array.from({ length: 2000 }, (_, index) => join(root, folder, `é${index}.wav`));
    const originals = paths("first");
    const utterances = await list([...originals, ...paths("second")]);
    assert.ok(utterances.slice(0, 2000).every(({ error }) => !error));
    assert.ok(originals.every((path, index) => utterances[2000 + index].error.message.includes(`of ${path}.`)));
  });

  it("cost a few dozen bytes each to watch for", () => {
    const script = `
      const { SeenIds } = await import(${JSON.stringify(new URL("../../../dist/corpus/seen-ids.js", import.meta.url))});
      const used = async () => {
        for (let round = 0; round < 3; round++) await new Promise((done) => setTimeout(done, 20, gc()));
        return process.memoryUsage().heapUsed + process.memoryUsage().arrayBuffers;
      };
      const before = await used();
      globalThis.seen = new SeenIds();
      for (let n = 0; n < 100000; n++) seen.claim("19-198-" + n, "/corpora/LibriSpeech/dev-clean/19/198/19-198-" + n);
      console.log(((await used()) - before) / 100000);`;
    const run = spawnSync(process.execPath, ["--expose-gc", "--input-type=module", "-e", script], { encoding: "utf8" });
    assert.ok(Number.parseFloat(run.stdout) < 64, run.stdout + run.stderr);
  });
});
