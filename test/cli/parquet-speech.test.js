import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { loadTokenizer, openCorpus, readAudio } from "../../dist/index.js";
import { jsonLines, speechtok, succeed } from "../support/cli.js";
import { collect } from "../support/collect.js";
import { list, parquetBytes } from "../support/corpus.js";
import { saved, scratch, sharedData } from "../support/files.js";
import { MODEL, WHOLE } from "../support/golden.js";

const fileOf = (bytes) => saved("x.parquet", bytes);

describe("Parquet files of speech", () => {
  const speech = WHOLE.audio.slice(0, 2);
  const [first, second] = speech.map((path) => readFileSync(path));
  // The times would cut nearly everything away, if they were applied.
  const rows = [first, null, Buffer.from("audio"), second].map((bytes, row) => ({
    id: `u${row}`,
    audio: bytes && { bytes, path: null },
    begin_time: 1.5,
    end_time: 1.75,
  }));

  it("gives the tokens of the same audio in files, through every call", async () => {
    const path = fileOf(parquetBytes(rows));
    const tokenizer = await loadTokenizer(WHOLE.options);
    const expected = await Promise.all(speech.map(async (file) => (await tokenizer.tokenize(file)).tokens));
    const results = await collect(tokenizer.tokenizeAll(openCorpus(path)));
    assert.deepEqual(
      results.map(({ tokens, error }) => tokens ?? error.code),
      [expected[0], "AUDIO_NOT_FOUND", "AUDIO_UNREADABLE", expected[1]],
    );
    assert.ok(results[2].error.message.startsWith(`${path}, row 2: `));
    assert.ok(results.every((result) => !("statedDuration" in result)));

    const [{ source }] = await list(path);
    assert.deepEqual(await readAudio(source), await readAudio(speech[0]));
    const [{ tokens }] = await Promise.all([tokenizer.tokenize(source), tokenizer.close()]);
    assert.deepEqual(tokens, expected[0]);
  });

  it("keeps the places of bad rows, and refuses --fairseq", async () => {
    const out = join(scratch(), "x.km");
    const args = ["tokenize", fileOf(parquetBytes(rows)), ...MODEL, "--out", out];
    assert.equal((await speechtok(args)).status, 3);
    assert.deepEqual(readFileSync(out, "utf8").split("\n").map(Boolean), [true, false, false, true, false]);
    assert.match((await speechtok([...args, "--fairseq"])).stderr, /fairseq can't train on a Parquet row/);
  });

  it("tokenizes a real shard", async function () {
    const folder = sharedData(this, "formats/hf_parquet");
    const results = jsonLines((await succeed(["tokenize", folder, "--split", "test", ...MODEL])).stdout);
    assert.deepEqual([results.length, results.at(-1).id], [300, "9_yweweler_4"]);
    assert.ok(results.every(({ tokens }) => tokens.length > 0));
  });
});
