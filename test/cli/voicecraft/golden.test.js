import assert from "node:assert/strict";
import { readdirSync, readFileSync, rmSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { requireEspeak } from "../../support/espeak.js";
import { scratch } from "../../support/files.js";
import { CASE, CODES, contents, GOLDEN, readAsTrainer, voicecraft } from "../../support/voicecraft.js";

const FLAGS = { ...CASE.flags, dataset: join(GOLDEN, "dataset") };
const { "vocab.txt": SCRIPT_VOCAB, ...EXPECTED } = contents(join(GOLDEN, CASE.expected));
const entriesOf = (vocab) => vocab.split("\n").map((line) => [line.split(" ")[1], Number(line.split(" ")[0])]);

function assertGolden({ status, stderr, root }) {
  assert.equal(status, 3, stderr);
  const others = /^(manifest\/(train|validation|test)\.txt|vocab\.txt|made-with\.json)$/;
  const files = Object.entries(contents(root)).filter(([path]) => !others.test(path));
  assert.deepEqual(Object.fromEntries(files), EXPECTED);
  const { vocabulary, ...manifests } = readAsTrainer(root);
  assert.deepEqual(new Set(vocabulary.keys()), new Set(new Map(entriesOf(SCRIPT_VOCAB)).keys()));
  for (const [split, rows] of Object.entries(manifests)) {
    const whole = CASE.rows.filter((row) => row.split === split && row.phonemes && row.frames);
    assert.deepEqual(
      rows,
      whole.map((row) => [row.segment_id, row.frames]),
    );
  }
}

describe("voicecraft, on the script's golden case", () => {
  beforeEach(requireEspeak);

  it("writes the script's files, and the same tree, at any batch size", async () => {
    const settings = [{}, { batch_size: 4, n_workers: 4 }, { batch_size: 64, mega_batch_size: 3, threads: 2 }];
    const runs = await Promise.all(settings.map((flags) => voicecraft({ ...FLAGS, ...flags })));
    for (const run of runs) {
      assertGolden(run);
      assert.deepEqual(contents(run.root), contents(runs[0].root));
    }

    const [{ stdout, stderr }] = runs;
    assert.match(stderr, /Set aside YOU0000000003_S0000022/);
    // From numpy, on the lengths of the script's files.
    assert.match(
      stdout,
      /phn vocab size: 47\n.*\nlongest: 44\nshortest: 1\nmedian: 21.0\n95 percentile longest: 42.8\n/,
    );
    assert.deepEqual(stdout.match(/(?<=^left out: )\d+ \w+ \w+/gm), [
      "1 too short",
      "1 too long",
      "1 set aside",
      "1 forbidden word",
    ]);
  });

  it("keeps whole files on a rerun, makes the others, and refuses another recipe", async () => {
    const { root, save_dir } = await voicecraft(FLAGS);
    const first = contents(root);
    const [cut, gone, empty] = [
      `${CODES}/YOU0000000003_S0000016`,
      `${CODES}/YOU1000000002_S0000010`,
      "phonemes/YOU1000000001_S0000001",
    ].map((stem) => `${stem}.txt`);
    writeFileSync(join(root, cut), first[cut].slice(0, -20));
    rmSync(join(root, gone));
    writeFileSync(join(root, empty), "");
    const kept = Object.keys(EXPECTED).filter((path) => ![cut, gone, empty].includes(path));
    const stamps = () => kept.map((path) => statSync(join(root, path))).map(({ ino, mtimeMs }) => [ino, mtimeMs]);
    const before = stamps();

    const again = await voicecraft({ ...FLAGS, save_dir });
    assert.match(again.stdout, new RegExp(`kept from an earlier run: ${kept.length}\n`));
    assert.deepEqual([again.status, contents(root), stamps()], [3, first, before]);

    for (const [flags, message] of [
      [{ codebooks: 2 }, /holds codes of another model.*--save_dir/],
      [{ language: "de" }, /holds phonemes of the language en-us/],
    ]) {
      const refused = await voicecraft({ ...FLAGS, ...flags, save_dir });
      assert.match(refused.stderr, message);
      assert.deepEqual([refused.status, contents(root)], [1, first]);
    }
  });

  it("keeps the ids of --vocab, reports new tokens, and warns past 100 ids", async () => {
    const given = entriesOf(SCRIPT_VOCAB).filter(([token]) => token !== "ð" && token !== "oʊ");
    const vocab = join(scratch(), "vocab.txt");
    writeFileSync(vocab, `\uFEFF${[...given, ["unused", 98]].map(([token, id]) => `${id} ${token}\r\n`).join("")}\r\n`);
    const { root, stderr } = await voicecraft({ ...FLAGS, vocab });
    assert.deepEqual(readAsTrainer(root).vocabulary, new Map([...given, ["unused", 98], ["oʊ", 99], ["ð", 100]]));
    assert.match(stderr, /New tokens.* oʊ \(99\) ð \(100\)\n.*--text_vocab_size 101 /);
    assert.equal(readFileSync(vocab, "utf8").includes("ð"), false);
  });

  it("refuses wrong rates and names before it writes anything", async () => {
    const cases = [
      [{ model_sr: 24000 }, 2, /--model_sr is 24000, but the model's is 16000/],
      [{ downsample_rate: 640 }, 2, /--downsample_rate is 640, but the model's is 320/],
      [{ model_code_sr: 75 }, 2, /--model_code_sr is 75, but the model's is 50/],
      [{ dataset_size: ".." }, 2, /must be a name/],
      [{ dataset_size: "xl" }, 1, /config named xl.*xs/],
      [{ dataset: join(GOLDEN, "../audio") }, 1, /no transcripts/],
    ];
    for (const [flags, status, message] of cases) {
      const run = await voicecraft({ ...FLAGS, ...flags });
      assert.match(run.stderr, message);
      assert.deepEqual([run.status, readdirSync(run.save_dir)], [status, []]);
    }
  });
});
