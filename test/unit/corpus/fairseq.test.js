import assert from "node:assert/strict";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import fc from "fast-check";
import { manifestRoot, openManifest } from "../../../dist/corpus/index.js";
import { collect } from "../../support/collect.js";
import { idsOf, inFolder, list, tree } from "../../support/corpus.js";
import { golden, sharedData } from "../../support/files.js";

const manifest = (content, name = "train.tsv") => join(tree([name, content]), name);
const sourcesOf = async (inputs) => (await list(inputs)).map(({ source }) => source);
const rows = (count) => `/data\n${Array.from({ length: count }, (_, index) => `${index}.wav\t400\n`).join("")}`;

describe("a fairseq manifest", () => {
  it("gives ids from its paths, and the split from its name", async () => {
    assert.deepEqual(await list(manifest("/data/\nb/x y.flac\t16000\nz.zip:30:900\t400\n", "dev-clean.tsv")), [
      {
        id: "b/x y",
        split: "dev-clean",
        ordinal: 0,
        source: "/data/b/x y.flac",
        expectedSamples: 16000,
        manifest: { root: "/data/", path: "b/x y.flac" },
      },
      {
        id: "z.zip:30:900",
        split: "dev-clean",
        ordinal: 1,
        source: { path: "/data/z.zip", offset: 30, length: 900 },
        expectedSamples: 400,
        manifest: { root: "/data/", path: "z.zip:30:900" },
      },
    ]);
  });

  it("is read as fairseq wrote it", async function () {
    const utterances = await list(sharedData(this, "formats/fairseq/train_sample100.tsv"));
    assert.equal(utterances.filter(({ error }) => !error).length, 100);
    assert.equal(utterances[1].source, "/LocalData/dataset/LibriSpeech/train-clean-100/103/1240/103-1240-0001.flac");
    assert.equal(utterances[1].expectedSamples, 255120);
  });

  it("reads the same however it was saved", async () => {
    const root = tree("é/a b.wav", "c.flac");
    const clean = `${root}\né/a b.wav\t5\nc.flac\t6\n`;
    for (const content of [
      `\uFEFF${clean.replaceAll("\n", "\r\n")}`,
      `\n \n${clean.replaceAll("\n", " \t\n\t\n")}`,
      clean.replace(/\t\d/g, ""),
      clean.replace(/\t\d/g, "$&.0"),
      clean.replace(/[^\t\n]+/g, '"$&"'),
      clean.replace("é/", "é\\").replace("c.flac", " c.flac "),
      Buffer.from(clean, "latin1"),
      Buffer.from(`\uFEFF${clean}`, "utf16le"),
    ]) {
      assert.deepEqual(
        (await list(manifest(content, "list.txt"))).map(({ id, source, error }) => [id, source, error]),
        [
          ["é/a b", `${root}/é/a b.wav`, undefined],
          ["c", `${root}/c.flac`, undefined],
        ],
      );
    }
  });

  it("sets a malformed row aside in its place, with its line number", async () => {
    const bad = {
      "a.wav\tmany": /"many", not a whole number/,
      "a.wav\t-5": /not a whole number/,
      "a.wav\t225.000": /not a whole number/,
      "a.wav\t5\t6": /3 fields/,
      "\t5": /path is empty/,
      "a\0.wav\t5": /control character/,
      "a.wav 5": /no tab/,
      "a.zip:12\t5": /OFFSET:LENGTH/,
      "a.zip:-1:5\t5": /OFFSET:LENGTH/,
      [`${"x".repeat(5000)}.wav\t5`]: /path is longer/,
      ["x".repeat(2 << 20)]: /row is longer/,
    };
    for (const [row, cause] of Object.entries(bad)) {
      const [first, second, ...rest] = await list(manifest(`/data\n\n${row}\na.wav\t5\n`));
      assert.equal(first.error.code, "MANIFEST_INVALID");
      assert.match(first.error.message, /train\.tsv, line 3: /);
      assert.match(first.error.message, cause);
      assert.deepEqual([second.id, second.ordinal, second.error, rest], ["a", 1, undefined, []]);
    }
  });

  it("gives one utterance for each row that is not blank, whatever it holds", async () => {
    const row = fc.string({
      unit: fc.constantFrom("a", ".wav", ".zip", ":", "7", "\t", " ", '"', "/", "\\", "\0", ".."),
    });
    const property = fc.asyncProperty(fc.array(row), async (lines) => {
      const utterances = await collect(openManifest(manifest(["/data", ...lines].join("\n"))));
      assert.equal(utterances.length, lines.filter((line) => line.trim()).length);
      for (const { id } of utterances) assert.notEqual(id, "");
    });
    await fc.assert(property, { seed: 1, numRuns: 100 });
  });

  it("has its relative root in the working folder, or else beside itself", async () => {
    const folder = tree("audio/a.wav", "lists/audio/a.wav", ["lists/train.tsv", "audio\na.wav\t5\n"]);
    const path = join(folder, "lists/train.tsv");
    assert.deepEqual(await inFolder(folder, () => sourcesOf(path)), ["audio/a.wav"]);
    assert.deepEqual(await inFolder(tree(), () => sourcesOf(path)), [`${folder}/lists/audio/a.wav`]);
    assert.equal(await manifestRoot(path), "audio");
  });

  it("puts the root before an absolute path, unless that names nothing", async () => {
    const [root, other] = [tree("a.wav"), tree("b.wav")];
    const expected = [`${root}/a.wav`, `${other}/b.wav`];
    assert.deepEqual(await sourcesOf(manifest(`${root}\n/a.wav\t5\n${other}/b.wav\t5\n`)), expected);
    for (const rootLine of ["/\n", "\n", ""]) {
      assert.deepEqual(await sourcesOf(manifest(rootLine + expected.join("\t5\n"))), expected);
      assert.deepEqual(await sourcesOf(manifest(rootLine + expected.join("\n"), "list")), expected);
    }
  });

  it("is told from other files by content, but never has an audio extension", async () => {
    assert.deepEqual(await idsOf(manifest(rows(2), "list")), ["0", "1"]);
    for (const path of [
      manifest(rows(2), "other.WAV"),
      manifest(readFileSync(golden("audio/4970-29095-0013.flac")), "other.tsv"),
      manifest("Notes\nSee a.wav\n", "other.txt"),
      manifest("", "other"),
    ]) {
      assert.deepEqual(await sourcesOf(path), [path]);
    }
  });

  it("obeys split, limit, shard and ids", async () => {
    const inputs = [manifest(rows(7)), manifest("/other\n0.wav\t5\n", "valid.tsv")];
    assert.deepEqual(await idsOf(inputs, { split: "valid" }), ["0"]);
    assert.deepEqual(await idsOf(inputs, { limit: 5, shard: "1/2" }), ["2", "3", "4"]);
    assert.equal((await list(inputs)).at(-1).error.code, "DUPLICATE_ID");
    assert.deepEqual((await idsOf(inputs, { ids: "path" })).slice(-2), ["/data/6", "/other/0"]);
    await assert.rejects(list(inputs, { split: "test" }), { code: "NO_INPUT", message: /train, valid/ });
    await assert.rejects(list(manifest("/data\n")), { code: "NO_INPUT" });
  });
});

describe("openManifest", () => {
  it("has fairseq's shard boundaries", async () => {
    const path = manifest(rows(10));
    const shards = [0, 1, 2, 3].map((index) => collect(openManifest(path, { index, count: 4 })));
    const ordinals = (await Promise.all(shards)).map((shard) => shard.map(({ ordinal }) => ordinal).join(""));
    assert.deepEqual(ordinals, ["01", "234", "567", "89"]);
    assert.deepEqual(await collect(openManifest(path, { index: 0, count: 30 })), []);
  });

  it("takes any name, keeps a repeated path, and reads afresh each time", async () => {
    const path = manifest("/data\na.wav\t5\na.wav\t5\n", "list.wav");
    const listing = openManifest(path);
    assert.deepEqual(
      (await collect(listing)).map(({ id, error }) => error ?? id),
      ["a", "a"],
    );
    for (const empty of ["/data\n", ""]) {
      writeFileSync(path, empty);
      assert.deepEqual(await collect(listing), []);
    }
  });

  it("refuses a missing file, and one that is no manifest", async () => {
    await assert.rejects(collect(openManifest("none.tsv")), { code: "NO_INPUT", message: /none\.tsv/ });
    const audio = golden("audio/4970-29095-0013.flac");
    await assert.rejects(collect(openManifest(audio)), { code: "MANIFEST_INVALID", message: /line 1/ });
  });
});
