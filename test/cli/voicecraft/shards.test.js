import assert from "node:assert/strict";
import { existsSync, rmSync } from "node:fs";
import { join } from "node:path";
import { requireEspeak } from "../../support/espeak.js";
import { scratch } from "../../support/files.js";
import { submitter } from "../../support/submit.js";
import {
  argumentsFor,
  CODES,
  contents,
  dataset,
  GOLDEN,
  numbered,
  readAsTrainer,
  tone,
  voicecraft,
} from "../../support/voicecraft.js";

const forTrainer = (root) =>
  Object.fromEntries(Object.entries(contents(root)).filter(([path]) => !path.startsWith(".shards/")));

describe("voicecraft, in shards", () => {
  beforeEach(requireEspeak);

  it("gives the bytes and statistics of one run, with the shards at once", async () => {
    const flags = { dataset: join(GOLDEN, "dataset") };
    const [whole, save_dir] = [await voicecraft(flags), scratch()];
    const shards = await Promise.all([0, 1, 2].map((index) => voicecraft({ ...flags, save_dir, shard: `${index}/3` })));
    assert.equal(Math.max(...shards.map(({ status }) => status)), whole.status);
    assert.deepEqual(forTrainer(shards[0].root), contents(whole.root));
    assert.equal(shards.map(({ stdout }) => stdout).join(""), whole.stdout);
  });

  it("lets the first row have an id that two shards have, whichever runs first", async () => {
    const rows = numbered(6, tone(0.3));
    const train = [["twice", "first", tone(0.3)], ...rows];
    const flags = { dataset: dataset({ train, test: [["twice", "zhivago joy", tone(0.4)]] }), "valid-fraction": 0.3 };
    const [whole, save_dir] = [await voicecraft(flags), scratch()];
    const early = await voicecraft({ ...flags, save_dir, shard: "1/2" });
    assert.match(early.stderr, /wait for these shards: 0\./);
    assert.ok(!existsSync(join(early.root, "vocab.txt")));
    const late = await voicecraft({ ...flags, save_dir, shard: "0/2" });
    assert.match(late.stderr, /Ids that more than one shard has: 1\./);
    assert.equal(Math.max(early.status, late.status), 3);
    assert.deepEqual(forTrainer(late.root), contents(whole.root));
  });

  it("is submitted until it is merged, and again once its codes are removed", async () => {
    const [save_dir, submit] = [scratch(), submitter()];
    const inner = argumentsFor({ dataset: dataset({ train: numbered(4, tone(0.3)) }), save_dir });
    const outcome = (env) =>
      submit(["--shards", 2, "--wait", "--", ...inner], env).then(({ status, array }) => [status, array]);
    assert.deepEqual(await outcome({ LOST: "0" }), [1, "0-1"]);
    assert.deepEqual(await outcome(), [0, "0"]);
    assert.equal(readAsTrainer(join(save_dir, "xs")).train.length, 4);
    assert.deepEqual(await outcome(), [0, undefined]);
    rmSync(join(save_dir, "xs", CODES), { recursive: true });
    assert.match((await submit(["--shards", 2, "--dry-run", "--", ...inner])).stdout, /--array=0-1\n/);
  });
});
