import assert from "node:assert/strict";
import { copyFileSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { speechtok, succeed } from "../../support/cli.js";
import { hubert, namesIn, ROWS, withManifest } from "../../support/drop-ins.js";
import { golden, linesOf, sharedData } from "../../support/files.js";
import { readNpy } from "../../support/npy.js";

const REPCODEC = ["repcodec", ".", "--model", hubert("repcodec.pkl"), "--tsv_path", "test.tsv"];
const CONFIG = ["--model_config_path", hubert("repcodec.yaml")];

/** The original's first shard as the only one, under both naming schemes. */
function withDump(rows, lengths) {
  const cwd = withManifest(rows);
  for (const stem of ["0_1", "test_0_1"]) {
    copyFileSync(hubert("upstream/0_2.npy"), join(cwd, `${stem}.npy`));
    writeFileSync(join(cwd, `${stem}.len`), lengths);
  }
  return cwd;
}

describe("dump-km-label and repcodec", () => {
  it("keep the place of an utterance with no frames, and let no batch size change a token", async () => {
    const cwd = withDump([ROWS[0], "bad one.flac\t1", ROWS[1]], "145\n0\n98\n");
    const labelled = await speechtok(["dump-km-label", ".", "test", hubert("km.bin"), 1, 0, "."], { cwd });
    assert.deepEqual(linesOf(cwd, "test_0_1.km"), linesOf(hubert("upstream/test_0_2.km")).toSpliced(1, 0, ""));
    assert.match(labelled.stderr, /test_0_1\.len, line 2: It has no frames/);

    const tokenized = await speechtok([...REPCODEC, "--batch_size", 8, "--use_gpu"], { cwd });
    const [, first, second] = linesOf(hubert("upstream/tokens"));
    assert.deepEqual(linesOf(cwd, "tokens"), [golden("audio"), first, "bad one.flac\t", second]);
    assert.match(tokenized.stderr, /give --model_config_path.*Running on.*Set aside bad one/s);
    assert.deepEqual([labelled.status, tokenized.status], [3, 3]);
  });

  it("set aside features that are not finite", async () => {
    const cwd = withDump([], "145\n98\n");
    const bytes = readFileSync(join(cwd, "test_0_1.npy"));
    bytes.writeFloatLE(Number.NaN, 1000);
    writeFileSync(join(cwd, "test_0_1.npy"), bytes);
    const { status } = await speechtok(["dump-km-label", ".", "test", hubert("km.bin"), 1, 0, "."], { cwd });
    assert.deepEqual([status, linesOf(cwd, "test_0_1.km")], [3, linesOf(hubert("upstream/test_0_2.km")).with(0, "")]);
  });

  it("refuse a manifest of another length, and a missing shard, before writing", async () => {
    const cwd = withDump(ROWS, "145\n98\n");
    const before = namesIn(cwd);
    for (const [flags, message] of [
      [CONFIG, /test\.tsv has 4 utterances, but the features are of 2/],
      [["--n_shard", 2], /0_2\.npy does not exist/],
    ]) {
      const { status, stderr } = await speechtok([...REPCODEC, ...flags], { cwd });
      assert.match(stderr, message);
      assert.deepEqual([status, namesIn(cwd)], [1, before]);
    }
  });

  it("label fairseq's own sample by the nearest centre, and refuse centres of another width", async function () {
    const cwd = withManifest();
    const sample = (name) => sharedData(this, "upstream/fairseq_hubert", name);
    for (const extension of ["npy", "len"]) {
      copyFileSync(sample(`sample.base.L9.${extension}`), join(cwd, `x_0_1.${extension}`));
    }
    // With the frames themselves as centres, each one's label is its position.
    await succeed(["dump-km-label", ".", "x", sample("sample.base.L9.npy"), 1, 0, "."], { cwd });
    const [frames] = readNpy(sample("sample.base.L9.npy")).shape;
    assert.deepEqual(linesOf(cwd, "x_0_1.km"), [Array.from({ length: frames }, (_, index) => index).join(" ")]);

    const { status, stderr } = await speechtok(["dump-km-label", ".", "x", hubert("km.bin"), 1, 0, "."], { cwd });
    assert.match(stderr, /km\.bin takes frames of width 48, but .*x_0_1\.npy gives width 768/);
    assert.equal(status, 1);
  });
});
