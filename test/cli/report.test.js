import assert from "node:assert/strict";
import { cpSync, readFileSync, writeFileSync } from "node:fs";
import { basename, join } from "node:path";
import fc from "fast-check";
import { exportStore } from "../../dist/index.js";
import { reportOn } from "../../dist/tasks/judge/report.js";
import { readTextGrid } from "../../dist/tasks/judge/textgrid.js";
import { speechtok, succeed } from "../support/cli.js";
import { saved, scratch } from "../support/files.js";
import { expectedTokens, WHOLE } from "../support/golden.js";
import { ONE_THREAD_MODEL } from "../support/store.js";
import { wavBytes } from "../support/wav.js";

const HOSTILE = `<img src=x onerror="alert('&')">`;
const near = (actual, expected) => assert.ok(Math.abs(actual / expected - 1) < 1e-9, `${actual} is not ${expected}`);

describe("report", () => {
  const folder = scratch();
  const store = join(folder, "store");
  const ids = [HOSTILE, ...WHOLE.audio.slice(1).map((path) => basename(path, ".flac"))];
  let rows;
  before(async () => {
    rows = await expectedTokens();
    const clips = [join(folder, `${HOSTILE}.flac`), ...WHOLE.audio.slice(1), join(folder, "<script>.wav")];
    cpSync(WHOLE.audio[0], clips[0]);
    const manifest = clips.map((path) =>
      JSON.stringify({ audio_filepath: path, text: "</td><script>alert(1)</script>" }),
    );
    writeFileSync(join(folder, "manifest.jsonl"), manifest.join("\n"));
    assert.equal(
      (await speechtok(["tokenize", join(folder, "manifest.jsonl"), ...ONE_THREAD_MODEL, "--out", store])).status,
      3,
    );
  });

  it("counts what the original's tokens show", async () => {
    const report = JSON.parse((await succeed(["report", store, "--json"])).stdout);
    const all = rows.flat();
    const shares = [...new Set(all)].map((code) => all.filter((token) => token === code).length / all.length);
    const runs = rows.flatMap((row) => row.filter((token, at) => token !== row[at - 1])).length;
    assert.deepEqual(
      [report.utterances, report.tokens, report.used, report.collapsed],
      [4, all.length, shares.length, false],
    );
    assert.deepEqual(report.failures.byCode, { AUDIO_NOT_FOUND: 1 });
    near(report.perplexity, Math.exp(-shares.reduce((sum, share) => sum + share * Math.log(share), 0)));
    near(report.runLengths.mean, all.length / runs);
    near(report.bitrate, (all.length * Math.log2(48)) / (3600 * report.hours));
    assert.ok(report.tokensPerSecond > 49.5 && report.tokensPerSecond <= 50);
  });

  it("keeps ids, transcripts and labels as text in a page that loads nothing", async () => {
    const [labels, page] = [join(folder, "labels.tsv"), join(folder, "report.html")];
    writeFileSync(labels, `${ids[1]}\t${rows[1].map(() => "<b>").join()}\n`);
    const run = await succeed(["report", store, "--alignments", labels, "--html", page]);
    assert.match(run.stdout, /3 utterances have no alignment/);
    const text = readFileSync(page, "utf8");
    assert.doesNotMatch(text, /<(script|img|b|link)\b|https?:/);
    for (const shown of ["&#60;img src=x", "&#60;script&#62;alert(1)", "&#60;b&#62;", "<svg"])
      assert.ok(text.includes(shown), shown);
  });

  it("finds a PNMI of 1 for labels that the codes decide, and leaves out one of the wrong length", async () => {
    const labels = join(folder, "decided.tsv");
    const lines = rows.map(
      (row, index) =>
        `${ids[index]}\t${row.slice(index === 2 ? 50 : 0).map((code, at) => `${["AA", "IY"][code % 2]}${at % 3}`)}`,
    );
    writeFileSync(labels, `\uFEFF${lines.join("\r\n")}\r\n\r\n`);
    const { phones } = await reportOn(store, { alignments: [labels], stripStress: true });
    near(phones.pnmi, 1);
    assert.deepEqual([phones.phonePurity, phones.labels, phones.utterances, phones.wrongLength], [1, 2, 3, 1]);
  });

  it("refuses alignments that fit nothing", async () => {
    for (const [name, text, message] of [
      ["other.tsv", "x\ta,b\n", /No alignment has the id/],
      ["few.phn", "a b\n", /1 lines for 5 utterances/],
      ["bad.ctm", "x 1 0.0 0.1 a\nx 1 soon\n", /line 2/],
      ["empty.tsv", "", /no alignments/],
    ]) {
      writeFileSync(join(folder, name), text);
      await assert.rejects(reportOn(store, { alignments: [join(folder, name)] }), {
        code: "ALIGNMENTS_INVALID",
        message,
      });
    }
  });

  it("gives the same figures for a file as for its store, and no times where nothing states them", async () => {
    const pick = ({ utterances, tokens, used, perplexity, codebookSize, frameRate, model, runLengths }) =>
      JSON.stringify([utterances, tokens, used, perplexity, codebookSize, frameRate, model, runLengths]);
    const whole = await reportOn(store, {});
    assert.match(whole.model, /data2vec.*; layer 3; RepCodec; fp32$/);
    for (const extension of ["parquet", "npz", "km", "npy", "bin"]) {
      const out = join(scratch(), `x.${extension}`);
      await exportStore(store, { out });
      assert.equal(pick(await reportOn(out, {})), pick(whole), extension);
    }
    const bare = JSON.parse((await succeed(["report", WHOLE.tokens, "--json"])).stdout);
    assert.deepEqual([bare.tokens, bare.hours, bare.model], [rows.flat().length, null, null]);
    assert.doesNotMatch((await succeed(["report", WHOLE.tokens, "--html"])).stdout, /NaN|null/);
    near((await reportOn(WHOLE.tokens, { frameRate: 50 })).hours, rows.flat().length / 50 / 3600);
  });

  it("takes every --split that is given, and names one that is absent", async () => {
    const table = ["path,split", ...["a", "c", "b"].map((split, index) => `${WHOLE.audio[index]},${split}`)];
    const out = join(scratch(), "store");
    await succeed(["tokenize", saved("all.csv", table.join("\n")), ...ONE_THREAD_MODEL, "--out", out]);
    const both = JSON.parse((await succeed(["report", out, "--split", "a", "--split", "b", "--json"])).stdout);
    assert.deepEqual([both.utterances, both.tokens], [2, rows[0].length + rows[2].length]);
    const { status, stdout, stderr } = await speechtok(["report", out, "--split", "dev", "--split", "a"]);
    assert.match(stderr, /has no split named dev\./);
    assert.deepEqual([status, stdout], [1, ""]);
  });

  it("warns of a collapse", async () => {
    const [silence, out] = [join(scratch(), "silence.wav"), join(scratch(), "store")];
    writeFileSync(silence, wavBytes(new Float32Array(16000 * 20)));
    await succeed(["tokenize", silence, ...ONE_THREAD_MODEL, "--out", out]);
    assert.match((await succeed(["report", out])).stdout, /Warning +The codebook has collapsed/);
  });
});

describe("a TextGrid", () => {
  const path = join(scratch(), "x.TextGrid");
  const long = (labels) =>
    [
      'File type = "ooTextFile"\nObject class = "TextGrid"\n\nxmin = 0\nxmax = 9\ntiers? <exists>\nsize = 2\nitem []:',
      'item [1]:\nclass = "TextTier"\nname = "phone marks"\nxmin = 0\nxmax = 9\npoints: size = 1',
      'points [1]:\nnumber = 1\nmark = "x"',
      `item [2]:\nclass = "IntervalTier"\nname = "phones"\nxmin = 0\nxmax = 9\nintervals: size = ${labels.length}`,
      ...labels.map(
        (label, at) =>
          `intervals [${at + 1}]:\nxmin = ${at}\nxmax = ${at + 0.5}\ntext = "${label.replaceAll('"', '""')}"`,
      ),
    ].join("\n");
  const labels = fc.array(fc.string({ unit: fc.constantFrom(...'aʃ1"!= []') }));

  it("gives any labels back, in UTF-8 or UTF-16", async () => {
    const property = fc.asyncProperty(labels, fc.constantFrom("utf8", "utf16le"), async (given, encoding) => {
      writeFileSync(path, `\uFEFF${long(given).replaceAll("\n", "\r\n")}`, encoding);
      assert.deepEqual(
        await readTextGrid(path),
        given.map((label, start) => ({ start, end: start + 0.5, label: label.trim() })),
      );
    });
    await fc.assert(property, { seed: 1 });
  });

  it("is refused wherever it is cut, and names its tiers", async () => {
    const text = long(["a", "b"]);
    for (let end = 0; end < text.length; end += 7) {
      writeFileSync(path, text.slice(0, end));
      await assert.rejects(readTextGrid(path), { code: "ALIGNMENTS_INVALID" });
    }
    writeFileSync(path, text);
    await assert.rejects(readTextGrid(path, "words"), { message: /--tier one of: "phones"/ });
  });
});
