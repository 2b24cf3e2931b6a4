import assert from "node:assert/strict";
import { copyFileSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { flagsOf, jsonLines, speechtok, succeed } from "../support/cli.js";
import { fixtures, golden, scratch } from "../support/files.js";
import { CHUNKED, checkNamed, expectedTokens, WHOLE } from "../support/golden.js";

const tokensOf = ({ stdout }) => jsonLines(stdout).map(({ tokens }) => tokens);

describe("a result's recipe", () => {
  async function recipeFrom(options) {
    const folder = scratch();
    await succeed(["tokenize", WHOLE.audio[0], ...flagsOf(options), "--out", join(folder, "x.npz")]);
    const path = join(folder, "x.recipe.json");
    return { path, text: readFileSync(path, "utf8") };
  }

  it("follows the weights and what decides tokens, not paths or threads", async () => {
    const encoder = join(scratch(), "renamed.bin");
    copyFileSync(WHOLE.options.encoder, encoder);
    const changes = [{}, { encoder, threads: 1 }, { layer: 2 }, { maxChunk: 0 }, { precision: "bf16" }];
    const otherQuantizer = {
      quantizer: checkNamed("hubert-base-kmeans #1").options.quantizer,
      quantizerConfig: undefined,
    };
    const [first, moved, ...others] = await Promise.all(
      [...changes, otherQuantizer].map((change) => recipeFrom({ ...WHOLE.options, ...change })),
    );
    assert.equal(moved.text, first.text);
    assert.equal(new Set([first, ...others].map(({ text }) => JSON.parse(text).fingerprint)).size, 5);
  });

  it("repeats the job as --model", async () => {
    const { path } = await recipeFrom(CHUNKED.options);
    assert.deepEqual(
      tokensOf(await succeed(["tokenize", ...WHOLE.audio, "--model", path])),
      await expectedTokens(CHUNKED),
    );
  });

  describe("of version 1, on another machine", () => {
    const stored = fixtures("recipes/v1.recipe.json");
    const run = (options, model = stored) =>
      speechtok(["tokenize", ...WHOLE.audio, ...flagsOf({ model, ...options })], {
        env: { SPEECHTOK_CACHE: scratch() },
      });

    it("asks for its files, and takes the right ones", async () => {
      assert.match((await run({})).stderr, /--encoder and --quantizer/);
      assert.deepEqual(tokensOf(await run({ ...WHOLE.options, layer: undefined })), await expectedTokens(CHUNKED));
    });

    it("refuses other settings", async () => {
      const { status, stderr } = await run({ ...WHOLE.options, maxChunk: 0 });
      assert.equal(status, 2);
      assert.match(stderr, /is for --max-chunk 32000/);
    });

    it("refuses other weights", async () => {
      const { status, stderr } = await run({ ...WHOLE.options, encoder: golden("hubert-large/encoder.pt") });
      assert.equal(status, 1);
      assert.match(stderr, /is not the encoder of .* weights differ/);
    });

    it("refuses an edit, but not a byte order mark and CRLF", async () => {
      const copy = join(scratch(), "copy.json");
      const text = readFileSync(stored, "utf8");
      writeFileSync(copy, `\ufeff${text.replaceAll("\n", "\r\n")}`);
      assert.equal((await run(WHOLE.options, copy)).status, 0);
      writeFileSync(copy, text.replace("32000", "48000"));
      assert.match((await run(WHOLE.options, copy)).stderr, /was edited/);
    });
  });
});
