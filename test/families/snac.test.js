import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { parquetReadObjects } from "hyparquet";
import { compressors } from "hyparquet-compressors";
import { loadTokenizer, openStore, readAudio } from "../../dist/index.js";
import { configOf, copyFolder, folderOf, readCodec, refuses, tensorsOf } from "../support/checkpoints.js";
import { flagsOf, jsonLines, succeed } from "../support/cli.js";
import { goldenCodec, scratch } from "../support/files.js";
import { assertClose, checkNamed } from "../support/golden.js";
import { readNpz } from "../support/npy.js";
import { succeedOnStandIn } from "../support/stand-in.js";

const NOISY = checkNamed("snac #1");
const { codec } = NOISY.options;
const STRIDES = [4, 2, 1];

/** The lists that SNAC itself returns, from a golden array at the finest rate. */
const atOwnRates = ({ data, shape: [, frames] }) =>
  STRIDES.map((stride, row) => data.slice(row * frames, (row + 1) * frames).filter((_, at) => at % stride === 0));

async function decoded(run, tokens, ...flags) {
  const out = join(scratch(), "listen.wav");
  await run(["decode", tokens, "--index", 4, "--out", out, ...flags]);
  return (await readAudio(out)).samples;
}

describe("SNAC", () => {
  it("gives the original's waveform when the noise counts for nothing, on the CPU and the stand-in", async () => {
    const tensors = await tensorsOf(join(codec, "pytorch_model.bin"));
    for (const [key, { values }] of tensors) if (/\.linear\..*(original0|weight_g)$/.test(key)) values.fill(0);
    const flags = ["--codec", folderOf(tensors, configOf(codec))];
    const [{ data }] = await readNpz(goldenCodec("snac/decoded-without-noise.npz"));
    assertClose(await decoded(succeed, NOISY.tokens, ...flags), data);
    assertClose(await decoded(succeedOnStandIn, NOISY.tokens, ...flags, "--device", "cuda"), data);
  });

  it("adds noise, and the same noise in every run, batch and device", async () => {
    const first = await decoded(succeed, NOISY.tokens, "--codec", codec);
    const [{ data: withoutNoise }] = await readNpz(goldenCodec("snac/decoded-without-noise.npz"));
    assert.throws(() => assertClose(first, withoutNoise, 1e-3));
    assertClose(await decoded(succeedOnStandIn, NOISY.tokens, "--codec", codec, "--device", "cuda"), first);
    const tokenizer = await loadTokenizer({ codec });
    const all = (await readNpz(NOISY.tokens)).map(({ data, shape }) => ({ tokens: Int32Array.from(data), shape }));
    assertClose((await Promise.all(all.map((codes) => tokenizer.decode(codes))))[4].samples, first);
    await tokenizer.close();
  });

  it("pads a clip alike for any number of codebooks, and tells their strides", async () => {
    const [{ data, shape }] = await readNpz(NOISY.tokens);
    for (const codebooks of [1, 2, 3]) {
      const tokenizer = await loadTokenizer({ codec, codebooks });
      const result = await tokenizer.tokenize(NOISY.audio[0]);
      assert.deepEqual([...result.tokens], data.slice(0, codebooks * shape[1]));
      const strides = STRIDES.slice(0, codebooks);
      assert.deepEqual([result.strides, tokenizer.strides, result.frameRate], [strides, strides, 24000 / 512]);
      await tokenizer.close();
    }
  });

  it("refuses a config that belongs to other weights", async () => {
    const withConfig = (fields) => readCodec(copyFolder(codec, { "config.json": fields }));
    await refuses(withConfig({ vq_strides: [2, 1] }), "MODEL_INVALID", "3 codebooks where vq_strides has 2");
    await refuses(withConfig({ vq_strides: [4, 3, 1] }), "MODEL_UNSUPPORTED", "[4, 3, 1]");
    await refuses(withConfig({ attn_window_size: 32 }), "MODEL_INVALID", "norm.weight");
  });
});

describe("codebooks of different rates", () => {
  const cwd = scratch();
  const run = (...args) => succeed(args, { cwd });
  let golden;
  before(async () => {
    golden = await readNpz(NOISY.tokens);
    await run("tokenize", ...NOISY.audio, ...flagsOf(NOISY.options), "--out", "store/");
    for (const extension of ["jsonl", "parquet", "npz"]) await run("export", "store/", "--out", `codes.${extension}`);
  });

  it("are each at their own rate in JSON Lines and Parquet", async () => {
    const printed = (await run("tokenize", ...NOISY.audio, ...flagsOf(NOISY.options))).stdout;
    const file = new Uint8Array(readFileSync(join(cwd, "codes.parquet"))).buffer;
    for (const rows of [
      jsonLines(printed),
      jsonLines(readFileSync(join(cwd, "codes.jsonl"), "utf8")),
      await parquetReadObjects({ file, compressors }),
    ]) {
      assert.deepEqual(
        rows.map(({ tokens }) => tokens),
        golden.map(atOwnRates),
      );
    }
  });

  it("are at the finest rate in .npz and the API, with the strides in the recipe", async () => {
    assert.deepEqual(await readNpz(join(cwd, "codes.npz")), golden);
    assert.deepEqual(JSON.parse(readFileSync(join(cwd, "codes.recipe.json"), "utf8")).strides, STRIDES);
    const rows = [];
    for await (const { tokens, strides } of openStore(join(cwd, "store"))) rows.push([[...tokens], strides]);
    assert.deepEqual(
      rows,
      golden.map(({ data }) => [data, STRIDES]),
    );
  });

  it("decode and compare alike from every format", async () => {
    const expected = await decoded(succeed, NOISY.tokens, "--codec", codec);
    for (const name of ["store", "codes.jsonl", "codes.parquet"]) {
      assertClose(await decoded(succeed, join(cwd, name), "--codec", codec), expected, 0);
      assert.match((await run("compare", name, "codes.npz")).stdout, /100(\.0+)?%/);
    }
  });

  it("are counted once each in the report", async () => {
    const { tokens } = JSON.parse((await run("report", "store/", "--json")).stdout);
    assert.equal(tokens, golden.flatMap(atOwnRates).flat().length);
  });
});
