// The store without a model: each row's tokens spell out which version of which utterance it is.

import assert from "node:assert/strict";
import { createHash, randomBytes } from "node:crypto";
import { cpSync, readFileSync, utimesSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import fc from "fast-check";
import { openStore, SpeechError } from "../../../dist/index.js";
import { readStore, StoreSink, surveyStore, unfinishedShards } from "../../../dist/store/index.js";
import { readRows } from "../../../dist/store/read.js";
import { Stamper } from "../../../dist/store/stamp.js";
import { speechtok, succeed } from "../../support/cli.js";
import { fixtures, scratch } from "../../support/files.js";
import { failuresIn, goldenRows, partsIn, rowsInParts } from "../../support/store.js";

const FIXTURE = fixtures("store-v1");
const ONE_CODEBOOK = { kind: "tokens", codebooks: 1, codebookSize: 1024 };

const tokensOf = ({ id, version }) => [Number(id), version];

/** Runs `entries` into a store as a job does. With `stopAfter`, it is interrupted. */
async function run(
  store,
  entries,
  { stopAfter, dataOf = (entry) => Int32Array.from(tokensOf(entry)), ...options } = {},
) {
  const { path, ...description } = await readStore(FIXTURE);
  const sink = await StoreSink.open(store, { ...description, layout: ONE_CODEBOOK, warn: assert.fail, ...options });
  let worked = 0;
  for (const [ordinal, entry] of entries.entries()) {
    if (ordinal === stopAfter) return void (await sink.suspend());
    const { id, version = 0, fate } = entry;
    const source = { place: `${id} v${version} ${fate === "bad"}`, load() {} };
    const utterance = { id, split: "train", ordinal, source, dropped: fate === "dropped" || undefined };
    const ticket = await sink.admit(utterance);
    if (ticket === "done") continue;
    worked++;
    const error = fate === "bad" ? new SpeechError("AUDIO_DAMAGED", "bad") : undefined;
    await ticket.write({ ...utterance, error, duration: 1, data: fate ? undefined : dataOf(entry) });
  }
  await sink.commit();
  return worked;
}

function runShards(store, entries, count, options = () => ({})) {
  const edge = (index) => Math.round((entries.length * index) / count);
  const shard = (_, index) =>
    run(store, entries.slice(edge(index), edge(index + 1)), { shard: { index, count }, ...options(index) });
  return Promise.all(Array.from({ length: count }, shard));
}

async function rowsOf(store) {
  const rows = [];
  for await (const row of readRows(await surveyStore(await readStore(store)))) rows.push(row);
  return rows;
}

async function resultsIn(store) {
  const results = [];
  for await (const { error, ...result } of openStore(store)) results.push({ ...result, error: error?.code });
  return results;
}

/** Flips a seeded bit in each byte of a part in turn. Each outcome is the store's rows, or the error of reading them. */
async function outcomesOfFlips(store, part) {
  const path = join(store, part);
  const original = readFileSync(path);
  const outcomes = [];
  for (const [at, bit] of fc.sample(fc.noBias(fc.nat(7)), { seed: 6, numRuns: original.length }).entries()) {
    writeFileSync(path, original.with(at, original[at] ^ (1 << bit)));
    outcomes.push(await resultsIn(store).catch((error) => error));
  }
  return outcomes;
}

const numbered = (...ids) => ids.map((id) => ({ id: String(id), version: 0 }));

describe("a store", () => {
  it("gives its latest listing and holds each id once, after any history of runs", async () => {
    const entry = fc.record({
      id: fc.nat(11).map(String),
      version: fc.nat(1),
      fate: fc.constantFrom(undefined, undefined, undefined, "bad", "dropped"),
    });
    const round = fc.record({
      entries: fc.uniqueArray(entry, { selector: ({ id }) => id, maxLength: 12, size: "max" }),
      count: fc.integer({ min: 1, max: 3 }),
      stopAfter: fc.option(fc.nat(4), { nil: undefined, freq: 2 }),
    });
    const property = fc.asyncProperty(
      fc.array(round, { maxLength: 3 }),
      round,
      fc.boolean(),
      async (history, last, twice) => {
        const store = join(scratch(), "store");
        for (const { entries, count, stopAfter } of history)
          await runShards(store, entries, count, () => ({ stopAfter }));
        await Promise.all(Array.from({ length: twice ? 2 : 1 }, () => runShards(store, last.entries, last.count)));

        assert.deepEqual(await unfinishedShards(store, last.count), []);
        assert.deepEqual(
          (await rowsOf(store)).map(({ id, data, error }) => [id, data && [...data], error?.code]),
          last.entries.map((each) => [
            each.id,
            each.fate ? undefined : tokensOf(each),
            each.fate === "bad" ? "AUDIO_DAMAGED" : undefined,
          ]),
        );
        const bad = last.entries.filter(({ fate }) => fate === "bad").map(({ id }) => id);
        assert.deepEqual(
          failuresIn(store).map(({ id }) => id),
          bad,
        );
        const held = (await rowsInParts(store)).map(({ id }) => id);
        assert.deepEqual(
          held,
          [...new Set(held)].filter((id) => !bad.includes(id)),
        );
      },
    );
    await fc.assert(property, { seed: 6, numRuns: 15 });
  });

  it("keeps rows that a narrower run did not list", async () => {
    const store = scratch();
    await run(store, numbered(1, 2, 3));
    assert.equal(await run(store, numbered(2)), 0);
    assert.deepEqual(
      (await rowsOf(store)).map(({ id }) => id),
      ["2"],
    );
    assert.equal(await run(store, numbered(3, 2, 1, 0)), 1);
  });

  it("sets aside an id that an earlier shard has too", async () => {
    const store = scratch();
    const warnings = [];
    const entries = [...numbered(1, 2), { id: "1", version: 1 }, ...numbered(3)];
    await runShards(store, entries, 2, () => ({ warn: (message) => warnings.push(message) }));
    assert.match(warnings.join(), /earlier shard/);
    assert.deepEqual(
      failuresIn(store).map(({ id, code }) => [id, code]),
      [["1", "DUPLICATE_ID"]],
    );
    const rows = await rowsOf(store);
    assert.deepEqual(
      rows.map(({ data, error }) => error?.code ?? [...data]),
      [[1, 0], [2, 0], "DUPLICATE_ID", [3, 0]],
    );
    assert.deepEqual(
      (await rowsInParts(store)).map(({ id }) => id),
      ["1", "2", "3"],
    );
  });

  it("is unfinished while its shards are of different listings", async () => {
    const store = scratch();
    await runShards(store, numbered(1, 2, 3, 4), 2, () => ({ division: () => ({ digest: "before" }) }));
    await run(store, numbered(0, 1), { shard: { index: 0, count: 2 }, division: () => ({ digest: "after" }) });
    assert.deepEqual(await unfinishedShards(store, 2), [1]);
  });

  for (const layout of [ONE_CODEBOOK, { ...ONE_CODEBOOK, codebooks: 3 }, { kind: "features", width: 3 }]) {
    it(`gives back rows of any length, laid out as ${JSON.stringify(layout)}`, async () => {
      const Values = layout.kind === "tokens" ? Int32Array : Float32Array;
      const dataOf = ({ id }) => new Values(3 * Number(id)).map((_, index) => index % 1021);
      const [store, entries] = [scratch(), numbered(2, 0, 400_000, 1)];
      await run(store, entries.slice(0, 2), { layout, dataOf });
      await run(store, entries, { layout, dataOf });
      assert.deepEqual(
        (await rowsOf(store)).map(({ data }) => data),
        entries.map(dataOf),
      );
      const general = (await rowsInParts(store)).map((row) => Values.from(row[layout.kind].flat()));
      assert.deepEqual(general, numbered(0, 1, 2, 400_000).map(dataOf));
    });
  }

  it("refuses a part with one bit flipped in any of its bytes", async () => {
    const store = scratch();
    await run(store, numbered(1, 2, 3));
    const outcomes = await outcomesOfFlips(store, partsIn(store)[0]);
    assert.deepEqual([...new Set(outcomes.map((outcome) => outcome.code))], ["STORE_INVALID"]);
  });

  it("does the rows of a damaged part anew, wherever the damage lies", async () => {
    const [store, entries] = [scratch(), numbered(1, 2, 3)];
    // The tokens fill many blocks, so that most are not read for the rows' keys.
    const dataOf = () => new Int32Array(randomBytes(80_000).buffer);
    await run(store, entries, { dataOf });
    for (const share of [0, 0.5, 0.999]) {
      const path = join(store, partsIn(store)[0]);
      const bytes = readFileSync(path);
      bytes[Math.floor(share * bytes.length)] ^= 1;
      writeFileSync(path, bytes);
      const { status, stderr } = await speechtok(["status", store, "--verify"]);
      assert.equal(status, 1);
      assert.match(stderr, /part-.* is damaged/);
      assert.equal(await run(store, entries, { dataOf, warn: (message) => assert.match(message, /is damaged/) }), 3);
      await succeed(["status", store, "--verify"]);
    }
  });
});

describe("a store with checksums", () => {
  it("is read as it was written", async () => {
    const results = [];
    for await (const { id, tokens } of openStore(fixtures("store-v1-checksums")))
      results.push({ id, tokens: [...tokens] });
    assert.deepEqual(results, await goldenRows(2));
    await succeed(["status", fixtures("store-v1-checksums"), "--verify"]);
  });
});

describe("a store of version 1", () => {
  it("is read as it was written", async () => {
    const results = [];
    for await (const { id, tokens, error } of openStore(FIXTURE))
      results.push({ id, tokens: error?.code ?? [...tokens] });
    assert.deepEqual(results, [...(await goldenRows(4)), { id: "missing", tokens: "AUDIO_NOT_FOUND" }]);
  });

  it("has the stamps that a run of today gives, so that it resumes", () => {
    const source = join(scratch(), "a.wav");
    writeFileSync(source, "abc");
    utimesSync(source, 5, 5);
    const sha256 = (text) => createHash("sha256").update(text).digest("hex");
    const expected = sha256("a").slice(0, 24) + sha256('["dev","hi","s",1,2,"a.wav/3/5000",null,null]').slice(0, 16);
    const utterance = { id: "a", split: "dev", text: "hi", speaker: "s", start: 1, end: 2, source };
    assert.equal(new Stamper().stamp(utterance).stamp, expected);
  });

  it("gives the same rows or is refused, with one bit flipped in any byte of a part", async () => {
    const store = scratch();
    cpSync(FIXTURE, store, { recursive: true });
    const expected = await resultsIn(store);
    for (const [at, outcome] of (await outcomesOfFlips(store, partsIn(store)[1])).entries()) {
      if (Array.isArray(outcome)) assert.deepEqual(outcome, expected, `byte ${at}`);
      else assert.equal(outcome.code, "STORE_INVALID", `byte ${at}: ${outcome.stack}`);
    }
  });

  it("is told from a later one", async () => {
    const store = scratch();
    cpSync(FIXTURE, store, { recursive: true });
    const description = JSON.parse(readFileSync(join(store, "_recipe.json"), "utf8"));
    writeFileSync(join(store, "_recipe.json"), JSON.stringify({ ...description, store: { version: 2 } }));
    await assert.rejects(readStore(store), { code: "STORE_INVALID", message: /newer speechtok/ });
  });
});
