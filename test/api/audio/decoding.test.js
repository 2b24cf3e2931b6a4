import assert from "node:assert/strict";
import { createHash } from "node:crypto";
import fc from "fast-check";
import { readAudio } from "../../../dist/index.js";
import {
  correlation,
  fixture,
  fixturePath,
  id3v1,
  id3v2,
  joined,
  SPEECH_SAMPLES,
  samplesOf,
  shortSamples,
  speechFlac,
} from "../../support/audio.js";
import { saved, sharedData } from "../../support/files.js";
import { readNpz } from "../../support/npy.js";
import { wavBytes } from "../../support/wav.js";

describe("decoding audio", () => {
  it("gives every 16-bit value as exactly value / 32768", async () => {
    const values = Float32Array.from({ length: 65536 }, (_, index) => (index - 32768) / 32768);
    assert.deepEqual(await samplesOf(wavBytes(values)), values);
  });

  it("decodes FLAC to the samples whose MD5 the encoder recorded", async () => {
    const flac = speechFlac();
    const integers = Int16Array.from(await samplesOf(flac), (sample) => sample * 32768);
    assert.equal(createHash("md5").update(integers).digest("hex"), flac.toString("hex", 26, 42));
  });

  for (const name of ["short.aiff", "short.au", "short.caf", "short.rf64", "short.sph", "short.w64"]) {
    it(`decodes ${name} exactly`, async () => {
      assert.deepEqual(await samplesOf(fixturePath(name)), shortSamples());
    });
  }

  for (const name of ["speech.mp3", "stereo-44100.mp3", "speech.ogg", "speech.opus"]) {
    it(`decodes ${name} in step with its original`, async () => {
      assert.ok(correlation(await samplesOf(fixturePath(name)), await samplesOf(speechFlac())) > 0.95);
    });
  }

  it("scales 8-bit, 24-bit, 32-bit and float samples alike", async () => {
    const values = Float32Array.of(-1, -0.5, 0, 0.25, 0.75, 0.125);
    for (const format of [{ bits: 8 }, { bits: 24 }, { bits: 32 }, { float: true }]) {
      assert.deepEqual(await samplesOf(wavBytes(values, format)), values);
    }
  });

  it("averages channels", async () => {
    const interleaved = [0.5, 0.25, 0, -0.5, 0.5, -0.75];
    assert.deepEqual(await samplesOf(wavBytes(interleaved, { channels: 2 })), Float32Array.of(0.375, -0.25, -0.125));
    assert.deepEqual(await samplesOf(wavBytes(interleaved, { channels: 3 })), Float32Array.of(0.25, -0.25));
  });

  it("keeps the audio's own rate unless another is asked for", async () => {
    const audio = await readAudio(wavBytes(shortSamples(), { sampleRate: 22050 }));
    assert.deepEqual(audio, { samples: shortSamples(), sampleRate: 22050 });
  });

  it("accepts digital silence", async () => {
    assert.deepEqual(await samplesOf(wavBytes(new Float32Array(800), { sampleRate: 8000 })), new Float32Array(1600));
  });

  it("resamples as python-soxr does", async () => {
    const cases = await readNpz(fixturePath("resampled.npz"));
    assert.equal(cases.length, 4);
    for (const { name, data } of cases) {
      const samples = await samplesOf(wavBytes(shortSamples(), { sampleRate: Number(name) }));
      assert.equal(samples.length, data.length);
      assert.ok(
        samples.every((sample, index) => Math.abs(sample - data[index]) < 1e-6),
        `from ${name} Hz`,
      );
    }
  });

  it("resamples alike from a path, bytes or samples, in blocks of any size", async () => {
    const speech = await samplesOf(speechFlac());
    const cases = fc.record({
      sampleRate: fc.constantFrom(8000, 11025, 22050, 44100, 48000, 16001),
      length: fc.integer({ min: 10, max: SPEECH_SAMPLES }),
      channels: fc.integer({ min: 2, max: 5 }),
    });
    const property = fc.asyncProperty(cases, async ({ sampleRate, length, channels }) => {
      // The decoder's blocks hold fewer frames the more channels there are.
      const copies = Float32Array.from({ length: length * channels }, (_, at) => speech[Math.floor(at / channels)]);
      const mono = await samplesOf(wavBytes(speech.subarray(0, length), { sampleRate }));
      assert.ok(Math.abs(mono.length - (length * 16000) / sampleRate) <= 0.5);
      assert.deepEqual(await samplesOf({ samples: speech.subarray(0, length), sampleRate }), mono);
      assert.deepEqual(await samplesOf(saved("many.wav", wavBytes(copies, { sampleRate, channels }))), mono);
    });
    await fc.assert(property, { seed: 1, numRuns: 15 });
  });

  it("knows a format by its content, whatever the name", async () => {
    for (const name of ["speech.mp3", "speech.opus", "short.sph"]) {
      const expected = await samplesOf(fixturePath(name));
      for (const alias of ["clip.WAV", "clip.flac", "clip", "é ü.raw"]) {
        assert.deepEqual(await samplesOf(saved(alias, fixture(name))), expected);
      }
    }
  });

  it("looks past ID3 tags on any format", async () => {
    for (const bytes of [speechFlac(), ...["short.wav", "short.sph", "speech.ogg", "speech.mp3"].map(fixture)]) {
      const tagged = joined(id3v2(Buffer.alloc(200_000, 0xff)), id3v2(Buffer.alloc(3)), bytes, id3v1());
      assert.deepEqual(await samplesOf(saved("tagged", tagged)), await samplesOf(bytes));
    }
  });

  it("keeps good and bad files apart when they are read at once", async () => {
    const inputs = Array.from({ length: 40 }, (_, index) =>
      index % 2 ? fixture("short.wav") : fixture("short.wav").fill(0x77, 20, 22),
    );
    for (const [index, result] of (await Promise.allSettled(inputs.map((bytes) => samplesOf(bytes)))).entries()) {
      if (index % 2) assert.deepEqual(result.value, shortSamples());
      else assert.equal(result.reason.code, "AUDIO_UNREADABLE");
    }
  });

  describe("files from other programs", () => {
    // Samples at 16 kHz, as soundfile and python-soxr give them.
    const LENGTHS = {
      "common_voice/common_voice_en_22058264.mp3": 65664,
      "common_voice/common_voice_ja_24511055.mp3": 104256,
      "common_voice/common_voice_fr_17301936.mp3": 69504,
      "opus/13697_11991_000000.opus": 237600,
      "fleurs/fleurs-de-001.ogg": 178560,
      "vorbis/5703-47212-0000.ogg": 237440,
      "sphere/stereo.sph": 16000,
      "pcm/audio-stereo-16-bit-44100Hz.wav": 43919,
      "pcm/audio-mono-24-bit-44100Hz.wav": 43919,
      "wav_headers/test-44100Hz-be-1ch-4bytes.wav": 1600,
      "wav_headers/test-44100Hz-le-1ch-4bytes-rf64.wav": 1600,
      "wav_headers/test-48000Hz-2ch-64bit-float-le-wavex.wav": 160,
      "wav_headers/test-8000Hz-le-1ch-1byte-ulaw.wav": 18,
      "wav_headers/test-8000Hz-le-3ch-5S-24bit.wav": 10,
    };
    for (const [name, length] of Object.entries(LENGTHS)) {
      it(`reads all of ${name}`, async function () {
        const { samples, sampleRate } = await readAudio(sharedData(this, "formats", name), { sampleRate: 16000 });
        assert.deepEqual([samples.length, sampleRate], [length, 16000]);
      });
    }
  });
});
