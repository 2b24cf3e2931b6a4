import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { linkSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import fc from "fast-check";
import { parquetWriteBuffer } from "hyparquet-writer";
import { countCorpus } from "../../../dist/corpus/index.js";
import { readAudio } from "../../../dist/index.js";
import { idsOf, list, listFile, tarOf, tree } from "../../support/corpus.js";
import { wavBytes } from "../../support/wav.js";

const METADATA = Buffer.from(parquetWriteBuffer({ columnData: [{ name: "caption", data: ["a dog"] }] }));

describe("a WebDataset shard", () => {
  const long = `${"d".repeat(90)}/é${"k".repeat(60)}`;
  const members = [
    ["v1.2/b.0.txt", "B\n"],
    ["./a.wav", wavBytes([0.5])],
    "._a.wav",
    ["v1.2/b.0.wav", wavBytes([0.25])],
    ["v1.2/b.1.wav", wavBytes([0.125])],
    [`${long}.clean.WAV`, wavBytes([-0.5])],
    [`${long}.json`, '{\n"text": "L", "speaker": 7}'],
    ["a.txt", "A"],
  ];

  for (const format of ["gnu", "ustar", "pax"]) {
    it(`joins the members of a key wherever they lie, in the ${format} format`, async () => {
      const utterances = await listFile("dev-000012.tar", tarOf(members, format));
      const firstSample = async ({ source }) => (await readAudio(source)).samples[0];
      assert.deepEqual(await Promise.all(utterances.map(firstSample)), [0.5, 0.25, 0.125, -0.5]);
      assert.deepEqual(
        utterances.map(({ id, split, text, speaker }) => [id, split, text, speaker]),
        [
          ["a", "dev", "A", undefined],
          ["v1.2/b.0", "dev", "B", undefined],
          ["v1.2/b.1", "dev", undefined, undefined],
          [`${long}.clean`, "dev", "L", "7"],
        ],
      );
    });
  }

  it("gives a key's labels to each of its recordings", async () => {
    const shard = tarOf(["a.wav", "a.noisy.wav", ["a.txt", "A"], ["a.json", '{"speaker": "s"}']]);
    const labels = (await listFile("a.tar", shard)).map(({ text, speaker }) => text + speaker);
    assert.deepEqual(labels, ["As", "As"]);
  });

  it("is sharded evenly beside tables of metadata", async () => {
    const shards = ["0", "1"].flatMap((n) => [
      [`${n}.tar`, tarOf([`${n}.wav`])],
      [`${n}.parquet`, METADATA],
    ]);
    const folder = tree(...shards);
    assert.deepEqual([await idsOf(folder, { shard: "0/2" }), await idsOf(folder, { shard: "1/2" })], [["0"], ["1"]]);
  });

  it("is known by content, and may be several joined", async () => {
    const utterances = await listFile("shard", Buffer.concat([tarOf(["a.wav"]), tarOf(["b.wav"])]));
    assert.deepEqual(
      utterances.map(({ id, error }) => error ?? id),
      ["a", "b"],
    );
  });

  it("is passed over in a folder that has audio of its own", async () => {
    assert.deepEqual(await idsOf(tree("a.wav", ["download.tar", tarOf(["b.wav"])])), ["a"]);
  });

  it("says why, where it is compressed with zstd, has no audio, or has a link", async () => {
    const cause = async (name, bytes) => (await listFile(name, bytes)).at(-1).error.message;
    assert.match(await cause("a.tar", Buffer.from("28b52ffd00", "hex")), /compressed with zstd.*unzstd/);
    assert.match(await cause("a.tar", tarOf(["a.jpg"])), /no audio/);
    const root = tree("a.wav");
    linkSync(join(root, "a.wav"), join(root, "b.wav"));
    assert.match(await cause("a.tar", execFileSync("tar", ["-cC", root, "a.wav", "b.wav"])), /b\.wav as a link/);
  });

  it("never loses audio without a word, wherever it is cut or changed", async () => {
    const whole = tarOf(members, "pax");
    const end = whole.findLastIndex((byte) => byte !== 0);
    const property = fc.asyncProperty(fc.nat(end), fc.option(fc.nat(255)), async (at, byte) => {
      const bytes = byte === null ? whole.subarray(0, at) : Buffer.from(whole).fill(byte, at, at + 1);
      const utterances = await listFile("a.tar", bytes);
      assert.ok(utterances.at(-1).error?.name === "SpeechError" || (byte !== null && utterances.length === 4));
    });
    await fc.assert(property, { seed: 1, numRuns: 150 });
  });
});

describe("shards of tar files", () => {
  const tars = [3, 1, 4, 2].map((size, file) => [
    `${file}.tar`,
    tarOf(Array.from({ length: size }, (_, row) => `${file}-${row}.wav`)),
  ]);

  it("cover everything exactly once, at any count", async () => {
    const root = tree(...tars);
    for (const limit of [undefined, 6]) {
      const whole = await idsOf(root, { limit });
      for (const count of [1, 2, 3, 4, 5, 7, 13]) {
        const options = Array.from({ length: count }, (_, index) => ({ limit, shard: `${index}/${count}` }));
        const shards = await Promise.all(options.map((option) => idsOf(root, option)));
        assert.deepEqual(shards.flat(), whole);
        assert.deepEqual(
          await Promise.all(options.map((option) => countCorpus([root], option))),
          shards.map((ids) => ids.length),
        );
      }
    }
  });

  it("don't depend on what the files of others hold", async () => {
    const root = tree(...tars);
    const own = [await list(root, { shard: "2/4" }), await list(root, { shard: "5/8" })];
    for (const name of ["0.tar", "1.tar", "3.tar"]) writeFileSync(join(root, name), readFileSync(join(root, "2.tar")));
    assert.deepEqual([await list(root, { shard: "2/4" }), await list(root, { shard: "5/8" })], own);
    assert.deepEqual(
      own[1].map(({ id }) => id),
      ["2-2", "2-3"],
    );
  });
});
