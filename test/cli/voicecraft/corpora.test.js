import assert from "node:assert/strict";
import { existsSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { BIN, startNode } from "../../support/cli.js";
import { faultyEspeak, requireEspeak } from "../../support/espeak.js";
import { scratch, sharedData } from "../../support/files.js";
import { killAfterRename } from "../../support/kills.js";
import {
  argumentsFor,
  CODES,
  contents,
  dataset,
  numbered,
  readAsTrainer,
  tone,
  voicecraft,
} from "../../support/voicecraft.js";

describe("voicecraft, on other corpora", () => {
  beforeEach(requireEspeak);

  it("makes of LibriSpeech a tree that the trainer can read", async function () {
    const folder = sharedData(this, "librispeech");
    const { status, stderr, root } = await voicecraft({ dataset: folder, dataset_size: "libri" });
    assert.equal(status, 0, stderr);
    const { vocabulary, ...manifests } = readAsTrainer(root);
    assert.ok(Math.max(...vocabulary.values()) < 100);
    const files = readdirSync(folder, { recursive: true }).filter((path) => path.endsWith(".flac"));
    for (const [split, subset] of Object.entries({ train: "train-", validation: "dev-", test: "test-" })) {
      const expected = files.filter((path) => path.startsWith(subset));
      const frames = new Map(manifests[split]);
      assert.ok(expected.length > 0);
      assert.equal(frames.size, expected.length);
      for (const path of expected) {
        // The sample count in a FLAC header.
        const samples = readFileSync(join(folder, path)).readUInt32BE(22);
        assert.ok(Math.abs(frames.get(/([\d-]+)\.flac/.exec(path)[1]) - samples / 320) <= 0.5, path);
      }
    }
  });

  it("takes durations from the samples, keeps odd ids inside the tree, and lists only whole rows", async () => {
    const long = "é".repeat(300);
    const folder = dataset({
      train: [
        ["../../out", "one", tone(0.25)],
        ["/a\tb\n", "two", tone(0.5, 44100)],
        [long, "three", tone(0.2)],
        [`${long}!`, "four", tone(1)],
        ["short", "five", tone(0.199)],
        ["long", "six", tone(1.001)],
        ["blank", "", tone(0.3)],
        ["unspoken", "'", tone(0.3)],
        ["untold", null, tone(0.3)],
        ["short", "again", tone(0.3)],
      ],
      dev_clean: [["v", "seven", tone(0.3)]],
      test_other: [["t", "eight", tone(0.3)]],
    });
    const flags = { dataset: folder, len_cap: 1, "valid-fraction": 0.5, save_dir: join(scratch(), "a/b") };
    const { status, stdout, stderr, root, save_dir } = await voicecraft(flags);
    assert.equal(status, 3, stderr);
    const { train, validation, test } = readAsTrainer(root);
    assert.deepEqual(train.slice(0, 2), [
      ["%2E.%2F..%2Fout", 12],
      ["%2Fa%09b%0A", 25],
    ]);
    assert.deepEqual(
      train.slice(2).map(([, frames]) => frames),
      [10, 50],
    );
    assert.deepEqual([validation, test], [[["v", 15]], [["t", 15]]]);
    const files = contents(join(save_dir, "../.."));
    assert.deepEqual(
      Object.keys(files).filter((path) => !path.startsWith("a/b/xs/")),
      [],
    );
    assert.equal(files["a/b/xs/phonemes/short.txt"], "f aɪ v");
    assert.deepEqual(
      [`${CODES}/short`, `${CODES}/long`, "phonemes/blank", `${CODES}/blank`].map((stem) =>
        existsSync(join(root, `${stem}.txt`)),
      ),
      [false, false, false, true],
    );
    assert.match(stdout, /1 too short.*1 too long.*1 set aside.*1 no transcript.*2 nothing to speak/s);
    assert.match(stderr, /--valid-fraction was not used/);

    await voicecraft(flags);
    assert.deepEqual(contents(join(save_dir, "../..")), files);
  });

  it("sets aside a text on which espeak-ng crashes, and keeps its codes", async () => {
    const folder = dataset({
      train: [
        ["a", "crash", tone(0.3)],
        ["b", "fine", tone(0.3)],
      ],
    });
    const { status, stderr, root } = await voicecraft({ dataset: folder }, { env: faultyEspeak() });
    assert.equal(status, 3);
    assert.match(stderr, /Set aside a: espeak-ng failed.*--valid-fraction 0.01 fills it/s);
    assert.deepEqual([readAsTrainer(root).train, readdirSync(join(root, CODES))], [[["b", 15]], ["a.txt", "b.txt"]]);
  });

  it("leaves only whole files when killed, and then ends as if it never was", async () => {
    const flags = { dataset: dataset({ train: numbered(300, tone(0.3)) }), "valid-fraction": 0.1 };
    const straight = await voicecraft(flags);
    assert.equal(straight.status, 0, straight.stderr);
    const { train, validation } = readAsTrainer(straight.root);
    assert.deepEqual([train.length, validation.length, new Map([...train, ...validation]).size], [270, 30, 300]);
    const expected = contents(straight.root);

    const save_dir = scratch();
    const root = join(save_dir, "xs");
    const midway = killAfterRename(20, new RegExp(`${CODES}/u\\d+\\.txt$`));
    assert.equal((await startNode([midway, BIN, ...argumentsFor({ ...flags, save_dir })]).ended).signal, "SIGKILL");
    assert.ok(!existsSync(join(root, "vocab.txt")));
    const visible = Object.entries(contents(root)).filter(([path]) => !/(^|\/)\./.test(path));
    for (const [path, content] of visible) assert.equal(content, expected[path], path);

    const reruns = await Promise.all([1, 2].map(() => voicecraft({ ...flags, save_dir })));
    assert.deepEqual([reruns.map(({ status }) => status), contents(root)], [[0, 0], expected]);
  });
});
