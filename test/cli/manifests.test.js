import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { basename } from "node:path";
import { loadTokenizer, openCorpus } from "../../dist/index.js";
import { SPEECH_SAMPLES } from "../support/audio.js";
import { speechtok } from "../support/cli.js";
import { collect } from "../support/collect.js";
import { tree } from "../support/corpus.js";
import { golden, linesOf, saved } from "../support/files.js";
import { expectedTokens, MODEL, WHOLE } from "../support/golden.js";

describe("a manifest as input", () => {
  it("gives the tokens of its files and archive members, and keeps the place of a bad row", async () => {
    const [first, second] = WHOLE.audio.map((path) => readFileSync(path));
    const rows = ["audio", "é a.flac\t1", "b.flac\tmany", `a.zip:${first.length}:${second.length}`, "a.zip:9999999:1"];
    const cwd = tree(
      ["audio/é a.flac", first],
      ["audio/a.zip", Buffer.concat([first, second, first])],
      ["dev.tsv", `\uFEFF${rows.join("\r\n")}`],
    );
    const run = await speechtok(["tokenize", "dev.tsv", ...MODEL, "--out", "{split}.km"], { cwd });
    assert.equal(run.status, 3, run.stderr);
    assert.match(run.stderr, /dev\.tsv, line 3: /);
    assert.match(run.stderr, /audio\/a\.zip:9999999:1: The range ends outside/);
    const [one, two] = (await expectedTokens()).map((tokens) => tokens.join(" "));
    assert.deepEqual(linesOf(cwd, "dev.km"), [one, "", two, ""]);
  });

  it("gives results with the labels of any other input", async () => {
    const path = saved("test.tsv", `${golden("audio")}\n${basename(WHOLE.audio[1])}\t${SPEECH_SAMPLES}\n`);
    const tokenizer = await loadTokenizer(WHOLE.options);
    const [result] = await collect(tokenizer.tokenizeAll(openCorpus(path))).finally(tokenizer.close);
    assert.deepEqual(Object.keys(result).sort(), [
      "duration",
      "frameRate",
      "id",
      "ordinal",
      "shape",
      "split",
      "tokens",
    ]);
  });
});
