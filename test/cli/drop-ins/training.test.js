import assert from "node:assert/strict";
import { copyFileSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { flagsOf, speechtok, succeed } from "../../support/cli.js";
import { hubert, namesIn, ROWS, withManifest } from "../../support/drop-ins.js";
import { golden, linesOf, scratch } from "../../support/files.js";
import { checkNamed } from "../../support/golden.js";

const { options, audio } = checkNamed("hubert-base-kmeans #1");
const tokenize = (out, ...inputs) => ["tokenize", ...inputs, ...flagsOf(options), "--fairseq", "--out", out];
const LABELS = [0, 1].flatMap((rank) => linesOf(hubert(`upstream/test_${rank}_2.km`)));

describe("tokenize --fairseq", () => {
  it("writes each split's labels and manifest, with true counts, and a dictionary of every code", async () => {
    const cwd = withManifest([ROWS[0].replace(/\d+$/, "7"), "gone.flac\t16000", ROWS[1]]);
    writeFileSync(join(cwd, "valid.tsv"), `${golden("audio")}/\n${ROWS[2].split("\t")[0]}\n`);
    const { status, stderr } = await speechtok(tokenize("labels/{split}.km", "test.tsv", "valid.tsv"), { cwd });
    assert.deepEqual(linesOf(cwd, "labels/test.tsv"), [golden("audio"), ROWS[0], "gone.flac\t0", ROWS[1]]);
    assert.deepEqual(linesOf(cwd, "labels/test.km"), [LABELS[0], "", LABELS[1]]);
    assert.deepEqual(linesOf(cwd, "labels/valid.tsv"), [golden("audio"), ROWS[2]]);
    assert.deepEqual(linesOf(cwd, "labels/valid.km"), [LABELS[2]]);
    assert.deepEqual(
      linesOf(cwd, "labels/dict.km.txt"),
      Array.from({ length: 50 }, (_, code) => `${code} 1`),
    );
    assert.match(stderr, /Warning: ref 7 != read 46560.*task\.min_sample_size/s);
    assert.equal(status, 3);
  });

  it("roots the manifest above all inputs, and keeps its rows in step whatever the names", async () => {
    const cwd = scratch();
    for (const name of ["a/x/é b.flac", "a/x/line\nbreak.flac", "a/ xy/c.flac"]) {
      mkdirSync(dirname(join(cwd, name)), { recursive: true });
      copyFileSync(audio[1], join(cwd, name));
    }
    await succeed(tokenize("train.km", "a/x", "a/ xy/c.flac"), { cwd });
    const rows = ["x/line?break.flac\t0", "x/é b.flac\t31680", "./ xy/c.flac\t31680"];
    assert.deepEqual(linesOf(cwd, "train.tsv"), [join(cwd, "a"), ...rows]);
    assert.equal(linesOf(cwd, "train.km").length, 3);
  });

  it("refuses to write over its input, or beside another format", async () => {
    const cwd = withManifest();
    const manifest = readFileSync(join(cwd, "test.tsv"));
    for (const [out, message] of [
      ["{split}.km", /over the input test\.tsv/],
      ["x.npz", /adds files to a \.km/],
    ]) {
      const { status, stderr } = await speechtok(tokenize(out, "test.tsv"), { cwd });
      assert.match(stderr, message);
      assert.deepEqual([status, namesIn(cwd), readFileSync(join(cwd, "test.tsv"))], [2, ["test.tsv"], manifest]);
    }
  });
});
