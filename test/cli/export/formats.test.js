import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { cpSync, existsSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import fc from "fast-check";
import { escapedId, unescapedId } from "../../../dist/formats/names.js";
import { exportStore, tokenizeCorpus } from "../../../dist/index.js";
import { framesOf, openTokens } from "../../../dist/store/token-source.js";
import { jsonLines, speechtok, succeed } from "../../support/cli.js";
import { collect } from "../../support/collect.js";
import { fixtures, linesOf, saved, scratch } from "../../support/files.js";
import { CHUNKED, WHOLE } from "../../support/golden.js";
import { madeUpStore } from "../../support/made-up-store.js";
import { filesIn, linkedCorpus, partsIn } from "../../support/store.js";

async function contentOf(path) {
  const source = await openTokens(path);
  const entries = await collect(source.entries());
  return Promise.all(entries.map(async (entry) => [entry.id, ...(await framesOf(entry, source)).tokens]));
}

const membersOf = (tar) =>
  execFileSync("tar", ["-tf", tar, "--quoting-style=literal"], { encoding: "utf8" }).split("\n").slice(0, -1);

describe("exports for other toolkits", () => {
  const LONG = `é/${"x".repeat(300)}`;
  const IDS = ["7", "a b.c", "50%", "%2E", "/../x/", "__x__/y", LONG];
  const expected = IDS.map((id) => [id, 1, 1, 2]);
  let store;
  before(async () => {
    store = await madeUpStore([...IDS.map((id) => ({ id, data: [1, 1, 2] })), { id: "broken", failed: true }]);
  });

  it("writes Kaldi's text, with ids of one word", async () => {
    const out = join(scratch(), "x.txt");
    await exportStore(store, { out, dedup: true });
    assert.deepEqual(
      linesOf(out),
      ["7", "a%20b.c", "50%", "%252E", ...IDS.slice(4)].map((id) => `${id} 1 2`),
    );
    assert.deepEqual(await contentOf(out), expected);
  });

  it("writes WebDataset's shards, with keys that stay inside them", async () => {
    const out = join(scratch(), "x.tar");
    await exportStore(store, { out, dedup: true });
    const keys = ["7", "a b%2Ec", "50%", "%252E", "%2F%2E%2E/x%2F", "%5F_x__/y", LONG];
    assert.deepEqual(
      membersOf(out),
      keys.flatMap((key) => [`${key}.npy`, `${key}.json`]),
    );
    assert.deepEqual(await contentOf(out), expected);
  });

  it("escapes any id so that it can be had back", () => {
    const id = fc.string({ unit: fc.constantFrom("%", "2", "5", "e", " ", ".", "é", "\u2003") });
    fc.assert(
      fc.property(id, (each) => unescapedId(escapedId(each, /[\s.]/g)) === each),
      { seed: 1, numRuns: 2000 },
    );
  });

  for (const [name, content, ids] of [
    ["x.txt", "\uFEFFu1 3 4\r\n\r\nu2  5\r\n", ["u1", "u2"]],
    ["x.ark", "u.1  [ 3 4 ]\nu.2  [ 5 ]", ["u.1", "u.2"]],
    ["x.txt", "u.1\t3 4\nu.2\t5\n", ["u.1", "u.2"]],
    ["x.txt", "001 3 4\n002 5\n", ["001", "002"]],
    ["text", "1 3 4\n2 5\n", ["1", "2"]],
  ]) {
    it(`reads Kaldi's ${JSON.stringify(content)}`, async () => {
      assert.deepEqual(await contentOf(saved(name, content)), [
        [ids[0], 3, 4],
        [ids[1], 5],
      ]);
    });
  }

  it("does not guess whether a line's first number is an id", () =>
    assert.rejects(contentOf(saved("x.txt", "1 3 4\n2 5\n")), /name the file `text` if it starts with an id/));

  it("has compare and train bpe read Kaldi's text", async () => {
    const [out, bpe] = [join(scratch(), "x.txt"), join(scratch(), "bpe.json")];
    await exportStore(store, { out });
    assert.equal(JSON.parse((await succeed(["compare", store, out, "--json"])).stdout).utterances, IDS.length);
    assert.match(
      (await succeed(["train", "bpe", out, "--vocab-size", 42, "--out", bpe])).stderr,
      /^42 ids, each for 3.00/,
    );
  });

  it("numbers parts, and leaves none of a longer export", async () => {
    const rows = Array.from({ length: 10_001 }, (_, index) => ({ id: `u${index}`, data: [index % 40] }));
    const [folder, large] = [scratch(), await madeUpStore(rows)];
    const out = join(folder, "{split}-{part}.tar");
    const { files } = await exportStore(large, { out });
    assert.deepEqual(
      files,
      ["train-000000.tar", "train-000001.tar"].map((name) => join(folder, name)),
    );
    assert.deepEqual(membersOf(files[1]), ["u10000.npy", "u10000.json"]);
    await exportStore(store, { out });
    assert.deepEqual(readdirSync(folder), ["train-000000.tar"]);
  });

  it("never replaces or removes a corpus's own shards or lists", async () => {
    const folder = linkedCorpus(1);
    const [shard, list] = [join(folder, "x-000001.tar"), join(folder, "train.txt")];
    execFileSync("tar", ["-chf", shard, "-C", folder, "00000.flac"]);
    writeFileSync(list, "00000.flac|hello\n");
    const before = [shard, list].map((path) => readFileSync(path));
    for (const out of [shard, join(folder, "x-{part}.tar")]) {
      await assert.rejects(exportStore(store, { out }), /x-000001.tar is no result of speechtok/);
    }
    const options = { ...WHOLE.options, out: join(folder, "{split}.txt"), quiet: true };
    await assert.rejects(tokenizeCorpus(list, options), /train.txt is an input/);
    assert.deepEqual(
      [shard, list].map((path) => readFileSync(path)),
      before,
    );
  });

  it("never replaces the dataset or the manifest that a store came from", async () => {
    const [folder, made] = [scratch(), join(scratch(), "store")];
    const row = { audio: WHOLE.audio[0] };
    cpSync(join(store, partsIn(store)[0]), join(folder, "train.parquet"));
    writeFileSync(join(folder, "train.jsonl"), JSON.stringify(row));
    writeFileSync(join(folder, "named.jsonl"), JSON.stringify({ ...row, tokens: ["a"] }));
    const before = filesIn(folder);
    await tokenizeCorpus(join(folder, "named.jsonl"), { ...WHOLE.options, out: made, quiet: true });
    for (const name of ["{split}.parquet", "{split}.jsonl", "named.jsonl"]) {
      await assert.rejects(exportStore(made, { out: join(folder, name) }), /may be a corpus|is an input/);
    }
    await assert.rejects(exportStore(made, { out: join(made, "x.parquet") }), /one of its parts/);
    assert.deepEqual(filesIn(folder), before);
  });

  it("still takes a folder named like these formats for a store", async () => {
    const out = join(scratch(), "corpus.tar/");
    await tokenizeCorpus(WHOLE.audio[0], { ...WHOLE.options, out });
    assert.equal((await tokenizeCorpus(WHOLE.audio[0], { ...WHOLE.options, out: out.slice(0, -1) })).alreadyDone, 1);
  });
});

describe("an export of several stores or some splits", () => {
  const row = (id, split, fields) => ({ id, split, fields, data: [1] });
  let first;
  let second;
  before(async () => {
    first = await madeUpStore([row("a", "train"), row("b", "dev"), row("c", "test")]);
    second = await madeUpStore([row("d", "train", { score: 2 }), row("b", "test")]);
  });

  it("joins them in order, and sets aside an id that comes again", async () => {
    const { status, stdout, stderr } = await speechtok(["export", first, second]);
    assert.deepEqual(
      jsonLines(stdout).flatMap(({ id, score }) => [id, score ?? null]),
      ["a", null, "b", null, "c", null, "d", 2],
    );
    assert.match(stderr, /Set aside b: .* has an id that .* has too/);
    assert.equal(status, 3);
  });

  it("takes the splits that are named, which must exist", async () => {
    const out = join(scratch(), "x.km");
    await exportStore([first, second], { out, split: ["train", "test"] });
    await assert.rejects(exportStore(first, { out, split: "valid" }), /no split "valid".*train, dev, test/);
    assert.deepEqual(linesOf(out.replace(/km$/, "ids")), ["a", "c", "d", "b"]);
  });

  it("refuses a store twice, and stores of different recipes", async () => {
    const [out, other] = [join(scratch(), "x.km"), join(scratch(), "store")];
    await tokenizeCorpus(WHOLE.audio[0], { ...CHUNKED.options, out: other });
    await assert.rejects(exportStore([first, `${first}/.`], { out }), /the same store/);
    await assert.rejects(exportStore([first, other], { out }), { code: "MODEL_MISMATCH", message: /maxChunk is/ });
    assert.ok(!existsSync(out));
  });
});

describe("HuBERT's labels from a store", () => {
  it("are those that tokenize writes, from any folder", async () => {
    const [corpus, direct, later, store] = [linkedCorpus(3), scratch(), scratch(), join(scratch(), "store")];
    cpSync(saved("x", "no audio"), join(corpus, "00001a.wav"));
    const options = { ...WHOLE.options, onSetAside() {}, quiet: true };
    await tokenizeCorpus(corpus, { ...options, out: join(direct, "{split}.km"), fairseq: true });
    await tokenizeCorpus(corpus, { ...options, out: store });
    await succeed(["export", store, "--fairseq", "--out", "{split}.km"], { cwd: later });
    assert.deepEqual(filesIn(later), filesIn(direct));
    assert.match(readFileSync(join(later, "train.tsv"), "utf8"), /\n00001a.wav\t0\n00002.flac\t\d+\n$/);
  });

  it("need the paths, which a store of release 0.1.0 lacks, and a label for each frame", async () => {
    const options = { out: join(scratch(), "x.km"), fairseq: true };
    await assert.rejects(exportStore(fixtures("store-v1"), options), /run the store's job again/);
    await assert.rejects(exportStore(fixtures("store-v1"), { ...options, dedup: true }), /a label for each frame/);
  });
});
