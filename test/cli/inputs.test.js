import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { basename, join } from "node:path";
import { loadTokenizer, openCorpus, readAudio } from "../../dist/index.js";
import { BIN, jsonLines, speechtok, startNode, succeed } from "../support/cli.js";
import { collect } from "../support/collect.js";
import { jsonl, tree } from "../support/corpus.js";
import { expectedTokens, MODEL, WHOLE } from "../support/golden.js";
import { wavBytes } from "../support/wav.js";

describe("any input, through to tokens", () => {
  let expected;
  let root;
  let spans;

  // The golden clips, end to end in one recording.
  before(async () => {
    expected = await expectedTokens();
    const clips = await Promise.all(WHOLE.audio.map(async (path) => (await readAudio(path)).samples));
    let at = 0;
    spans = clips.map(({ length }) => {
      at += length;
      return { start: (at - length) / 16000, end: at / 16000 };
    });
    root = tree(
      ["long.wav", wavBytes(clips.flatMap((clip) => [...clip]))],
      ["wav.scp", "long long.wav\n"],
      ["segments", spans.map(({ start, end }, index) => `u${index} long ${start} ${end}\n`).join("")],
    );
  });

  it("gives a segment the tokens of its own file, and sets aside one that lies outside", async () => {
    const outside = join(tree(["a.json", jsonl({ audio_filepath: "/old/long.wav", offset: 999 })]), "a.json");
    const { status, stdout, stderr } = await speechtok(["tokenize", outside, root, "--audio-root", root, ...MODEL]);
    assert.deepEqual(
      jsonLines(stdout),
      expected.map((tokens, index) => ({ id: `u${index}`, tokens })),
    );
    assert.equal(status, 3);
    assert.match(stderr, /long\.wav, from 999 s: The segment lies outside/);
  });

  it("keeps the place of a row that a filter drops, and exits with 0", async () => {
    const maxDuration = Math.min(...spans.map(({ start, end }) => end - start)) + 0.001;
    const out = join(tree(), "a.km");
    await succeed(["tokenize", root, "--max-duration", maxDuration, "--out", out, ...MODEL]);
    const lines = spans.map(({ start, end }, index) => (end - start <= maxDuration ? expected[index].join(" ") : ""));
    assert.ok(lines.includes(""));
    assert.equal(readFileSync(out, "utf8"), `${lines.join("\n")}\n`);
  });

  it("reads paths on standard input, by line or ended by NUL", async () => {
    for (const ending of ["\r\n\n", "\0"]) {
      const { child, ended } = startNode([BIN, "tokenize", "-", "--shard", "0/1", ...MODEL]);
      child.stdin.end(WHOLE.audio.map((path) => path + ending).join(""));
      const ids = WHOLE.audio.map((path) => basename(path, ".flac"));
      assert.deepEqual(
        jsonLines((await ended).stdout),
        ids.map((id, index) => ({ id, tokens: expected[index] })),
      );
    }
  });

  it("lets tokenizeAll cut at a caller's times, and leave out what is dropped", async () => {
    const tokenizer = await loadTokenizer(WHOLE.options);
    const source = join(root, "long.wav");
    const results = await collect(
      tokenizer.tokenizeAll([...spans.map((span) => ({ source, ...span })), { source, start: -1 }]),
    );
    assert.equal(results.pop().error.code, "INVALID_ARGUMENT");
    assert.deepEqual(
      results.map(({ tokens }) => [...tokens]),
      expected,
    );

    const minDuration = Math.max(...spans.map(({ start, end }) => end - start));
    const [longest, ...rest] = await collect(tokenizer.tokenizeAll(openCorpus(root, { minDuration })));
    assert.deepEqual(rest, []);
    assert.deepEqual(Object.keys(longest).sort(), [
      "duration",
      "end",
      "frameRate",
      "id",
      "ordinal",
      "shape",
      "split",
      "start",
      "tokens",
    ]);
    await tokenizer.close();
  });
});
