import assert from "node:assert/strict";
import { cpSync, readFileSync, utimesSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { asyncBufferFromFile, parquetMetadataAsync } from "hyparquet";
import { loadTokenizer, openCorpus, openStore } from "../../../dist/index.js";
import { jsonLines, speechtok, succeed } from "../../support/cli.js";
import { collect } from "../../support/collect.js";
import { jsonl } from "../../support/corpus.js";
import { fixtures, saved, scratch } from "../../support/files.js";
import { expectedTokens, MODEL, WHOLE } from "../../support/golden.js";
import { exported, partsIn, rowsInParts } from "../../support/store.js";

/** Each field's type varies from row to row, and so from shard to shard. */
const FIELDS = [
  { dnsmos: 3, grade: 1, language: "en" },
  { dnsmos: 2, grade: true, language: "de" },
  { dnsmos: 3.5, grade: "1", language: "en", tags: ["a", { b: 1 }] },
  { dnsmos: null, language: "en" },
];
const manifest = saved(
  "m.jsonl",
  jsonl(...FIELDS.map((fields, id) => ({ id, path: WHOLE.audio[id], speaker: `s${id % 2}`, ...fields }))),
);
const KEEP = ["--keep", "dnsmos,grade,language,tags"];
const EXPECTED = FIELDS.map((fields) => ({ grade: null, tags: null, ...fields }));
const fieldsIn = async (store) => (await collect(openStore(store))).map(({ fields }) => fields);

async function schemasIn(store) {
  const footers = await Promise.all(
    partsIn(store).map(async (name) => parquetMetadataAsync(await asyncBufferFromFile(join(store, name)))),
  );
  return new Set(footers.map(({ schema }) => schema.map(({ name, type }) => `${name} ${type}`).join()));
}

describe("kept fields", () => {
  const store = join(scratch(), "store");
  before(() =>
    Promise.all(
      ["0/2", "1/2"].map((shard) =>
        succeed(["tokenize", manifest, ...MODEL, ...KEEP, "--shard", shard, "--out", store]),
      ),
    ),
  );

  it("come back exactly from a store whose shards saw other types, and its parts have one schema", async () => {
    assert.deepEqual(await fieldsIn(store), EXPECTED);
    assert.equal((await schemasIn(store)).size, 1);
    assert.deepEqual(
      (await rowsInParts(store)).map(({ dnsmos, grade, tags }) => [dnsmos, grade, tags]),
      [
        [3, "1", null],
        [2, "true", null],
        [3.5, "1", '["a",{"b":1}]'],
        [null, null, null],
      ],
    );
  });

  it("are exported as a run straight into the file or to stdout writes them, and as the API gives them", async () => {
    const [files, out] = [await exported(store, ["parquet", "jsonl"]), join(scratch(), "x.parquet")];
    await succeed(["tokenize", manifest, ...MODEL, ...KEEP, "--out", out]);
    assert.deepEqual(readFileSync(out), files["x.parquet"]);
    const { stdout } = await succeed(["tokenize", manifest, ...MODEL, ...KEEP]);
    assert.equal(stdout, String(files["x.jsonl"]));
    assert.deepEqual(
      jsonLines(stdout).map(({ id, tokens, ...fields }) => fields),
      EXPECTED,
    );

    const tokenizer = await loadTokenizer(WHOLE.options);
    const results = await collect(
      tokenizer.tokenizeAll(openCorpus(manifest, { keep: "language,duration", where: "dnsmos<3" })),
    );
    await tokenizer.close();
    assert.deepEqual(
      results.map(({ fields }) => fields),
      [{ duration: results[0].duration, language: "de" }],
    );
  });

  it("have their views in a report", async () => {
    const { by } = JSON.parse((await succeed(["report", store, "--json"])).stdout);
    const counts = (name) => Object.fromEntries(by[name].groups.map(({ value, utterances }) => [value, utterances]));
    assert.deepEqual(["split", "speaker", "language"].map(counts), [{ train: 4 }, { s0: 2, s1: 2 }, { en: 3, de: 1 }]);
    assert.deepEqual([by.dnsmos.range, counts("dnsmos").null], [{ min: 2, mean: 8.5 / 3, max: 3.5 }, 1]);
    const tokens = await expectedTokens();
    assert.equal(by.language.groups[1].tokens, tokens[1].length);
  });

  it("stay in a rerun without the flag or with a mistyped filter, and change without a row being done again", async () => {
    const copy = join(scratch(), "store");
    cpSync(store, copy, { recursive: true });
    const rerun = (...flags) => speechtok(["tokenize", manifest, ...MODEL, "--out", copy, ...flags]);
    await rerun();
    assert.equal((await rerun("--where", "dnsmoss>1")).status, 2);
    assert.deepEqual(await fieldsIn(copy), EXPECTED);
    assert.match(
      (await rerun("--keep", "language")).stderr,
      /Done: 0 .* 4 already done\. Left out the fields dnsmos, grade, tags/,
    );
    assert.deepEqual(
      await fieldsIn(copy),
      FIELDS.map(({ language }) => ({ language })),
    );
    assert.doesNotMatch([...(await schemasIn(copy))].join(), /dnsmos/);
  });

  it("open in the first version of their format", async () => {
    assert.deepEqual(await fieldsIn(fixtures("store-v1-fields")), EXPECTED);
  });
});

describe("the rows that release 0.1.0 stored", () => {
  it("gain the labels of their folder's table without being tokenized again, with a word where a split changes", async () => {
    const [store, corpus] = [join(scratch(), "store"), scratch()];
    cpSync(fixtures("store-v1-killed"), store, { recursive: true });
    for (const [index, clip] of WHOLE.audio.entries()) {
      cpSync(clip, join(corpus, `${index}.flac`));
      utimesSync(join(corpus, `${index}.flac`), 1_700_000_000, 1_700_000_000);
    }
    const splits = ["test", "train", "train", "train"];
    writeFileSync(
      join(corpus, "metadata.jsonl"),
      jsonl(...splits.map((split, at) => ({ file_name: `${at}.flac`, text: `t${at}`, split, snr: at }))),
    );
    const run = () => succeed(["tokenize", corpus, ...MODEL, "--keep", "snr", "--out", store]);
    assert.match((await run()).stderr, /The split of 1 utterance .* 0, from train to test.*Done: 2 .* 2 already done/s);
    const tokens = await expectedTokens();
    assert.deepEqual(
      (await rowsInParts(store)).map((row) => [row.split, row.text, row.snr, row.tokens]),
      splits.map((split, at) => [split, `t${at}`, BigInt(at), tokens[at]]),
    );
    assert.doesNotMatch((await run()).stderr, /split|labels/);
  });
});
