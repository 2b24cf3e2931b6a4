// What release 0.1.0 computed, printed and left on the disk. These fixtures were made by that release.

import assert from "node:assert/strict";
import { hash } from "node:crypto";
import { cpSync, readFileSync, realpathSync, statSync, utimesSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { flagsOf, jsonLines, speechtok, succeed } from "../support/cli.js";
import { requireEspeak } from "../support/espeak.js";
import { fixtures, scratch } from "../support/files.js";
import { expectedTokens, MODEL, WHOLE } from "../support/golden.js";
import { commandFields, lostFields } from "../support/result-fields.js";
import { writeTree } from "../support/sandbox.js";
import { submitter } from "../support/submit.js";
import { CODES, GOLDEN, readAsTrainer, voicecraft } from "../support/voicecraft.js";

function copyOf(fixture, name) {
  const path = join(scratch(), name);
  cpSync(fixtures(fixture), path, { recursive: true });
  return path;
}

describe("the commands of release 0.1.0", () => {
  it("print JSON with every field that it had", async () => {
    const { commands } = JSON.parse(readFileSync(fixtures("result-fields.json"), "utf8"));
    assert.deepEqual(lostFields(commands, await commandFields(speechtok)), []);
  });
});

describe("work that release 0.1.0 left half done", () => {
  it("goes on in a store whose job was killed", async () => {
    const [store, corpus] = [copyOf("store-v1-killed", "store"), scratch()];
    for (const [index, clip] of WHOLE.audio.entries()) {
      cpSync(clip, join(corpus, `${index}.flac`));
      // That release knew a file by its name, size and time.
      utimesSync(join(corpus, `${index}.flac`), 1_700_000_000, 1_700_000_000);
    }
    assert.match((await succeed(["tokenize", corpus, ...MODEL, "--out", store])).stderr, /Done: 2 .* 2 already done/);
    const rows = jsonLines((await succeed(["export", store])).stdout);
    assert.deepEqual(
      rows.map(({ tokens }) => tokens),
      await expectedTokens(),
    );
  });

  it("goes on with the shards of a submitted job that have no receipt", async () => {
    const cwd = realpathSync(scratch());
    const { encoder, layer, quantizer } = WHOLE.options;
    const tokenizer = { encoder, layer, quantizer, maxChunk: 0 };
    const job = { task: "tokenize", inputs: WHOLE.audio, corpus: {}, tokenizer, out: "{shard}.km" };
    // The receipt holds a hash of the job, which includes paths of this machine.
    const key = hash("sha256", JSON.stringify([cwd, job, 2])).slice(0, 16);
    const receipts = `.{shard}.km.${hash("sha256", join(cwd, job.out)).slice(0, 16)}.receipts`;
    writeTree(cwd, { "0.km": "", [`${receipts}/0`]: `${key} 3\n` });
    const inner = ["tokenize", ...job.inputs, ...flagsOf({ ...tokenizer, out: job.out })];
    const { status, array } = await submitter(cwd)(["--shards", 2, "--wait", "--", ...inner]);
    assert.deepEqual([status, array], [3, "1"]);
  });

  describe("in a VoiceCraft tree with one of two shards", () => {
    beforeEach(requireEspeak);
    const dataset = join(GOLDEN, "dataset");

    for (const [title, shard] of [
      ["goes on with the other shard", "1/2"],
      ["goes on as one run", undefined],
    ]) {
      it(title, async () => {
        const root = copyOf("voicecraft-v1-one-shard", "xs");
        // The shard's record starts with a hash of the job, which includes the dataset's path on this machine.
        const record = join(root, ".shards/0-of-2.jsonl");
        const key = hash("sha256", JSON.stringify([dataset, null, null, "xs", "en-us", false, 35]));
        writeFileSync(record, readFileSync(record, "utf8").replace(/^\w+/, key));
        const inodeOfCodes = () => statSync(join(root, CODES, "YOU0000000003_S0000016.txt")).ino;
        const before = inodeOfCodes();

        await voicecraft({ dataset, save_dir: join(root, ".."), shard });
        const { vocabulary: _, ...manifests } = readAsTrainer(root);
        const { vocabulary: __, ...expected } = readAsTrainer((await voicecraft({ dataset })).root);
        assert.deepEqual(manifests, expected);
        assert.equal(inodeOfCodes(), before);
      });
    }
  });
});
