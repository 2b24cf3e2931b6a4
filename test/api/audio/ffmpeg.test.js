import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { openCorpus, readAudio } from "../../../dist/index.js";
import { findPrograms } from "../../../dist/setup/programs.js";
import { correlation, fixture, fixturePath, joined, refused, samplesOf, shortSamples } from "../../support/audio.js";
import { runScript } from "../../support/cli.js";
import { collect } from "../../support/collect.js";
import { tree } from "../../support/corpus.js";
import { fixtures, golden, saved, scratch, sharedData, skip } from "../../support/files.js";

const SPEECH = golden("audio/4970-29095-0013.flac");
const VIDEO = ["-f", "lavfi", "-i", "testsrc=duration=2:size=64x48:rate=25"];

function convert(name, ...options) {
  const path = join(scratch(), name);
  execFileSync("ffmpeg", ["-loglevel", "error", "-i", SPEECH, ...options, path]);
  return path;
}

describe("audio that takes ffmpeg", () => {
  beforeEach(function () {
    if (findPrograms(["ffmpeg"]).length === 0) skip(this, "ffmpeg is not installed");
  });

  it("is read from a file of any name, from bytes and from a range", async () => {
    const bytes = fixture("short.m4a");
    const samples = await samplesOf(saved("-i concat:a|b.wav", bytes));
    assert.ok(correlation(samples.subarray(0, shortSamples().length), shortSamples()) > 0.9);
    assert.deepEqual(await samplesOf(bytes), samples);
    assert.deepEqual(
      await samplesOf({ path: saved("a.tar", joined("abc", bytes, "d")), offset: 3, length: bytes.length }),
      samples,
    );
  });

  it("is shorten SPHERE too, also as .wv1 and .wv2, and is damaged wherever it is cut", async () => {
    const bytes = readFileSync(fixtures("corpora/sphere-shorten/call.sph"));
    const rows = await collect(openCorpus(tree(["a.WV1", bytes], ["b.wv2", bytes])));
    for (const { source } of rows) assert.equal((await readAudio(source)).samples.length, 8192);
    assert.equal(rows.length, 2);
    for (const end of [1030, 5000, bytes.length - 400]) await refused(bytes.subarray(0, end), "AUDIO_DAMAGED");
  });

  it("is exact where the codec is lossless, in a video too", async () => {
    const expected = await samplesOf(SPEECH);
    for (const path of [
      convert("a.m4a", "-ac", "1", "-c:a", "alac"),
      convert("a.mkv", ...VIDEO, "-c:v", "mpeg4", "-c:a", "flac"),
    ]) {
      assert.deepEqual(await samplesOf(path), expected);
    }
  });

  it("is as long to a duration filter as it is to readAudio", async () => {
    const path = fixturePath("short.m4a");
    const { samples, sampleRate } = await readAudio(path);
    const lasting = (more) => (samples.length + more) / sampleRate;
    const isDropped = async (options) => (await collect(openCorpus(path, options)))[0].dropped === true;
    assert.equal(await isDropped({ minDuration: lasting(0), maxDuration: lasting(0) }), false);
    assert.equal(await isDropped({ minDuration: lasting(1) }), true);
    assert.equal(await isDropped({ maxDuration: lasting(-1) }), true);
  });

  it("keeps its own rate", async function () {
    const { samples, sampleRate } = await readAudio(sharedData(this, "formats/m4a/jfk_441khz.m4a"));
    assert.equal(sampleRate, 44100);
    assert.ok(Math.abs(samples.length / sampleRate - 11) < 0.06);
  });

  const FORMATS = {
    "a.m4a": [],
    "a.mp4": [...VIDEO, "-c:v", "mpeg4", "-movflags", "faststart"],
    "a.webm": [],
    "a.avi": [...VIDEO, "-c:a", "pcm_s16le"],
    "a.flv": [...VIDEO, "-c:a", "aac"],
    "a.wma": [],
    "a.aac": [],
    "a.wv": [],
    "a.ts": ["-c:a", "mp2"],
  };
  for (const [name, options] of Object.entries(FORMATS)) {
    it(`is read whole or not at all, as ${name}`, async () => {
      const bytes = readFileSync(convert(name, ...options));
      assert.ok(Math.abs((await samplesOf(bytes)).length - 31680) < 3000);
      for (const share of [0.3, 0.6, 0.9])
        await refused(bytes.subarray(0, Math.floor(bytes.length * share) | 1), "AUDIO_DAMAGED");
    });
  }

  it("is refused where a video has no sound", async () => {
    await refused(convert("a.mp4", ...VIDEO, "-map", "1", "-c:v", "mpeg4"), "AUDIO_UNREADABLE", /no audio track/);
  });

  it("is never a playlist", async () => {
    for (const text of [
      `#EXTM3U\n#EXT-X-TARGETDURATION:2\n#EXTINF:2,\n${fixturePath("short.m4a")}\n#EXT-X-ENDLIST\n`,
      `ffconcat version 1.0\nfile ${SPEECH}\n`,
    ]) {
      await refused(saved("a.mp4", text), "AUDIO_UNREADABLE");
      await assert.rejects(readAudio(saved("a.mp4", `#!AMR\n${text}`.replace("AMR\n", "AMR?"))), {
        name: "SpeechError",
      });
    }
  });
});

describe("without ffmpeg", () => {
  it("M4A is refused with the cure", async () => {
    const script = `await speechtok.readAudio(${JSON.stringify(fixturePath("short.m4a"))}).catch((error) => console.log(error.code, error.message));`;
    const { stdout } = await runScript(script, {
      env: { PATH: scratch(), SPEECHTOK_CACHE: process.env.SPEECHTOK_CACHE },
    });
    assert.match(stdout, /^AUDIO_UNREADABLE .*short\.m4a: This is M4A.*not on PATH\. Install ffmpeg/);
  });
});
