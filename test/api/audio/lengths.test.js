import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import {
  correlation,
  edited,
  fixture,
  id3v1,
  id3v2,
  joined,
  SPEECH_SAMPLES,
  samplesOf,
  shortSamples,
  speechFlac,
} from "../../support/audio.js";
import { saved } from "../../support/files.js";
import { wavBytes } from "../../support/wav.js";

const HEADERLESS_SAMPLES = 21312;

const withStatedFrames = (count) =>
  edited(fixture("speech.mp3"), (bytes) => bytes.writeUInt32BE(count, bytes.indexOf("Info") + 8));

describe("audio whose header does not give its length", () => {
  for (const size of [0, 0x7fffefff, 0x7ffff000, 0x7fffffff, 0x80000000, 0xffffffff]) {
    it(`reads to the end a WAV of size 0x${size.toString(16)}`, async () => {
      const piped = wavBytes(shortSamples(), { dataSize: size, riffSize: size });
      assert.deepEqual(await samplesOf(piped), shortSamples());
    });
  }

  const PLACEHOLDERS = {
    "short.aiff": (bytes) => bytes.writeUInt32BE(0, bytes.indexOf("SSND") + 4),
    "short.au": (bytes) => bytes.writeUInt32BE(0xffffffff, 8),
    "short.caf": (bytes) => bytes.writeBigInt64BE(-1n, bytes.indexOf("data") + 4),
    "short.rf64": (bytes) => bytes.fill(0, 20, 44),
    "short.w64": (bytes) => bytes.writeBigInt64LE(2n ** 63n - 1n, bytes.indexOf("data") + 16),
  };
  for (const [name, edit] of Object.entries(PLACEHOLDERS)) {
    it(`reads to the end ${name} as written to a pipe`, async () => {
      assert.deepEqual(await samplesOf(edited(fixture(name), edit)), shortSamples());
    });
  }

  it("does not take a chunk after a WAV's samples for more of them", async () => {
    assert.deepEqual(await samplesOf(joined(fixture("short.wav"), "LIST\x04\0\0\0INFO")), shortSamples());
  });

  it("reads to the end a FLAC of unknown length", async () => {
    const piped = speechFlac().fill(0, 22, 42);
    const expected = await samplesOf(speechFlac());
    assert.deepEqual(await samplesOf(piped), expected);
    assert.deepEqual(await samplesOf(joined(piped, id3v1())), expected);
  });

  for (const frames of [0, 10, 5000, 0xffffffff]) {
    it(`reads to the end an MP3 whose header counts ${frames} frames in place of 57`, async () => {
      assert.deepEqual(await samplesOf(withStatedFrames(frames)), await samplesOf(fixture("speech.mp3")));
    });
  }

  it("reads to the end an MP3 of variable bit rate with no header", async () => {
    const samples = await samplesOf(fixture("headerless-vbr.mp3"));
    const original = (await samplesOf(speechFlac())).subarray(12000);
    const codecDelay = 1105;
    assert.equal(samples.length, HEADERLESS_SAMPLES);
    assert.ok(correlation(samples.subarray(codecDelay, codecDelay + original.length), original) > 0.95);
  });

  it("reads an MP3 that starts with padding", async () => {
    const mp3 = fixture("headerless-vbr.mp3");
    assert.deepEqual(await samplesOf(joined(Buffer.alloc(777), mp3)), await samplesOf(mp3));
  });

  it("reads every one of several joined files", async () => {
    for (const bytes of [speechFlac(), ...["speech.mp3", "speech.ogg", "speech.opus"].map(fixture)]) {
      const once = await samplesOf(bytes);
      const twice = await samplesOf(joined(bytes, id3v1(), id3v2(Buffer.alloc(50)), bytes));
      assert.deepEqual(twice, Float32Array.from([...once, ...once]));
    }
  });

  it("reads joined MP3 files that differ in rate and channels", async () => {
    const mixed = joined(...["speech.mp3", "stereo-44100.mp3", "headerless-vbr.mp3"].map(fixture));
    assert.equal((await samplesOf(mixed)).length, 2 * SPEECH_SAMPLES + HEADERLESS_SAMPLES);
  });

  it("prints nothing while it does so", () => {
    const mp3 = fixture("speech.mp3");
    const odd = [withStatedFrames(10), mp3.subarray(0, 4000), joined(mp3, "some other bytes", mp3)];
    const script = `
      const { readAudio } = await import(${JSON.stringify(new URL("../../../dist/index.js", import.meta.url))});
      for (const path of process.argv.slice(1)) await readAudio(path);`;
    const paths = odd.map((bytes) => saved("odd.mp3", bytes));
    const run = spawnSync(process.execPath, ["--input-type=module", "-e", script, ...paths], { encoding: "utf8" });
    assert.deepEqual([run.status, run.stderr], [0, ""]);
  });
});
