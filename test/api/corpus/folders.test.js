import assert from "node:assert/strict";
import { chmodSync, mkdirSync, symlinkSync, writeFileSync } from "node:fs";
import { join, relative } from "node:path";
import fc from "fast-check";
import { openCorpus } from "../../../dist/index.js";
import { collect } from "../../support/collect.js";
import { idsOf, inFolder, list, tree } from "../../support/corpus.js";
import { skip } from "../../support/files.js";

const idsAndErrors = async (inputs) => (await list(inputs)).map(({ id, error }) => [id, error?.code]);

describe("listing files and folders", () => {
  it("names audio by its path in the folder, without the extension", async () => {
    const root = tree("b/take.1.FLAC", "a.wav");
    assert.deepEqual(await list(root), [
      { id: "a", split: "train", ordinal: 0, source: join(root, "a.wav") },
      { id: "b/take.1", split: "train", ordinal: 1, source: join(root, "b/take.1.FLAC") },
    ]);
  });

  it("leads ids with the folder's name when there are several folders", async () => {
    const root = tree("one/a.wav", "two/a.wav", "c.wav");
    await inFolder(join(root, "one"), async () => {
      assert.deepEqual(await idsOf(["../two/", ".", "../c.wav"]), ["two/a", "one/a", "c"]);
      assert.deepEqual(await idsOf([".", "../c.wav"]), ["a", "c"]);
    });
  });

  it("takes a named file for audio whatever its name, even if it is missing", async () => {
    await inFolder(tree("x/clip.dat", "x/.hidden"), async () => {
      const inputs = ["./x/clip.dat", "x/absent.wav", "x/.hidden"];
      assert.deepEqual(await idsOf(inputs), ["clip", "absent", ".hidden"]);
      assert.deepEqual(await idsOf(inputs, { ids: "path" }), ["x/clip", "x/absent", "x/.hidden"]);
    });
  });

  it("goes in order of the UTF-8 bytes of the paths", async () => {
    // UTF-16 has the last two the other way round, and a sort of each folder's names would put a/ before a-.
    const name = fc.string({
      unit: fc.constantFrom("a", "B", "-", " ", "é", "\uFF5E", "😀"),
      minLength: 1,
      maxLength: 2,
    });
    const path = fc.array(name, { minLength: 1, maxLength: 3 }).map((parts) => `${parts.join("/")}.wav`);
    const property = fc.asyncProperty(fc.uniqueArray(path, { minLength: 1, maxLength: 20 }), async (paths) => {
      const root = tree(...paths);
      const expected = paths.toSorted((a, b) => Buffer.compare(Buffer.from(a), Buffer.from(b)));
      const listed = (await list(root)).map(({ source }) => relative(root, source));
      assert.deepEqual(listed, expected);
    });
    await fc.assert(property, { seed: 1, numRuns: 30 });
  });

  it("skips other and hidden files, and tells of each once", async () => {
    const root = tree("a.wav", "._a.wav", ".git/b.wav", "LICENSE.TXT", "c.m4a");
    const skipped = [];
    const onSkipped = (path) => skipped.push(relative(root, path));
    assert.deepEqual(await idsOf(root, { onSkipped, split: "train", shard: "0/1" }), ["a", "c"]);
    assert.deepEqual(skipped, ["._a.wav", ".git", "LICENSE.TXT"]);
  });

  it("follows links to files and folders, but not in circles", async () => {
    const root = tree("corpus/sub/a.wav", "elsewhere/b.wav");
    symlinkSync("../elsewhere", join(root, "corpus/linked"));
    symlinkSync("../elsewhere/b.wav", join(root, "corpus/c.wav"));
    symlinkSync("..", join(root, "corpus/sub/up"));
    assert.deepEqual(await idsOf(join(root, "corpus")), ["c", "linked/b", "sub/a"]);
  });

  it("keeps a place for a broken link", async () => {
    const root = tree("b.wav");
    symlinkSync("nowhere", join(root, "a.wav"));
    symlinkSync("unmounted", join(root, "more"));
    assert.deepEqual(await idsAndErrors(root), [
      ["a", "AUDIO_NOT_FOUND"],
      ["b", undefined],
      ["more", "AUDIO_NOT_FOUND"],
    ]);
  });

  it("keeps a place for a folder that it may not read", async () => {
    const root = tree("locked/a.wav", "z.wav");
    // Permissions don't bind root, so root becomes nobody for the listing.
    const isRoot = process.geteuid() === 0;
    for (const folder of [root, join(root, "..")]) chmodSync(folder, 0o755);
    chmodSync(join(root, "locked"), 0);
    try {
      if (isRoot) process.seteuid(65534);
      assert.deepEqual(await idsAndErrors(root), [
        ["locked", "AUDIO_UNREADABLE"],
        ["z", undefined],
      ]);
    } finally {
      if (isRoot) process.seteuid(0);
      chmodSync(join(root, "locked"), 0o755);
    }
  });

  it("keeps a place for audio whose path is not UTF-8", async function () {
    const root = tree("z.wav");
    const inLatin1 = (path) => Buffer.concat([Buffer.from(`${root}/`), Buffer.from(path, "latin1")]);
    try {
      mkdirSync(inLatin1("dé"));
    } catch {
      skip(this, "this file system takes only UTF-8");
    }
    for (const path of ["café.wav", "café.txt", "dé/a.wav"]) writeFileSync(inLatin1(path), "");
    assert.deepEqual(await idsAndErrors(root), [
      ["caf%E9", "AUDIO_UNREADABLE"],
      ["d%E9/a", "AUDIO_UNREADABLE"],
      ["z", undefined],
    ]);
  });

  it("fails if there is no audio", async () => {
    const root = tree("notes.txt");
    for (const options of [{}, { shard: "0/2" }, { split: "train" }]) {
      await assert.rejects(list(root, options), { code: "NO_INPUT", message: /There is no audio in .*case-/ });
    }
  });

  it("lists lazily, and afresh each time", async () => {
    const root = tree();
    const corpus = openCorpus(root);
    writeFileSync(join(root, "a.wav"), "");
    const first = await collect(corpus);
    assert.equal(first.length, 1);
    assert.deepEqual(await collect(corpus), first);
  });

  it("stops when its signal aborts", async () => {
    const stop = new AbortController();
    const listing = openCorpus(tree("a.wav", "b.wav"), { signal: stop.signal })[Symbol.asyncIterator]();
    assert.equal((await listing.next()).value.id, "a");
    stop.abort();
    await assert.rejects(listing.next(), { code: "ABORTED" });
  });

  it("refuses bad arguments at once", () => {
    const bad = [
      { limit: 0 },
      { limit: 1.5 },
      { limit: "3" },
      { ids: "stem" },
      { split: [1] },
      { onSkipped: 1 },
      { splits: "dev" },
      { config: "xs" },
      7,
    ];
    for (const options of [...bad, ...["2/2", "1", "-1/2", "0/0", 3].map((shard) => ({ shard }))]) {
      assert.throws(() => openCorpus("x", options), { code: "INVALID_ARGUMENT" }, JSON.stringify(options));
    }
    for (const inputs of [[], "", undefined, [7]])
      assert.throws(() => openCorpus(inputs), { code: "INVALID_ARGUMENT" });
  });
});
