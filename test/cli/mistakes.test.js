// Slips that would give plausible tokens, or leave files that look like part of a result.

import assert from "node:assert/strict";
import { copyFileSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { flagsOf, jsonLines, speechtok, succeed } from "../support/cli.js";
import { scratch } from "../support/files.js";
import { CHUNKED, checkNamed, expectedTokens, MODEL, WHOLE } from "../support/golden.js";

describe("the recipe in a Parquet file's footer", () => {
  it("serves as --model", async () => {
    const out = join(scratch(), "x.parquet");
    await succeed(["tokenize", CHUNKED.audio[0], ...flagsOf(CHUNKED.options), "--out", out]);
    const { stdout } = await succeed(["tokenize", ...CHUNKED.audio, "--model", out]);
    assert.deepEqual(
      jsonLines(stdout).map(({ tokens }) => tokens),
      await expectedTokens(CHUNKED),
    );
  });

  it("tells decode its codec, and refuses another", async () => {
    const { options, audio } = checkNamed("encodec-audiocraft #1");
    const folder = scratch();
    for (const kind of ["parquet", "npz"]) {
      await succeed(["tokenize", audio[0], ...flagsOf(options), "--out", join(folder, `${kind}.${kind}`)]);
      await succeed(["decode", join(folder, `${kind}.${kind}`), "--out", join(folder, `${kind}.wav`)]);
    }
    assert.deepEqual(readFileSync(join(folder, "parquet.wav")), readFileSync(join(folder, "npz.wav")));
    const other = checkNamed("encodec-hf #1").options.codec;
    const run = await speechtok(["decode", join(folder, "parquet.parquet"), "--codec", other, "--out", scratch()]);
    assert.equal(run.status, 1, run.stderr);
  });
});

describe("a slip in the model's flags", () => {
  it("is told where a k-means file is named for another layer", async () => {
    const { options, audio } = checkNamed("hubert-base-kmeans #1");
    for (const [name, warns] of [
      ["hubert_base_ls960_L9_km500.bin", true],
      ["mhubert_base_vp_en_es_fr_it3_L11_km1000.bin", true],
      [`own_L${options.layer}_km50.bin`, false],
    ]) {
      const quantizer = join(scratch(), name);
      copyFileSync(options.quantizer, quantizer);
      const { stderr } = await succeed(["tokenize", audio[0], ...flagsOf({ ...options, quantizer })]);
      assert.equal(/Warning.*trained on layer (9|11)/.test(stderr), warns, stderr);
    }
  });

  it("is told where one is given twice", async () => {
    const { stderr } = await succeed(["tokenize", WHOLE.audio[0], "--layer=1", ...MODEL, "--quiet"]);
    assert.match(stderr, /^Warning: --layer is given twice, as 1 and then 3\. The last is used\.\n$/);
  });
});

describe("a plain result in place of one with run lengths", () => {
  for (const extension of ["km", "npz", "npy", "bin"]) {
    it(`leaves no x.runs.${extension}`, async () => {
      const [store, folder] = [join(scratch(), "store"), scratch()];
      const runs = () => readdirSync(folder).filter((name) => name.includes(".runs."));
      await succeed(["tokenize", WHOLE.audio[0], ...MODEL, "--out", store]);
      await succeed(["export", store, "--dedup", "--out", join(folder, `x.${extension}`)]);
      assert.ok(runs().length > 0);
      await succeed(["export", store, "--out", join(folder, `x.${extension}`)]);
      assert.deepEqual(runs(), []);
    });
  }
});
