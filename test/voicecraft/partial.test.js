import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { requireEspeak } from "../text/support.js";
import { contents, dataset, numbered, tone, voicecraft } from "./support.js";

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
