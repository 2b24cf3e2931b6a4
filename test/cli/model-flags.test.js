import assert from "node:assert/strict";
import { copyFileSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { loadTokenizer } from "../../dist/index.js";
import { refuses } from "../support/checkpoints.js";
import { flagsOf, jsonLines, speechtok, succeed } from "../support/cli.js";
import { golden, scratch } from "../support/files.js";
import { checkNamed, WHOLE } from "../support/golden.js";
import { readNpz } from "../support/npy.js";
import { wavBytes } from "../support/wav.js";

const TOKENS = checkNamed("w2vbert-semantic #2");

describe("w2v-BERT and the semantic codec, from the command line", () => {
  it("set a clip of under 560 samples aside, with the reason", async () => {
    const short = join(scratch(), "short.wav");
    writeFileSync(short, wavBytes(new Float32Array(559).fill(0.1)));
    const { status, stdout, stderr } = await speechtok([
      "tokenize",
      short,
      TOKENS.audio[0],
      ...flagsOf(TOKENS.options),
    ]);
    assert.equal(status, 3);
    assert.match(stderr, /short.wav: It has 559 samples at 16000 Hz, but one frame takes 560/);
    assert.deepEqual(jsonLines(stdout).at(-1).tokens, (await readNpz(TOKENS.tokens))[0].data);
  });

  it("record the statistics in the recipe", async () => {
    const out = join(scratch(), "tokens.npz");
    await succeed(["tokenize", TOKENS.audio[0], ...flagsOf({ ...TOKENS.options, out })]);
    const again = await succeed(["tokenize", TOKENS.audio[0], "--model", out.replace("npz", "recipe.json")]);
    assert.deepEqual(jsonLines(again.stdout)[0].tokens, (await readNpz(TOKENS.tokens))[0].data);
    const { stats, ...withoutStats } = TOKENS.options;
    process.env.SPEECHTOK_CACHE = scratch();
    await refuses(
      loadTokenizer({ ...withoutStats, model: out.replace("npz", "recipe.json") }),
      "MODEL_MISMATCH",
      "`stats`",
    );
  });

  it("warn when the statistics are left out", async () => {
    const { stderr } = await succeed([
      "tokenize",
      TOKENS.audio[0],
      ...flagsOf({ ...TOKENS.options, stats: undefined }),
    ]);
    assert.match(stderr, /Warning: .* there is no --stats/);
  });
});

describe("OpenAI's model names", () => {
  for (const flag of ["--whisper-root", "--whisper_root"]) {
    it(`refuse a file of another hash under ${flag}, and leave it there`, async () => {
      const cwd = scratch();
      mkdirSync(join(cwd, "base"));
      copyFileSync(golden("whisper/tiny-test.pt"), join(cwd, "base/base.pt"));
      const args = ["features", WHOLE.audio[0], "--encoder", "base", "--layer", 1, flag, "base", "--out", "x.npz"];
      const { status, stderr } = await speechtok(args, { cwd });
      assert.equal(status, 1);
      assert.match(stderr, /base.pt is not OpenAI's base: its SHA-256/);
      assert.deepEqual(readFileSync(join(cwd, "base/base.pt")), readFileSync(golden("whisper/tiny-test.pt")));
    });
  }
});

describe("--chunk-overlap", () => {
  it("is part of the recipe", async () => {
    const folder = scratch();
    const options = { ...WHOLE.options, maxChunk: 16_000, chunkOverlap: 10 };
    await succeed(["tokenize", ...WHOLE.audio, ...flagsOf({ ...options, out: join(folder, "x.npz") })]);
    const expected = await readNpz(WHOLE.tokens);
    assert.deepEqual(await readNpz(join(folder, "x.npz")), expected);
    const again = ["tokenize", WHOLE.audio[0], "--model", join(folder, "x.recipe.json")];
    assert.deepEqual(jsonLines((await succeed(again)).stdout)[0].tokens, expected[0].data);
    const { status, stderr } = await speechtok([...again, "--chunk-overlap", "1.5"]);
    assert.deepEqual([status, /is for --chunk-overlap 10; 1.5/.test(stderr)], [2, true]);
  });
});

describe("a codec with a choice of codebooks", () => {
  it("takes transformers' first bandwidth unless told otherwise, and says so", async () => {
    const { options, audio, tokens } = checkNamed("encodec-hf #1");
    const { stdout, stderr } = await succeed(["tokenize", audio[0], "--codec", options.codec]);
    assert.deepEqual(jsonLines(stdout)[0].tokens.flat(), (await readNpz(tokens))[0].data);
    assert.match(stderr, /Using 2 of the 10 codebooks/);
  });
});
