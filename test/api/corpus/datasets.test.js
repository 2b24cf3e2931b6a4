import assert from "node:assert/strict";
import { join } from "node:path";
import fc from "fast-check";
import { globMatcher } from "../../../dist/corpus/dataset/glob.js";
import { idsOf, list, parquetBytes, rowsOf, tree } from "../../support/corpus.js";

/** Each Parquet file has one row, whose id is its path without the extension. */
const dataset = (paths, ...others) =>
  tree(...paths.map((path) => [`${path}.parquet`, parquetBytes(rowsOf(path))]), ...others);
const splitsOf = async (root, options) => (await list(root, options)).map(({ split, id }) => `${split} ${id}`);
const card = (yaml) => ["README.md", `---\nlicense: mit\n${yaml}\n---\n# Words\n`];
const shard = (name) => `${name}-00000-of-00001`;

describe("a folder of Parquet files", () => {
  // The expected splits and their order are what datasets 5.2 resolves for these files.
  const INFERRED = [
    {
      [shard("data/train")]: "train",
      [shard("data/test")]: "test",
      [shard("data/dev")]: "dev",
      [shard("data/odd")]: "odd",
    },
    { "train/a": "train", "train/test": "train", "dev/a": "validation", "my_eval2/a": "test" },
    { training_1: "train", "x-val": "validation", test: "test" },
    { "train/0000": "train", "valid/0000": "validation" },
    { [shard("train/data")]: "train", [shard("test/data")]: "test" },
    { "a/contest": "train", "b/trainer": "train" },
  ];
  for (const files of INFERRED) {
    it(`infers the splits of ${Object.keys(files).join(", ")}`, async () => {
      const expected = Object.entries(files).map(([path, split]) => `${split} ${path}`);
      assert.deepEqual(await splitsOf(dataset(Object.keys(files))), expected);
    });
  }

  it("keeps the names of the Hub's split folders, whichever folder or file is named", async () => {
    const paths = ["all/test.clean/0000", "all/test.other/0000", "clean/test/0000", "other/test/0000"];
    const root = dataset(paths);
    const expected = [`test.clean ${paths[0]}`, `test.other ${paths[1]}`];
    for (const input of ["", "all"]) assert.deepEqual(await splitsOf(join(root, input)), expected);
    for (const input of ["all/test.clean", `${paths[0]}.parquet`]) {
      assert.deepEqual(await splitsOf(join(root, input)), expected.slice(0, 1));
    }
  });

  it("reads one config of several, and does not guess which", async () => {
    const root = dataset(["xs/train", "s/train", "s/test", "test/test"].map((name) => shard(`parquet-data/${name}`)));
    await assert.rejects(list(root), { code: "NO_INPUT", message: /no default: s, test, xs.*parquet-data\/s\.$/ });
    await assert.rejects(list(root, { config: "m" }), /config named m.*s, test, xs/);
    assert.deepEqual(await idsOf(root, { config: "xs" }), [shard("parquet-data/xs/train")]);
    assert.deepEqual(await idsOf(join(root, "parquet-data/xs"), { config: "xs" }), [shard("parquet-data/xs/train")]);
  });

  it("ignores the config where there are none", async () => {
    assert.deepEqual(await idsOf(dataset([shard("data/train")]), { config: "xs" }), [shard("data/train")]);
    assert.deepEqual(await idsOf(tree("a.wav"), { config: "xs" }), ["a"]);
  });

  const YAML = `configs:
- config_name: no
  data_files: "n/*.parquet"
- config_name: main
  default: true
  data_files:
  - split: later
    path: [./m/z-*, "m/**/[a-b].parquet"]
  - split: first
    path: m/c.parquet
- config_name: 2019
  data_dir: d`;
  const PATHS = ["n/a", "m/a", "m/deep/b", "m/c", "m/z-1", "m/unlisted", "d/test"];
  const MAIN = ["later m/z-1", "later m/a", "later m/deep/b", "first m/c"];

  it("follows the card's configs, patterns and order", async () => {
    const root = dataset(PATHS, card(YAML), "sample.wav");
    assert.deepEqual(await splitsOf(root), MAIN);
    assert.deepEqual(await splitsOf(root, { config: "no" }), ["train n/a"]);
    assert.deepEqual(await splitsOf(root, { config: "2019" }), ["test d/test"]);
    assert.deepEqual(await splitsOf(dataset(["n/a"], card(YAML))), ["train n/a"]);
    await assert.rejects(list(root, { split: "train" }), /splits found: later, first/);
  });

  it("reads a card however it was saved", async () => {
    const [name, text] = card(YAML);
    const saved = [`\uFEFF${text}`, `\n${text}`.replaceAll("\n", " \r\n"), Buffer.from(`\uFEFF${text}`, "utf16le")];
    for (const content of saved) assert.deepEqual(await splitsOf(dataset(PATHS, [name, content])), MAIN);
  });

  it("refuses a card whose configs make no sense, and ignores one without any", async () => {
    for (const yaml of ["configs: [", "configs:\n- data_files: 3"]) {
      await assert.rejects(list(dataset(["a"], card(yaml))), { code: "MANIFEST_INVALID", message: /README.md: / });
    }
    for (const yaml of ["tags: [", "configs: [en, fr]"])
      assert.deepEqual(await idsOf(dataset(["a"], card(yaml))), ["a"]);
  });

  it("lists audio files after the rows, and skips other tables", async () => {
    const tokens = parquetBytes([{ id: "a", tokens: "1 2" }]);
    const metadata = parquetBytes([{ audio: "a.wav" }]);
    const root = dataset(
      ["z/train"],
      "a.wav",
      ["out/train.parquet", tokens],
      ["z/u.parquet", tokens],
      ["metadata.parquet", metadata],
    );
    const skipped = [];
    assert.deepEqual(await idsOf(root, { onSkipped: (path) => skipped.push(path) }), ["z/train", "a"]);
    assert.deepEqual(
      skipped.sort(),
      ["out/train.parquet", "z/u.parquet"].map((path) => join(root, path)),
    );
  });

  it("gives shards that add up to the whole, damaged files included", async () => {
    const rows = (...ids) => parquetBytes(rowsOf(...ids), { rowGroupSize: 2 });
    const root = tree(["1.parquet", rows(..."abcdefg")], ["2.parquet", "PAR1"], ["3.parquet", rows(..."hiaj")]);
    const outline = async (options) =>
      (await list(root, options)).map(({ id, ordinal, error }) => [id, ordinal, error?.code]);
    const whole = await outline();
    assert.deepEqual(
      whole.filter(([, , code]) => code),
      [
        ["2", 7, "AUDIO_DAMAGED"],
        ["a", 10, "DUPLICATE_ID"],
      ],
    );
    for (const count of [2, 5, 13]) {
      const shards = await Promise.all(
        Array.from({ length: count }, (_, index) => outline({ shard: `${index}/${count}` })),
      );
      assert.deepEqual(
        shards.flat().map(([id]) => id),
        whole.map(([id]) => id),
      );
      assert.equal(shards.flat().filter(([, , code]) => code === "AUDIO_DAMAGED").length, 1);
    }
  });

  it("matches patterns as the plain regular expression does", () => {
    const PARTS = { a: "a", "/": "/", ".": "\\.", "?": "[^/]", "*a": "[^/]*a", "/**/": "/(.*/)?", "[!a/]": "[^a/]" };
    const path = fc.string({ unit: fc.constantFrom(..."ab/."), maxLength: 5 });
    const property = fc.property(
      fc.array(fc.constantFrom(...Object.keys(PARTS)), { maxLength: 3 }),
      path,
      (parts, text) => {
        const expression = new RegExp(`^${parts.map((part) => PARTS[part]).join("")}$`);
        return globMatcher(parts.join(""))(text) === expression.test(text);
      },
    );
    fc.assert(property, { seed: 5, numRuns: 5000 });
    assert.equal(globMatcher(`${"*a".repeat(100)}b`)("a".repeat(200)), false);
  });
});
