import assert from "node:assert/strict";
import { readdirSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import fc from "fast-check";
import { readAudio } from "../../../dist/index.js";
import { readStore, surveyStore } from "../../../dist/store/index.js";
import { BIN, jsonLines, startNode, succeed } from "../../support/cli.js";
import { scratch } from "../../support/files.js";
import { WHOLE } from "../../support/golden.js";
import { killAfter, killBefore } from "../../support/kills.js";
import { EAGER, exported, idOf, ONE_THREAD_MODEL, partsIn, tokensInParts } from "../../support/store.js";
import { wavBytes } from "../../support/wav.js";

const FORMATS = ["npz", "npy", "jsonl", "km", "parquet", "bin"];
const SNIPPETS = 37;
const KILLS = Number(process.env.SPEECHTOK_TEST_KILLS || 10);

describe("a store's export, whatever its history", () => {
  const snippets = scratch();
  let corpus;
  let store;
  let size;
  const job = (out, ...flags) => ["tokenize", corpus, ...ONE_THREAD_MODEL, "--out", out, ...flags];
  const survey = async () => surveyStore(await readStore(store));

  function growTo(wanted) {
    for (; size < wanted; size++) symlinkSync(join(snippets, `${size % SNIPPETS}`), join(corpus, `${idOf(size)}.wav`));
  }

  async function assertAsClean() {
    const other = scratch();
    await succeed(job(other));
    const clean = await exported(other, FORMATS);
    assert.deepEqual(await exported(store, FORMATS), clean);
    const rows = jsonLines(clean["x.jsonl"].toString());
    assert.equal(rows.length, size);
    assert.deepEqual(await tokensInParts(store), rows);
  }

  function assertTidy(shards) {
    assert.deepEqual(readdirSync(store).sort(), ["_recipe.json", "_runs", ...partsIn(store).slice(0, shards)]);
    // A file there whose run has no state yet, or no longer, is removed only when it is two minutes old.
    assert.equal(readdirSync(join(store, "_runs")).filter((name) => name.endsWith(".state")).length, shards);
  }

  // A few frames each, so that the time goes to the store and not to the model.
  before(async () => {
    const { samples } = await readAudio(WHOLE.audio[3]);
    for (let index = 0; index < SNIPPETS; index++) {
      const start = 8000 + 1500 * index;
      writeFileSync(join(snippets, `${index}`), wavBytes(samples.subarray(start, start + 800 + 20 * index)));
    }
  });

  beforeEach(() => {
    [corpus, store, size] = [scratch(), join(scratch(), "store"), 0];
  });

  it(`is the same after ${KILLS} kills or more, at random and between the steps of saving and merging`, async function () {
    this.timeout(Math.max(600_000, 12_000 * KILLS));
    const draws = fc.sample(fc.noBias(fc.integer({ min: 1, max: 40 })), { seed: 6, numRuns: 2 * KILLS + 20 });
    const anyMoment = (draw = draws.pop()) =>
      [
        killAfter(1, /\.parquet$/, draw),
        killAfter(1 + (draw % 5), /\.(parquet|state)$/),
        killAfter(1, /\.state$/, 3 * draw),
      ][draw % 3];
    const afterMerge = killAfter(1, /-[1-9]\d*-\w+\.parquet$/);
    const beforePart = killBefore(/\.parquet$/);
    const seen = { kills: 0, progress: 0, halfMerged: 0, halfWritten: 0 };
    const seenAll = () => seen.kills >= KILLS && seen.progress >= 5 && seen.halfMerged > 0 && seen.halfWritten > 0;
    let done = 0;
    for (let round = 1; !seenAll() && draws.length > 0; round++) {
      // However fast the machine, there is work left to interrupt.
      growTo(done + 600);
      // Two at a time, since most of a run's time is its start.
      const moments =
        round % 10 === 3 ? [beforePart, beforePart] : [anyMoment(), round % 5 === 0 ? afterMerge : anyMoment()];
      const runs = await Promise.all(moments.map((moment) => startNode([moment, BIN, ...job(store)], EAGER).ended));
      for (const { status, signal, stderr } of runs) assert.ok(signal === "SIGKILL" || status === 0, stderr);
      const now = await survey();
      assert.ok(now.done >= done, `round ${round} went from ${done} to ${now.done}`);
      seen.kills += runs.filter(({ signal }) => signal).length;
      if (now.done > done) seen.progress++;
      if (moments[1] === afterMerge && runs[1].signal) seen.halfMerged++;
      if (readdirSync(store).some((name) => name.startsWith(".part-"))) seen.halfWritten++;
      done = now.done;
    }
    assert.ok(seenAll(), JSON.stringify(seen));
    assert.match((await succeed(job(store))).stderr, new RegExp(` ${done} already done`));
    await assertAsClean();
    assertTidy(1);
  });

  it("is the same from 3 shards at once, one of them run twice", async () => {
    growTo(600);
    await Promise.all([0, 1, 2, 1].map((shard) => succeed(job(store, "--shard", `${shard}/3`), EAGER)));
    await assertAsClean();
  });

  it("is the same when it is resumed with another shard count", async () => {
    growTo(600);
    await Promise.all([
      succeed(job(store, "--shard", "1/3")),
      startNode([killAfter(1, /\.parquet$/), BIN, ...job(store, "--shard", "2/3")], EAGER).ended,
    ]);
    const left = size - (await survey()).done;
    const runs = await Promise.all([0, 1].map((shard) => succeed(job(store, "--shard", `${shard}/2`))));
    const [first, second] = runs.map(({ stderr }) => Number(/Done: (\d+)/.exec(stderr)[1]));
    assert.equal(first + second, left);
    await assertAsClean();
    assertTidy(2);
  });
});
