import assert from "node:assert/strict";
import { cpSync, mkdirSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { dirname, join, relative } from "node:path";
import fc from "fast-check";
import { cachePath } from "../../dist/core/index.js";
import { describeVad } from "../../dist/corpus/segmenting/scans.js";
import { scanAudio } from "../../dist/engine/long-audio.js";
import { readAudio } from "../../dist/index.js";
import { vadWeights } from "../../dist/setup/vad-weights.js";
import { BIN, jsonLines, speechtok, startNode, succeed } from "../support/cli.js";
import { ROOT, saved, scratch } from "../support/files.js";
import { assertClose, WHOLE } from "../support/golden.js";
import { killAfter } from "../support/kills.js";
import { readNpy } from "../support/npy.js";
import { writeTree } from "../support/sandbox.js";
import { EAGER, exported, ONE_THREAD_MODEL, rowsInParts } from "../support/store.js";
import { wavBytes } from "../support/wav.js";

const vadCase = (name) => join(ROOT, "test/golden/real/vad", name);
const SPEECH = vadCase("speech.flac");
const [FREE, AT_MOST_15] = JSON.parse(readFileSync(vadCase("case.json"), "utf8")).checks.map((each) => each.segments);

const spanOf = ({ offset, duration }, rate = 16000) => {
  const first = Math.trunc(offset * rate);
  return [first, first + Math.trunc(duration * rate)];
};

describe("--segment", () => {
  const env = { SPEECHTOK_CACHE: scratch() };
  const rowsOf = async (...args) => jsonLines((await succeed(args, { env })).stdout);
  const tokenize = (...args) => ["tokenize", ...args, ...ONE_THREAD_MODEL];
  const idsAndTokens = (rows) => rows.map(({ id, tokens }) => [id, tokens]);
  const folderOf = (files) => {
    const folder = scratch();
    writeTree(folder, files);
    return folder;
  };
  let speech;

  before(async () => {
    const weights = await vadWeights();
    const copy = join(env.SPEECHTOK_CACHE, relative(cachePath(), weights));
    mkdirSync(dirname(copy), { recursive: true });
    cpSync(weights, copy);
    speech = (await readAudio(SPEECH)).samples;
  });

  it("has the probabilities of Silero's package", async () => {
    const { probabilities } = await scanAudio(SPEECH, { vad: await describeVad(await vadWeights()) });
    assertClose(probabilities, readNpy(vadCase("probabilities.npy")).data, 1e-4);
  });

  it("has the segments of Silero's package, when no pauses are joined", async () => {
    for (const [most, expected] of [
      [86_400, FREE],
      [15, AT_MOST_15],
    ]) {
      const rows = await rowsOf("segment", SPEECH, "--join-pauses", 0, "--max-segment", most);
      assert.deepEqual(
        rows.map((row) => spanOf(row)),
        expected,
      );
    }
  });

  it("joins those less than a second apart, and names each by its milliseconds", async () => {
    const rows = await rowsOf("segment", SPEECH);
    const groups = [
      [0, 3],
      [4, 4],
      [5, 6],
      [7, 7],
      [8, 9],
    ];
    assert.deepEqual(
      rows.map((row) => spanOf(row)),
      groups.map(([first, last]) => [FREE[first][0], FREE[last][1]]),
    );
    assert.equal(rows[0].id, "speech_1058-8510");
  });

  for (const [sampleRate, how] of [
    [16_000, "vad"],
    [22_050, "vad"],
    [44_100, 7.3],
  ]) {
    it(`${how} at ${sampleRate} Hz: gives the tokens of files that were cut beforehand, and of its own manifest`, async () => {
      const { samples } = await readAudio(SPEECH, { sampleRate });
      const wav = (first, end) => wavBytes(samples.subarray(first, end), { sampleRate, float: true });
      const [talk, manifest] = [saved("talk.wav", wav()), join(scratch(), "cuts.jsonl")];
      await succeed(["segment", talk, "--segment", how, "--out", manifest], { env });
      const cuts = jsonLines(readFileSync(manifest, "utf8"));
      const files = cuts.map((cut) => saved(`${cut.id}.wav`, wav(...spanOf(cut, sampleRate))));
      const expected = idsAndTokens(await rowsOf(...tokenize(...files)));
      const rows = await rowsOf(...tokenize(talk, "--segment", how));
      assert.ok(rows.length >= 5);
      assert.deepEqual(idsAndTokens(rows), expected);
      assert.deepEqual(idsAndTokens(await rowsOf(...tokenize(manifest))), expected);
      for (const [index, { recording, start, end }] of rows.entries()) {
        const span = [start, end].map((seconds) => Math.round(seconds * sampleRate));
        assert.deepEqual([recording, span], ["talk", spanOf(cuts[index], sampleRate)]);
      }
    });
  }

  it("writes each shard's cuts to its own file", async () => {
    const out = join(scratch(), "cuts-{shard}.jsonl");
    await succeed(["segment", ...WHOLE.audio, "--segment", 2, "--shard", "1/2", "--out", out]);
    assert.match(readFileSync(out.replace("{shard}", "1"), "utf8"), /^\{"id":/);
  });

  it("counts recordings for --shard and --limit, and segments for the durations", async () => {
    const folder = folderOf(
      Object.fromEntries(["a", "b", "c"].map((id) => [`${id}.wav`, wavBytes(speech.subarray(0, 40_000))])),
    );
    const ids = async (...flags) => (await rowsOf("segment", folder, "--segment", 2, ...flags)).map(({ id }) => id);
    assert.deepEqual(await ids("--limit", 1), ["a_0-2000", "a_2000-2500"]);
    assert.deepEqual(await ids("--min-duration", 1), ["a_0-2000", "b_0-2000", "c_0-2000"]);
    const shards = [await ids("--shard", "0/2"), await ids("--shard", "1/2")];
    assert.deepEqual(shards.flat().sort(), await ids());
    assert.deepEqual(shards.map(({ length }) => length).sort(), [2, 4]);
  });

  it("names a recording with no speech, and gives no row of one that is damaged at its end", async () => {
    const flac = readFileSync(SPEECH);
    const folder = folderOf({
      "cut.flac": flac.subarray(0, -3000),
      "good.flac": flac,
      "quiet.wav": wavBytes(new Float32Array(48_000)),
    });
    const { status, stdout, stderr } = await speechtok(tokenize(folder, "--segment", "vad"), { env });
    assert.equal(status, 3, stderr);
    assert.deepEqual([...new Set(jsonLines(stdout).map(({ recording }) => recording))], ["good"]);
    assert.match(stderr, /cut\.flac.*no rows to discard/);
    assert.match(stderr, /No speech was found in quiet /);
    assert.match(stderr, /1 recording had no speech/);
  });

  it("takes a recording's segments out of a store when that recording turns out damaged", async () => {
    const flac = readFileSync(SPEECH);
    const [folder, store] = [folderOf({ "a.flac": flac, "b.flac": flac }), scratch()];
    const job = tokenize(folder, "--segment", 20, "--out", store);
    await succeed(job);
    writeFileSync(join(folder, "a.flac"), flac.subarray(0, -3000));
    assert.equal((await speechtok(job)).status, 3);
    const rows = jsonLines((await exported(store, ["jsonl"], { partial: true }))["x.jsonl"].toString());
    assert.deepEqual(
      rows.filter(({ tokens }) => tokens?.length).map(({ recording }) => recording),
      ["b", "b", "b"],
    );
  });

  it("records its settings, and refuses a rerun with others", async () => {
    const store = scratch();
    await succeed(tokenize(SPEECH, "--segment", "vad", "--out", store), { env });
    assert.match(readFileSync(join(store, "_recipe.json"), "utf8"), /Silero VAD 6\.3/);
    for (const flags of [[], ["--segment", 10], ["--segment", "vad", "--join-pauses", 0]]) {
      const { status, stderr } = await speechtok(tokenize(SPEECH, ...flags, "--out", store), { env });
      assert.notEqual(status, 0);
      assert.match(stderr, /--segment vad --max-segment 30 --join-pauses 1/);
    }
    assert.equal((await rowsInParts(store)).length, 5);
  });

  it("cuts for features and for training too", async () => {
    const encoder = ["--encoder", WHOLE.options.encoder, "--layer", 1, "--segment", 20];
    const [store, centres] = [scratch(), join(scratch(), "km.npy")];
    await succeed(["features", SPEECH, ...encoder, "--out", store]);
    assert.deepEqual(
      (await rowsInParts(store)).map(({ start }) => start),
      [0, 20, 40],
    );
    await succeed(["train", "kmeans", SPEECH, ...encoder, "--clusters", 8, "--out", centres]);
    const rows = await rowsOf("tokenize", SPEECH, ...encoder, "--quantizer", centres);
    assert.equal(new Set(rows.flatMap(({ tokens }) => tokens)).size, 8);
  });

  describe("subtitles", () => {
    const SRT = "1\n00:00:01,000 --> 00:00:02,500\n<i>Déjà</i> vu,\nagain\n\n2\n00:00:03,250 --> 00:00:04,000\n42\n";
    const VTT =
      "WEBVTT\n\nNOTE a remark\n\n00:03.250 --> 00:04.000 align:start\n42\n\nfirst\n00:01.000 --> 00:02.500\nDéjà vu, <b>again</b>\n";
    const FILES = {
      "a.srt": SRT,
      "b.en.vtt": VTT,
      "c.srt": `\ufeff${SRT.replaceAll("\n", "\r\n")}`,
      "d.srt": Buffer.from(`\ufeff${SRT}`, "utf16le"),
      "e.srt": SRT.replaceAll("\n\n", "\n"),
      "f.srt": SRT.replaceAll("\n", "\r\r\n"),
      "g.vtt": "WEBVTT\n\n00:03.250 --> 00:04.000\n42\n\nNOTE a\nremark\n\n00:01.000 --> 00:02.500\nDéjà vu,\n\nagain",
    };
    const withAudio = (files) =>
      folderOf({
        ...files,
        ...Object.fromEntries(
          Object.keys(files).map((name) => [`${name[0]}.wav`, wavBytes(speech.subarray(0, 80_000))]),
        ),
      });

    it("give the cuts and their text, however they were saved", async () => {
      const { stdout, stderr } = await succeed(["segment", withAudio(FILES), "--segment", "subtitles"]);
      const rows = jsonLines(stdout);
      assert.doesNotMatch(stderr, /Warning|Skipped/);
      assert.deepEqual(
        rows.map((row) => [row.id, spanOf(row), row.text]),
        [..."abcdefg"].flatMap((id) => [
          [`${id}_1000-2500`, [16_000, 40_000], "Déjà vu, again"],
          [`${id}_3250-4000`, [52_000, 64_000], "42"],
        ]),
      );
    });

    it("lose no cue without a word", async () => {
      const folder = withAudio({
        "a.srt": SRT.replace(" --> 00:00:04", " -> 00:00:04"),
        "b.srt": "",
        "c.srt": SRT.replace("04,000", "03,250"),
        "d.srt": SRT.replace("04,000", "09,000"),
      });
      const { status, stdout, stderr } = await speechtok(["segment", folder, "--segment", "subtitles"]);
      assert.deepEqual([status, jsonLines(stdout).map(({ id }) => id)], [3, ["c_1000-2500", "d_1000-2500"]]);
      for (const said of [
        /a\.srt, line 7/,
        /b\.srt: There is no cue/,
        /c\.srt: The cue at 3\.25 s/,
        /d_3250-9000.*outside/,
      ])
        assert.match(stderr, said);
    });

    it("set a recording aside if they are missing or wrong, with the line", async () => {
      const folder = withAudio({ "a.srt": SRT, "b.bak": "", "c.srt": SRT.replace("00:00:04,000", "soon") });
      const { status, stdout, stderr } = await speechtok(tokenize(folder, "--segment", "subtitles"));
      assert.deepEqual([status, jsonLines(stdout).length], [3, 2]);
      assert.match(stderr, /b\.wav: There are no subtitles beside it/);
      assert.match(stderr, /c\.srt, line 7/);
    });
  });

  it("keeps the finished segments of a recording through kills, and ends in the bytes of one clean run", async () => {
    const [folder, clean, store] = [scratch(), scratch(), scratch()];
    for (const id of "abcdef") symlinkSync(SPEECH, join(folder, `${id}.flac`));
    const job = (out) => tokenize(folder, "--segment", "vad", "--max-segment", 0.8, "--out", out);
    await succeed(job(clean), { env });
    const total = (await rowsInParts(clean)).length;
    const counts = [];
    for (const draw of fc.sample(fc.noBias(fc.integer({ min: 1, max: 60 })), { seed: 20, numRuns: 6 })) {
      const killer = killAfter(1, draw % 3 ? /\.parquet$/ : /\.state$/, draw);
      const { signal } = await startNode([killer, BIN, ...job(store)], { env: { ...env, ...EAGER.env } }).ended;
      if (signal) counts.push(new Set((await rowsInParts(store)).map(({ id }) => id)).size);
    }
    assert.ok(
      counts.some((count) => count % (total / 6) > 0),
      `the kills left ${counts} of ${total} rows`,
    );
    await succeed(job(store), { env });
    const formats = ["npz", "jsonl", "parquet"];
    assert.deepEqual(await exported(store, formats), await exported(clean, formats));
  });
});
