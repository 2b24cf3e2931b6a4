import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { copyFileSync, existsSync, readdirSync, readFileSync, rmSync, truncateSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout } from "node:timers/promises";
import { loadTokenizer, openCorpus, openStore } from "../../../dist/index.js";
import { unfinishedShards } from "../../../dist/store/index.js";
import { BIN, flagsOf, jsonLines, speechtok, startNode, succeed } from "../../support/cli.js";
import { collect } from "../../support/collect.js";
import { scratch } from "../../support/files.js";
import { assertClose, CHECKS, WHOLE } from "../../support/golden.js";
import { killAfter } from "../../support/kills.js";
import { readNpz } from "../../support/npy.js";
import {
  EAGER,
  exported,
  failuresIn,
  filesIn,
  goldenRows,
  linkedCorpus,
  ONE_THREAD_MODEL,
  partsIn,
  tokensInParts,
} from "../../support/store.js";

const newStore = () => join(scratch(), "store");
const tokenize = (corpus, out, ...flags) => ["tokenize", corpus, ...ONE_THREAD_MODEL, "--out", out, ...flags];
const statusOf = async (store) => JSON.parse((await succeed(["status", store, "--json"])).stdout);
const rowsOf = async (store, options) => jsonLines((await exported(store, ["jsonl"], options))["x.jsonl"].toString());

describe("a job into a store", () => {
  it("does only what is left: what was set aside, added or changed", async () => {
    const [corpus, store, golden] = [linkedCorpus(4), newStore(), await goldenRows(4)];
    const replace = (name, clip) => {
      rmSync(join(corpus, name), { force: true });
      if (clip === undefined) writeFileSync(join(corpus, name), "no audio");
      else copyFileSync(WHOLE.audio[clip], join(corpus, name));
    };
    replace("00001.flac");
    assert.equal((await speechtok(tokenize(corpus, store))).status, 3);
    assert.deepEqual(
      failuresIn(store).map(({ id, code }) => [id, code]),
      [["00001", "AUDIO_UNREADABLE"]],
    );
    const { finished, done, failed, missing } = await statusOf(store);
    assert.deepEqual([finished, done, failed, missing], [true, 3, 1, 0]);
    const lines = golden.map(({ tokens }, index) => `${index === 1 ? "" : tokens.join(" ")}\n`);
    assert.equal((await exported(store, ["km"]))["x.km"].toString(), lines.join(""));

    replace("00001.flac", 1);
    replace("00002.flac", 0);
    replace("0.flac", 3);
    assert.match((await succeed(tokenize(corpus, store))).stderr, /Done: 3 utterances.* 2 already done/);
    const expected = [{ ...golden[3], id: "0" }, ...golden.with(2, { ...golden[0], id: "00002" })];
    assert.deepEqual(jsonLines((await succeed(["export", store])).stdout), expected);
    assert.deepEqual(await tokensInParts(store), expected);
    assert.deepEqual(readdirSync(store).sort(), ["_recipe.json", "_runs", partsIn(store)[0]]);
  });

  it("refuses another recipe by its difference, and goes on with its own", async () => {
    const [corpus, store] = [linkedCorpus(2), newStore()];
    await succeed(tokenize(corpus, store, "--limit", 1));
    const { status, stderr } = await speechtok(tokenize(corpus, store, "--layer", 1, "--max-chunk", 32000));
    assert.equal(status, 1);
    assert.match(stderr, /another recipe: layer is 3 there and 1 here; maxChunk is 1600000 there and 32000 here/);
    assert.match((await succeed(["tokenize", corpus, "--model", store, "--out", store])).stderr, /1 already done/);
    assert.deepEqual(await rowsOf(store), await goldenRows(2));
  });

  it("leaves a folder alone that is no store", async () => {
    const corpus = linkedCorpus(1);
    const [run, report] = await Promise.all([speechtok(tokenize(corpus, corpus)), speechtok(["status", corpus])]);
    assert.deepEqual([run.status, report.status, readdirSync(corpus)], [2, 1, ["00000.flac"]]);
    assert.match(run.stderr, /is not a store, and holds 00000\.flac/);
  });

  it("may lie inside its input, outlives a mistyped path, and redoes a part that is cut short", async () => {
    const corpus = linkedCorpus(2);
    const store = join(corpus, "tokens");
    await succeed(tokenize(corpus, store));
    assert.equal((await speechtok(tokenize("mistyped", store))).status, 1);
    assert.deepEqual([await rowsOf(store), failuresIn(store)], [await goldenRows(2), []]);
    truncateSync(join(store, partsIn(store)[0]), 100);
    assert.deepEqual(await unfinishedShards(store, 1), [0]);
    assert.match((await succeed(tokenize(corpus, store))).stderr, /is damaged, so its rows are done anew/);
    assert.deepEqual(await tokensInParts(store), await goldenRows(2));
  });

  it("is exported only with --partial while a shard is missing", async () => {
    const store = newStore();
    assert.deepEqual(await unfinishedShards(store, 2), [0, 1]);
    await succeed(tokenize(linkedCorpus(6), store, "--shard", "1/2"));
    assert.deepEqual([await unfinishedShards(store, 2), await unfinishedShards(store, 3)], [[0], [0, 1, 2]]);
    assert.match((await succeed(["status", store])).stdout, /0\/2 +not started +0 +0 +3\n1\/2 +finished +3 +0 +0\n/);
    const out = join(scratch(), "x.km");
    const { status, stderr } = await speechtok(["export", store, "--out", out]);
    assert.deepEqual([status, existsSync(out)], [1, false]);
    assert.match(stderr, /unfinished.* 0 \(not started\).*--partial/);
    await assert.rejects(collect(openStore(store)), { code: "STORE_UNFINISHED" });
    assert.deepEqual(await rowsOf(store, { partial: true }), (await goldenRows(6)).slice(3));
  });

  it("is unfinished when a file is added between its shards, which would leave a gap", async () => {
    const [corpus, store] = [linkedCorpus(4), newStore()];
    await succeed(tokenize(corpus, store, "--shard", "1/2"));
    copyFileSync(WHOLE.audio[0], join(corpus, "0.flac"));
    await succeed(tokenize(corpus, store, "--shard", "0/2"));
    const { finished, missing, shards } = await statusOf(store);
    assert.deepEqual([finished, missing, shards[1].state], [false, 1, "outdated"]);
  });

  it("reads back as tokenizeAll yields", async () => {
    const [corpus, store] = [linkedCorpus(3), newStore()];
    writeFileSync(join(corpus, "00001a.wav"), "no audio");
    await speechtok(tokenize(corpus, store));
    const tokenizer = await loadTokenizer(WHOLE.options);
    const plain = ({ error, ...rest }) => ({ ...rest, error: error && [error.name, error.code, error.message] });
    const direct = await collect(tokenizer.tokenizeAll(openCorpus(corpus)));
    await tokenizer.close();
    assert.deepEqual((await collect(openStore(store))).map(plain), direct.map(plain));
  });

  it("holds features too", async () => {
    const [store, out] = [newStore(), join(scratch(), "x.npz")];
    await succeed(["features", ...WHOLE.audio, ...ONE_THREAD_MODEL, "--out", store]);
    await succeed(["export", store, "--out", out]);
    const arrays = await readNpz(out);
    for (const [index, { shape, data }] of (await readNpz(WHOLE.features)).entries()) {
      assert.deepEqual(arrays[index].shape, shape);
      assertClose(arrays[index].data, data);
    }
  });

  it("is decoded as its export is", async () => {
    const { audio, options } = CHECKS.find((check) => check.options.codec);
    const [store, out, fromStore, fromFile] = [newStore(), join(scratch(), "x.npz"), scratch(), scratch()];
    await succeed(["tokenize", ...audio, ...flagsOf(options), "--out", store]);
    await succeed(["export", store, "--out", out]);
    await Promise.all([succeed(["decode", store, "--out", fromStore]), succeed(["decode", out, "--out", fromFile])]);
    assert.equal(readdirSync(fromStore).length, audio.length);
    assert.deepEqual(filesIn(fromStore), filesIn(fromFile));
  });

  for (const [signal, status] of [
    ["SIGINT", 130],
    ["SIGTERM", 143],
  ]) {
    it(`saves what is finished on ${signal}, even if that comes twice`, async () => {
      const store = newStore();
      const { child, ended } = startNode([BIN, ...tokenize(linkedCorpus(1000), store)]);
      const isWriting = () => existsSync(store) && readdirSync(store).some((name) => name.startsWith(".part-"));
      while (child.exitCode === null && !isWriting()) await setTimeout(10);
      assert.deepEqual(partsIn(store), []);
      child.kill(signal);
      await setTimeout(1);
      child.kill(signal);
      assert.equal((await ended).status, status);
      const rows = await tokensInParts(store);
      assert.ok(rows.length > 0);
      assert.deepEqual(rows, await goldenRows(rows.length));
      const { finished, done, shards } = await statusOf(store);
      assert.deepEqual([finished, done, shards[0].state], [false, rows.length, "stopped"]);
    });
  }

  it("stays whole when the space runs out", async () => {
    const [corpus, store] = [linkedCorpus(40), newStore()];
    await succeed(tokenize(corpus, store, "--limit", 2));
    const limited = ["-c", 'ulimit -f 8; exec "$@"', "sh", process.execPath, BIN, ...tokenize(corpus, store)];
    const { status, stderr } = spawnSync("sh", limited.map(String), { encoding: "utf8" });
    assert.equal(status, 1);
    assert.match(stderr, /Can't write .*EFBIG/);
    assert.deepEqual(await unfinishedShards(store, 1), [0]);
    assert.deepEqual(await rowsOf(store, { partial: true }), await goldenRows(2));
    await succeed(tokenize(corpus, store));
    assert.deepEqual(await tokensInParts(store), await goldenRows(40));
  });
});

describe("a job into a file", () => {
  const killed = async (args, count, pattern) =>
    assert.equal((await startNode([killAfter(count, pattern), BIN, ...args], EAGER).ended).signal, "SIGKILL");

  for (const [command, name] of [
    ["tokenize", "{split}.km"],
    ["features", "x.npy"],
  ]) {
    it(`resumes ${command} after kills in the work and in the last renames, and leaves nothing behind`, async () => {
      const [corpus, folder] = [linkedCorpus(16), scratch()];
      const args = [command, corpus, ...ONE_THREAD_MODEL, "--out", join(folder, name)];
      await killed(args, 1, /\.parquet$/);
      assert.match(readdirSync(folder).join(), /^\.[^,]*\.spool$/);
      await killed(args, 1, /\.ids$/);
      assert.match((await succeed(args)).stderr, /Done: 0 utterances.* 16 already done/);
      const clean = scratch();
      await succeed(args.with(-1, join(clean, name)));
      const [resumed, expected] = [filesIn(folder), filesIn(clean)];
      // Features may differ in rounding with their batch.
      const floats = ({ "x.npy": bytes = Buffer.alloc(128) }) => new Float32Array(new Uint8Array(bytes).buffer, 128);
      assertClose(floats(resumed), floats(expected));
      assert.deepEqual({ ...resumed, "x.npy": null }, { ...expected, "x.npy": null });
    });
  }

  it("starts afresh with another recipe", async () => {
    const [corpus, folder] = [linkedCorpus(8), scratch()];
    const args = tokenize(corpus, join(folder, "x.jsonl"));
    await killed([...args, "--layer", 1], 1, /\.parquet$/);
    assert.doesNotMatch((await succeed(args)).stderr, /already done/);
    assert.deepEqual(readdirSync(folder), ["x.jsonl"]);
    assert.deepEqual(jsonLines(readFileSync(join(folder, "x.jsonl"), "utf8")), await goldenRows(8));
  });
});
