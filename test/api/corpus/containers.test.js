import assert from "node:assert/strict";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { gzipSync } from "node:zlib";
import fc from "fast-check";
import { openCorpus } from "../../../dist/index.js";
import { idsOf, list, listAndHear, listFile, parquetBytes, pluck, rowsOf, tarOf, tree } from "../../support/corpus.js";
import { fixtures, scratch } from "../../support/files.js";

const ARROW = readFileSync(fixtures("corpora/save-to-disk/saved/data-00000-of-00001.arrow"));
const SAMPLES = readFileSync(fixtures("corpora/parquet-samples/train.parquet"));

describe("a pack", () => {
  const packs = { tar: tarOf(["u0.wav", "u1.wav"]), parquet: parquetBytes(rowsOf("u0", "u1")), arrow: ARROW };
  packs.gzipped = gzipSync(packs.tar);

  it("is known by its content, named or in a folder", async () => {
    for (const [kind, bytes] of Object.entries(packs)) {
      for (const name of ["x.tar", "x.tgz", "x.bin", "x"]) {
        assert.deepEqual(pluck(await listFile(name, bytes), "id"), [["u0"], ["u1"]], `${kind} as ${name}`);
        assert.deepEqual(await idsOf(tree([name, bytes])), ["u0", "u1"], `${kind} as ${name} in a folder`);
      }
    }
  });

  it("is called by its right name where it is not read", async () => {
    for (const [hex, name] of [
      ["504b0304", /a zip archive/],
      ["fd377a585a00", /xz/],
      ["894844460d0a1a0a", /HDF5/],
      ["7520004246", /Kaldi archive/],
    ]) {
      for (const file of ["x.tar", "x.parquet", "x.data"])
        assert.match((await listFile(file, Buffer.from(hex, "hex")))[0].error.message, name);
    }
  });

  it("may be named by a pattern or a list, whose shards divide the files", async () => {
    const shards = ["08", "09", "10"].map((number) => [`s/x-${number}.tar.gz`, gzipSync(tarOf([`${number}.wav`]))]);
    const root = tree(
      ...shards,
      ["dev.list", "s/x-{08..09}.tar.gz\r\n\r\ns/x-10.tar.gz\r\n"],
      ["urls.list", "https://example.org/x.tar\n"],
    );
    for (const input of ["s/x-{08..10}.tar.gz", "dev.list"])
      assert.deepEqual(await idsOf(join(root, input), { shard: "1/3" }), ["09"]);
    assert.equal((await list(join(root, "dev.list")))[0].split, "dev");
    assert.match((await list(join(root, "urls.list")))[0].error.message, /is a URL/);
    assert.throws(() => openCorpus("x-{0..99999999999}.tar"), { code: "INVALID_ARGUMENT" });
  });

  it("of Parquet has its splits in a column, if its name shows none", async () => {
    const root = tree([
      "all.parquet",
      parquetBytes(rowsOf("a", "b").map((row, at) => ({ ...row, split: ["dev", "test"][at] }))),
    ]);
    for (const input of [root, join(root, "all.parquet")])
      assert.deepEqual(await idsOf(input, { split: "test", shard: "0/1" }), ["b"]);
  });

  it("of Arrow or of samples blames the input, and nothing else, for any garbled bytes", async () => {
    const path = join(scratch(), "x.parquet");
    const garbling = fc.tuple(
      fc.constantFrom(ARROW, SAMPLES),
      fc.integer({ min: -900, max: 1000 }),
      fc.uint8Array({ minLength: 1, maxLength: 4 }),
    );
    const property = fc.asyncProperty(garbling, async ([whole, at, noise]) => {
      const bytes = Buffer.from(whole);
      Buffer.from(noise).copy(bytes, at < 0 ? bytes.length + at : at);
      writeFileSync(path, bytes);
      for (const { source, error } of await list(path, { keep: "all" }).catch(
        ({ code }) => assert.equal(code, "NO_INPUT") ?? [],
      )) {
        const outcome = error ?? (await source.load?.().catch((failure) => failure));
        assert.match(outcome?.code ?? "AUDIO_", /^AUDIO_|^DUPLICATE_ID$/, outcome?.stack);
      }
    });
    const numRuns = Number(process.env.SPEECHTOK_FUZZ_RUNS ?? 300);
    await fc.assert(property, { seed: 4, numRuns, unbiased: true });
  });

  it("of Arrow that is cut short gives its whole batches, and then says so", async () => {
    const rows = await listFile("x.arrow", ARROW.subarray(0, -8));
    assert.deepEqual(pluck(rows.slice(0, 2), "id"), [["u0"], ["u1"]]);
    assert.match(rows[2].error.message, /Arrow data is damaged \(it is cut short\)/);
  });
});

describe("a gzipped tar file", () => {
  const members = [..."abc"].flatMap((key) => [
    [`${key}.wav`, key.repeat(700)],
    [`${key}.txt`, `said ${key}`],
  ]);
  const outline = (rows) =>
    Promise.all(rows.map(async ({ id, text, source }) => [id, text, String(await source.load())]));

  it("gives each member's bytes and text, in whatever order they lie, and may be several joined", async () => {
    const property = fc.asyncProperty(
      fc.shuffledSubarray(members, { minLength: 6 }),
      fc.integer({ min: 1, max: 5 }),
      async (order, at) => {
        const joined = Buffer.concat([order.slice(0, at), order.slice(at)].map((half) => gzipSync(tarOf(half))));
        const keys = order.filter(([name]) => name.endsWith(".wav")).map(([name]) => name[0]);
        assert.deepEqual(
          await outline(await listFile("x.tar.gz", joined)),
          keys.map((key) => [key, `said ${key}`, key.repeat(700)]),
        );
      },
    );
    await fc.assert(property, { seed: 1, numRuns: 20 });
  });

  it("never loses audio without a word, wherever it or its content is cut", async () => {
    const [plain, packed] = [tarOf(members), gzipSync(tarOf(members))];
    const cuts = [
      ...[0.1, 0.5, 0.9, 0.99].map((share) => packed.subarray(0, share * packed.length)),
      ...[600, 1700, 2560, 3700].map((at) => gzipSync(plain.subarray(0, at))),
    ];
    for (const [index, bytes] of cuts.entries())
      assert.match((await listFile("x.tar.gz", bytes)).at(-1).error?.message ?? "", /cut short/, `cut ${index}`);
  });

  it("warns of a transcript that comes too long after its audio", async () => {
    const late = tarOf(["a.wav", ["b.wav", Buffer.alloc(33 << 20)], "c.wav", ["a.txt", "A"]]);
    const { warnings } = await listAndHear(join(tree(["x.tgz", gzipSync(late, { level: 1 })]), "x.tgz"));
    assert.match(warnings[0], /a\.txt comes long after its audio.*gunzip/);
  });
});
