import assert from "node:assert/strict";
import { spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import { existsSync, mkdirSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { text } from "node:stream/consumers";
import { setTimeout } from "node:timers/promises";
import fc from "fast-check";
import { checkOutput } from "../../../dist/formats/destination.js";
import { scratch } from "../../support/files.js";
import { readNpy, readNpz } from "../../support/npy.js";
import { namesIn, nodeArguments, open, row, textOf, writeAll } from "../../support/output.js";

describe("checking --out", () => {
  const REFUSALS = [
    [undefined, "features", undefined, /--out FILE\.npy, FILE\.npz, FILE\.parquet or FILE\.tar/],
    ["x.jsonl", "features", undefined, /can't hold features/],
    ["x.km", "features", undefined, /can't hold features/],
    ["x.bin", "features", undefined, /can't hold features/],
    ...["x.npx", "x.json", "x.parqet", "x.jsnol", "x.kms", "x.tsv", "x.npz.gz"].map((out) => [
      out,
      "tokens",
      undefined,
      /names no file format.* end it in \//,
    ]),
    ["store-{shard}", "tokens", 0, /One store holds all splits and shards/],
    ["-", "tokens", undefined, /leave out --out/],
    ["x.npz/", "tokens", undefined, /folder/],
    ["x.npz", "tokens", 0, /Put \{shard\} in the name/],
    ["x-{shard}.npz", "tokens", undefined, /Give --shard/],
  ];
  for (const [out, kind, shard, message] of REFUSALS) {
    it(`refuses ${kind} to ${out ?? "stdout"}${shard === undefined ? "" : " with a shard"}`, () => {
      assert.throws(() => checkOutput(out, kind, shard), { code: "INVALID_ARGUMENT", message });
    });
  }

  it("takes any other path for a store", () => {
    for (const out of ["tokens", "tokens.v2", "tokens.store", "tmp.Xk29fA", "hubert.km500", "x.json/"]) {
      assert.doesNotThrow(() => checkOutput(out, "tokens", 3), out);
    }
  });

  it("refuses a folder that is named like a file", () => {
    const out = join(scratch(), "x.npz");
    mkdirSync(out);
    assert.throws(() => checkOutput(out, "tokens", undefined), { code: "INVALID_ARGUMENT", message: /folder/ });
  });

  it("finds on opening that a destination can't be written", async () => {
    const folder = scratch();
    writeFileSync(join(folder, "file"), "");
    mkdirSync(join(folder, "x.ids"));
    for (const out of ["file/x.km", "file/{split}/x.km", "x.km", `${"long".repeat(100)}.km`]) {
      await assert.rejects(open(join(folder, out)), { code: "OUTPUT_FAILED", message: /Can't write/ }, out);
    }
    assert.deepEqual(namesIn(folder), ["file", "x.ids"]);
  });
});

describe("output names", () => {
  it("give each split its file, in folders that are made", async () => {
    const folder = scratch();
    const rows = [row("a", [1], "dev"), row("b", [2], "test"), row("c", [3], "dev")];
    const paths = await writeAll(join(folder, "new/{split}/{split}_{shard}.km"), rows, { shard: 3 });
    assert.deepEqual(paths, [join(folder, "new/dev/dev_3.km"), join(folder, "new/test/test_3.km")]);
    assert.deepEqual([textOf(paths[0]), textOf(paths[1])], ["1\n3\n", "2\n"]);
    assert.equal(textOf(folder, "new/dev/dev_3.ids"), "a\nc\n");
  });

  it("keep splits of any name apart, and inside the folder", async () => {
    const name = fc.string({ unit: fc.constantFrom("..", ".", "/", "%2F", "\0", "$&", "{shard}", "a"), maxLength: 3 });
    const property = fc.asyncProperty(fc.uniqueArray(name, { maxLength: 4 }), async (splits) => {
      const folder = join(scratch(), "inner");
      const rows = splits.map((split) => row("a", [1], split));
      const paths = await writeAll(`${folder}/{split}/x.jsonl`, rows);
      const grandparents = paths.map((path) => dirname(dirname(join(path))));
      assert.deepEqual(grandparents, Array(splits.length).fill(folder));
    });
    await fc.assert(property, { seed: 1, numRuns: 30, examples: [[["..", ".", "", "../.."]]] });
  });

  it("give an empty shard a valid empty file, or none if the name needs a split", async () => {
    const folder = scratch();
    const write = async (name) => (await writeAll(join(folder, name), [], { shard: 7 }))[0];
    assert.equal(await write("{split}{shard}.npz"), undefined);
    assert.deepEqual(namesIn(folder), []);
    assert.deepEqual(await readNpz(await write("{shard}.npz")), []);
    assert.deepEqual(readNpy(await write("{shard}.npy")).shape, [0]);
    assert.equal(textOf(await write("{shard}.km")), "");
    assert.equal(textOf(await write("{shard}.jsonl")), "");
  });

  it("warn when a result replaces the sidecars of another with the same stem", async () => {
    const folder = scratch();
    const warnings = [];
    const warn = (message) => warnings.push(message);
    await writeAll(join(folder, "x.npz"), [row("old", [1])], { warn });
    await writeAll(join(folder, "x.npz"), [row("a", [1])], { warn });
    await writeAll(join(folder, "x.km"), [row("a", [1])], { warn });
    assert.deepEqual(warnings, []);
    await writeAll(join(folder, "x.npy"), [row("a", [1])], { warn, recipe: async () => ({ layer: 9 }) });
    assert.match(warnings.join(), /x\.npy replaced \S*x\.recipe\.json, which no longer describes .*x\.npz or .*x\.km/);
  });
});

describe("a run that does not finish", () => {
  let folder;
  let out;
  const assertUntouched = () => {
    assert.deepEqual(namesIn(folder), ["x.ids", "x.km", "x.recipe.json"]);
    assert.deepEqual([textOf(out), textOf(folder, "x.ids")], ["1\n", "old\n"]);
  };

  beforeEach(async () => {
    folder = scratch();
    out = join(folder, "x.km");
    await writeAll(out, [row("old", [1])]);
  });

  it("shows only hidden temporary files, and discards them", async () => {
    const [sink, rival] = [await open(out), await open(out)];
    await sink.write(row("new", Array(200_000).fill(2)));
    assert.equal(namesIn(folder).filter((name) => /^\..*\.partial$/.test(name)).length, 6);
    for (const each of [sink, sink, rival]) await each.discard();
    await assert.rejects(sink.commit(), { code: "INTERNAL" });
    assertUntouched();
  });

  it("replaces nothing if the recipe can't be had", async () => {
    const recipe = () => Promise.reject(new Error("no recipe"));
    await assert.rejects(writeAll(out, [row("new", [2])], { recipe }), /no recipe/);
    assertUntouched();
  });

  it("leaves nothing behind if the process exits", () => {
    const body = `await (await open(process.argv[1])).write(row("new", [2])); process.exit(5);`;
    assert.equal(spawnSync(process.execPath, [...nodeArguments(body), out]).status, 5);
    assertUntouched();
  });

  it("says so when the space runs out", () => {
    const body = `await writeAll(process.argv[1], [row("new", Array(50000).fill(2))])
      .catch((error) => console.log(error.code, error.cause.code, error.message));`;
    const limited = ["-c", 'ulimit -f 16; exec "$@"', "sh", process.execPath, ...nodeArguments(body), out];
    const { stdout } = spawnSync("sh", limited, { encoding: "utf8" });
    assert.match(stdout, /^OUTPUT_FAILED EFBIG Can't write .*x\.km .*another --out/);
    assertUntouched();
  });
});

describe("output to stdout", () => {
  const MANY_ROWS = `Array.from({ length: 300 }, (_, index) => row(String(index), Array(5000).fill(7)))`;

  it("is JSON Lines without the rows that were set aside", () => {
    const body = `await writeAll(undefined, [row("a", [1, 2]), row("bad"), row("c", [3])]);`;
    const { stdout } = spawnSync(process.execPath, nodeArguments(body), { encoding: "utf8" });
    assert.equal(stdout, '{"id":"a","tokens":[1,2]}\n{"id":"c","tokens":[3]}\n');
  });

  it("waits for a slow reader", async () => {
    const done = join(scratch(), "done.jsonl");
    const body = `await writeAll(undefined, ${MANY_ROWS}); await writeAll(process.argv[1], []);`;
    const child = spawn(process.execPath, [...nodeArguments(body), done]);
    await once(child.stdout, "readable");
    await setTimeout(300);
    const finishedUnread = existsSync(done);
    assert.equal((await text(child.stdout)).split("\n").length, 301);
    assert.deepEqual([finishedUnread, existsSync(done)], [false, true]);
  });

  it("fails with the system's error when the reader goes away", async () => {
    const body = `await writeAll(undefined, ${MANY_ROWS}).catch((error) => console.error(error.code, error.cause.code));`;
    const child = spawn(process.execPath, nodeArguments(body));
    child.stdout.destroy();
    const [stderr, [status]] = await Promise.all([text(child.stderr), once(child, "exit")]);
    assert.deepEqual([stderr, status], ["OUTPUT_FAILED EPIPE\n", 0]);
  });
});
