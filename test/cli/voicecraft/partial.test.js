import assert from "node:assert/strict";
import { copyFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { readAudio } from "../../../dist/index.js";
import { succeed } from "../../support/cli.js";
import { requireEspeak } from "../../support/espeak.js";
import { fixtures, scratch } from "../../support/files.js";
import { CODES, contents, dataset, numbered, tone, voicecraft } from "../../support/voicecraft.js";

describe("voicecraft on a tree that exists", () => {
  beforeEach(requireEspeak);

  const splits = { train: numbered(2, tone(0.3)), test: [["other", "a zebra", tone(0.3)]] };

  it("does not cut the manifests and the vocabulary down to a part of the corpus", async () => {
    const flags = { dataset: dataset(splits) };
    const { save_dir, root } = await voicecraft(flags);
    const whole = contents(root);
    for (const part of [{ split: "test" }, { limit: 1 }]) {
      const { status, stderr } = await voicecraft({ ...flags, ...part, save_dir });
      assert.deepEqual([status, contents(root)], [0, whole]);
      assert.match(stderr, /lists more than this run took/);
    }
  });

  it("grows from a part to the whole, and tells that ids have changed", async () => {
    const flags = { dataset: dataset(splits) };
    const { save_dir, root } = await voicecraft({ ...flags, split: "train" });
    assert.match((await voicecraft({ ...flags, save_dir })).stderr, /ids in vocab.txt have changed/);
    assert.equal(contents(root)["manifest/test.txt"], "0\tother\t15\n");
  });

  it("tells what was done before from what is dropped for its duration", async () => {
    const flags = { dataset: dataset({ train: [...numbered(2, tone(0.3)), ["brief", "a", tone(0.1)]] }) };
    const { save_dir, stderr } = await voicecraft(flags);
    assert.match(stderr, /Done: 2 utterances, .*time\)\. 1 dropped/);
    assert.match((await voicecraft({ ...flags, save_dir })).stderr, /Done: 0 .* 2 already done\. 1 dropped/);
  });

  it("keeps upper and lower case apart, and the tags in both", async () => {
    const flags = { dataset: dataset({ train: [["a", "IT IS <COMMA> <NOISE> US", tone(0.3)]] }) };
    const { save_dir, root } = await voicecraft({ ...flags, lowercase: true });
    assert.equal(contents(root)["phonemes/a.txt"], "ɪ ɾ _ ɪ z , _ <NOISE> _ ʌ s");
    const { status, stderr } = await voicecraft({ ...flags, save_dir });
    assert.match(stderr, /phonemes that were made with --lowercase/);
    assert.equal(status, 1);
  });

  it("knows its codec by a record of version 1, and so does decode", async () => {
    const flags = { dataset: dataset(splits) };
    const { save_dir, root } = await voicecraft(flags);
    copyFileSync(fixtures("recipes/v1.made-with.json"), join(root, "made-with.json"));
    const out = join(scratch(), "heard.wav");
    await succeed(["decode", join(root, CODES, "other.txt"), "--out", out]);
    assert.equal((await readAudio(out)).samples.length, 15 * 320);
    assert.match((await voicecraft({ ...flags, save_dir, codebooks: 2 })).stderr, /holds codes of another model/);
    assert.match((await voicecraft({ ...flags, save_dir })).stderr, /3 already done/);
  });

  it("leaves alone one that a newer speechtok wrote", async () => {
    const flags = { dataset: dataset(splits) };
    const { save_dir, root } = await voicecraft({ ...flags, split: "train" });
    const madeWith = JSON.parse(contents(root)["made-with.json"]);
    assert.equal(madeWith.version, 1);
    writeFileSync(join(root, "made-with.json"), JSON.stringify({ ...madeWith, version: 2 }));
    const before = contents(root);
    const { status, stderr } = await voicecraft({ ...flags, save_dir });
    assert.match(stderr, /was written by a newer speechtok/);
    assert.deepEqual([status, contents(root)], [1, before]);
  });
});
