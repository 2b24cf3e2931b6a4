import assert from "node:assert/strict";
import { once } from "node:events";
import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout } from "node:timers/promises";
import { BIN, speechtok, startNode, succeed } from "../../support/cli.js";
import { assertStacks, hubert, namesIn, ROWS, withManifest } from "../../support/drop-ins.js";
import { golden, linesOf } from "../../support/files.js";
import { CHUNKED, checkNamed } from "../../support/golden.js";
import { killAfterRename } from "../../support/kills.js";
import { readNpy, readNpz } from "../../support/npy.js";

const fairseqDump = ({ encoder = hubert("encoder.pt"), layer = 2, nshard = 1, rank = 0, out = "out" } = {}) => [
  ...["dump-hubert-feature", ".", "test"],
  ...[encoder, layer, nshard, rank, out],
];
const repcodecDump = (...flags) => ["dump-feature", "--tsv_path", "test.tsv", "--feat_dir", "out", ...flags];

describe("the dump commands", () => {
  it("take flags and numbers as argparse does, and log as the original", async () => {
    const cwd = withManifest();
    const flags = [
      "--model=data2vec",
      "--t",
      "test.tsv",
      "--ckpt",
      CHUNKED.options.encoder,
      "--layer=03",
      "--feat",
      "{split}",
    ];
    const { stdout, stderr } = await succeed(["dump-feature", ...flags, "--max", "32_000", "--use", "--threads=1"], {
      cwd,
    });
    assertStacks(join(cwd, "{split}/0_1.npy"), await readNpz(CHUNKED.features));
    assert.equal(stdout, "");
    assert.match(stderr, /^(\d{4}-\d\d-\d\d \d\d:\d\d:\d\d \| INFO \| dump_feature \| .*\n)+$/);
    assert.match(stderr, /layer 3 of .*max_chunk = 32000.*on the CPU.*finished successfully\n$/s);
  });

  it("take a whole file through Whisper, whatever --max_chunk is", async () => {
    const cwd = withManifest();
    const { options, features } = checkNamed("whisper #1");
    const model = ["--model_type", "whisper", "--whisper_root", "unused", "--whisper_name", options.encoder];
    await succeed(repcodecDump(...model, "--layer", options.layer, "--max_chunk", 16000), { cwd });
    assertStacks(join(cwd, "out/0_1.npy"), await readNpz(features));
  });

  it("give the model's own output for the layer final", async () => {
    const cwd = withManifest(ROWS.slice(0, 1));
    const { options, features } = checkNamed("hubert-large #2");
    const { stderr } = await succeed(fairseqDump({ encoder: options.encoder, layer: "final" }), { cwd });
    await succeed(["features", "test.tsv", "--encoder", options.encoder, "--layer", "final", "--out", "x.npz"], {
      cwd,
    });
    assertStacks(join(cwd, "out/test_0_1.npy"), await readNpz(join(cwd, "x.npz")));
    const [lastBlock] = await readNpz(features);
    assert.ok(
      readNpy(join(cwd, "out/test_0_1.npy")).data.some((value, at) => Math.abs(value - lastBlock.data[at]) > 0.1),
    );
    assert.match(stderr, /layer final/);
  });

  it("keep a bad row's place, warn of a count over 160 off, and heed LOGLEVEL", async () => {
    const off = (row, by) => row.replace(/\d+$/, (count) => Number(count) + by);
    const cwd = withManifest([off(ROWS[0], 160), "gone.flac\t16000", off(ROWS[1], -161), ROWS[0]]);
    const { status, stderr } = await speechtok(fairseqDump(), { cwd, env: { LOGLEVEL: "warning" } });
    assert.equal(status, 3);
    const [first, second] = await readNpz(hubert("features.npz"));
    assertStacks(join(cwd, "out/test_0_1.npy"), [first, { shape: [0], data: [] }, second, first]);
    assert.match(stderr, /^.*ERROR.*gone\.flac.*\n.*WARNING.*ref 31519 != read 31680 \(.*4970-29095-0013\.flac\).*\n$/);
    assert.match((await speechtok(fairseqDump(), { cwd, env: { LOGLEVEL: "CRITICAL" } })).stderr, /^.*gone\.flac.*\n$/);
  });

  it("write an empty shard, which can be labelled", async () => {
    const cwd = withManifest();
    await succeed(fairseqDump({ nshard: 10 }), { cwd });
    assertStacks(join(cwd, "out/test_0_10.npy"), []);
    await succeed(["dump-km-label", "out", "test", hubert("km.bin"), 10, 0, "out"], { cwd });
    assert.deepEqual(linesOf(cwd, "out/test_0_10.km"), []);
  });

  const typed = (type, flag, encoder) => repcodecDump("--model_type", type, flag, encoder, "--layer", 2);
  const REFUSALS = [
    ["layer 0", fairseqDump({ layer: 0 }), 1, /has no layer 0.*Give layer from 1/],
    ["a rank past the last", fairseqDump({ nshard: 2, rank: 2 }), 2, /rank must be from 0 to 1/],
    ["an ambiguous flag", repcodecDump("--whisper", "x"), 2, /ambiguous.*--whisper_root, --whisper_name/],
    ["Whisper without its name", typed("whisper", "--ckpt_path", "x.pt"), 2, /needs --whisper_name/],
    ["HuBERT called data2vec", typed("data2vec", "--ckpt_path", hubert("encoder.pt")), 1, /is a hubert model/],
    ["data2vec called HuBERT", typed("hubert", "--ckpt_path", golden("hf-data2vec/model")), 1, /is a data2vec model/],
    ["HuBERT called Whisper", typed("whisper", "--whisper_name", hubert("encoder.pt")), 1, /is a hubert model/],
  ];
  for (const [what, args, status, message] of REFUSALS) {
    it(`refuse ${what}`, async () => {
      const cwd = withManifest();
      const run = await speechtok(args, { cwd });
      assert.match(run.stderr, message);
      assert.deepEqual([run.status, namesIn(cwd)], [status, ["test.tsv"]]);
    });
  }

  describe("when killed", () => {
    const visible = (cwd) => namesIn(cwd).filter((name) => !name.startsWith("."));
    const withEarlierDump = (rows) => {
      const cwd = withManifest(rows);
      for (const extension of ["npy", "len"]) writeFileSync(join(cwd, `test_0_1.${extension}`), "earlier");
      return cwd;
    };

    it("midway, leave the earlier dump and nothing else in sight", async () => {
      const cwd = withEarlierDump(Array(20_000).fill(ROWS[3]));
      const { child } = startNode([BIN, ...fairseqDump({ out: "." })], { cwd });
      const hasFrames = (name) => /\.spool\/.*part-.*\.partial$/.test(name);
      while (child.exitCode === null && !readdirSync(cwd, { recursive: true }).some(hasFrames)) await setTimeout(20);
      assert.ok(child.kill("SIGKILL"));
      await once(child, "close");
      assert.deepEqual(visible(cwd), ["test.tsv", "test_0_1.len", "test_0_1.npy"]);
      for (const name of visible(cwd).slice(1)) assert.equal(readFileSync(join(cwd, name), "utf8"), "earlier");
    });

    for (const renames of [1, 2]) {
      it(`after ${renames} of the last renames, leave no .npy to pair with a wrong .len`, async () => {
        const cwd = withEarlierDump(ROWS.slice(0, 1));
        const killer = killAfterRename(renames, /^(?!.*\.spool)/);
        const { signal } = await startNode([killer, BIN, ...fairseqDump({ out: "." })], { cwd }).ended;
        assert.deepEqual([signal, visible(cwd)], ["SIGKILL", ["test.tsv", "test_0_1.len"]]);
      });
    }
  });
});
