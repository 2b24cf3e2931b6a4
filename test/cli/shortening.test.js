import assert from "node:assert/strict";
import { cpSync, readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { loadTokenizer, openStore } from "../../dist/index.js";
import { compareTokens } from "../../dist/tasks/judge/compare.js";
import { flagsOf, jsonLines, speechtok, succeed } from "../support/cli.js";
import { scratch } from "../support/files.js";
import { checkNamed, expectedTokens, WHOLE } from "../support/golden.js";
import { exported, ONE_THREAD_MODEL, rowsInParts } from "../support/store.js";

const { audio } = WHOLE;

function runsOf(frames) {
  const starts = [...frames.keys()].filter((at) => frames[at] !== frames[at - 1]);
  const runLengths = starts.map((start, run) => (starts[run + 1] ?? frames.length) - start);
  return { tokens: starts.map((start) => frames[start]), runLengths };
}

describe("--dedup and --bpe", () => {
  const folder = scratch();
  const [plain, bpe] = [join(folder, "plain"), join(folder, "tokenizer.json")];
  let frames;
  before(async () => {
    frames = await expectedTokens();
    await succeed(["tokenize", ...audio, ...ONE_THREAD_MODEL, "--out", plain]);
    await succeed(["train", "bpe", plain, "--dedup", "--vocab-size", 80, "--out", bpe]);
  });

  it("gives each run once, with its length, from tokenize, export and the API", async () => {
    const expected = frames.map(runsOf);
    assert.ok(expected[0].tokens.length < frames[0].length);
    for (const command of [
      ["tokenize", ...audio, ...ONE_THREAD_MODEL],
      ["export", plain],
    ]) {
      const rows = jsonLines((await succeed([...command, "--dedup"])).stdout);
      assert.deepEqual(
        rows.map(({ id, ...row }) => row),
        expected,
      );
    }
    const tokenizer = await loadTokenizer({ ...WHOLE.options, dedup: true });
    const { tokens, runLengths, shape, vectors } = await tokenizer.tokenize(audio[0], { vectors: true });
    await tokenizer.close();
    assert.deepEqual({ tokens: [...tokens], runLengths: [...runLengths] }, expected[0]);
    assert.deepEqual(
      [shape, vectors.shape],
      [
        [1, tokens.length],
        [frames[0].length, 48],
      ],
    );
  });

  it("keeps the lengths in every format, so that each compares equal to the frames", async () => {
    for (const extension of ["km", "npz", "npy", "bin", "jsonl", "parquet"]) {
      const out = join(scratch(), `x.${extension}`);
      await succeed(["export", plain, "--dedup", "--out", out]);
      const found = await compareTokens(out, WHOLE.tokens, { worst: 1 });
      assert.deepEqual([found.agreement, found.tokens], [1, frames.flat().length], extension);
    }
    const out = join(folder, "direct.km");
    await succeed(["tokenize", ...audio, ...ONE_THREAD_MODEL, "--dedup", "--out", out]);
    const lines = frames.map((row) => `${runsOf(row).runLengths.join(" ")}\n`);
    assert.equal(readFileSync(join(folder, "direct.runs.km"), "utf8"), lines.join(""));
  });

  it("lets compare undo a file's BPE, or say that it can't", async () => {
    const [km, jsonl] = [join(scratch(), "x.km"), join(scratch(), "x.jsonl")];
    for (const out of [km, jsonl]) await succeed(["export", plain, "--dedup", "--bpe", bpe, "--out", out]);
    await succeed(["compare", km, plain, "--at-least", 1]);
    await assert.rejects(compareTokens(jsonl, plain, { worst: 1 }), { message: /x\.jsonl holds the ids of a BPE/ });
    rmSync(km.replace(".km", ".runs.km"));
    await assert.rejects(compareTokens(km, plain, { worst: 1 }), { message: /x\.runs\.km does not exist/ });
  });

  it("makes a store that resumes and is undone without the user's file", async () => {
    const [store, copy] = [join(scratch(), "store"), join(scratch(), "copy.json")];
    cpSync(bpe, copy);
    await succeed(["tokenize", audio[0], ...ONE_THREAD_MODEL, "--dedup", "--bpe", copy, "--out", store]);
    rmSync(copy);
    await succeed(["tokenize", ...audio, "--model", store, "--out", store]);
    const rows = await rowsInParts(store);
    assert.deepEqual(
      rows.map(({ runLengths }) => runLengths),
      frames.map((row) => runsOf(row).runLengths),
    );
    assert.ok(rows.some(({ tokens }) => Math.max(...tokens) >= 48));
    for await (const { ordinal, runLengths } of openStore(store))
      assert.deepEqual([...runLengths], rows[ordinal].runLengths);

    const formats = ["npz", "jsonl", "parquet"];
    assert.deepEqual(await exported(store, formats, { restore: true }), await exported(plain, formats));
    assert.deepEqual(await exported(store, formats), await exported(plain, formats, { dedup: true, bpe }));
    const without = await speechtok(["tokenize", ...audio, ...ONE_THREAD_MODEL, "--out", store]);
    assert.match(without.stderr, /dedup is true there and absent here/);
  });

  it("refuses another quantizer's BPE, several codebooks and too small a vocabulary", async () => {
    const other = checkNamed("hubert-base-kmeans #1").options;
    await assert.rejects(loadTokenizer({ ...other, bpe }), { code: "MODEL_MISMATCH", message: /another quantizer/ });
    const codec = await speechtok([
      "tokenize",
      audio[0],
      ...flagsOf(checkNamed("encodec-audiocraft #1").options),
      "--dedup",
    ]);
    assert.match(codec.stderr, /take one codebook/);
    const small = await speechtok(["train", "bpe", plain, "--vocab-size", 48, "--out", join(folder, "small.json")]);
    assert.match(small.stderr, /from 49 to/);
  });
});
