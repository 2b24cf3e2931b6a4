import assert from "node:assert/strict";
import { symlinkSync } from "node:fs";
import { join } from "node:path";
import { idsOf, inFolder, list, tree } from "../../support/corpus.js";
import { sharedData } from "../../support/files.js";

const makeCorpus = () =>
  tree(
    "LibriSpeech/LICENSE.TXT",
    "LibriSpeech/dev-clean/84/121/84-121-0000.flac",
    "LibriSpeech/dev-clean/84/121/84-121-0001.flac",
    ["LibriSpeech/dev-clean/84/121/84-121.trans.txt", "\uFEFF84-121-0000 GO DO YOU HEAR\r\n84-121-0001 BUT IN\r\n"],
    "LibriSpeech/train-clean-100/19/198/19-198-0000.flac",
    "LibriSpeech/train-clean-100/19/198/notes.txt",
  );

const DEV = [
  ["84-121-0000", "dev-clean", "84", "GO DO YOU HEAR"],
  ["84-121-0001", "dev-clean", "84", "BUT IN"],
];
const TRAIN = [["19-198-0000", "train-clean-100", "19", undefined]];

const describeAll = async (inputs, options) =>
  (await list(inputs, options)).map(({ id, split, speaker, text }) => [id, split, speaker, text]);

describe("listing LibriSpeech", () => {
  it("finds ids, splits, speakers and any transcripts, from the corpus or above it", async () => {
    const root = makeCorpus();
    assert.deepEqual(await describeAll(root), [...DEV, ...TRAIN]);
    assert.deepEqual(await describeAll(join(root, "LibriSpeech")), [...DEV, ...TRAIN]);
  });

  it("finds the same from a subset, a speaker or a chapter, however it is written", async () => {
    await inFolder(join(makeCorpus(), "LibriSpeech/dev-clean"), async () => {
      for (const input of [".", "../dev-clean/", "84", "84/121", "84/121/.."]) {
        assert.deepEqual(await describeAll(input), DEV, input);
      }
      assert.deepEqual(await describeAll(["../train-clean-100", "."]), [...TRAIN, ...DEV]);
    });
  });

  it("goes by the layout, not by names", async () => {
    const root = tree("mine/1/2/1-2-3.wav", "dev-clean/1/9/1-2-4.flac");
    assert.deepEqual(await describeAll(root), [
      ["dev-clean/1/9/1-2-4", "train", undefined, undefined],
      ["1-2-3", "mine", "1", undefined],
    ]);
  });

  it("keeps the splits asked for, without entering the others", async () => {
    const root = makeCorpus();
    const skipped = [];
    const onSkipped = (path) => skipped.push(path);
    assert.deepEqual(await describeAll(root, { split: "dev-clean", onSkipped }), DEV);
    assert.deepEqual(skipped, [join(root, "LibriSpeech/LICENSE.TXT")]);
    assert.deepEqual(await describeAll(root, { split: ["train-clean-100", "dev-clean"] }), [...DEV, ...TRAIN]);
  });

  it("names the splits found if one asked for is not among them", async () => {
    await assert.rejects(list(makeCorpus(), { split: ["dev-clean", "dev"], limit: 1 }), {
      code: "NO_INPUT",
      message: /no split named dev in .*: dev-clean, train-clean-100\./,
    });
  });

  it("reports what is unreadable only if it might hold a wanted split", async () => {
    const root = makeCorpus();
    symlinkSync("unmounted", join(root, "LibriSpeech/train-other-500"));
    const ids = await idsOf([root, join(root, "misspelt")], { split: "train-clean-100" });
    assert.deepEqual(ids, ["19-198-0000", "misspelt"]);
  });

  it("lists the real corpus", async function () {
    const counts = {};
    for (const { split, text, error } of await list(sharedData(this, "librispeech"))) {
      assert.ok(text && !error);
      counts[split] = (counts[split] ?? 0) + 1;
    }
    assert.deepEqual(counts, { "dev-clean": 3, "test-clean": 88, "test-other": 35, "train-clean-100": 40 });
  });
});
