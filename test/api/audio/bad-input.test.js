import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { join } from "node:path";
import fc from "fast-check";
import { readAudio } from "../../../dist/index.js";
import { edited, fixture, joined, refused, samplesOf, speechFlac } from "../../support/audio.js";
import { saved, scratch } from "../../support/files.js";
import { wavBytes } from "../../support/wav.js";

const CONTAINERS = ["wav", "aiff", "au", "caf", "rf64", "sph", "w64"].map((extension) => `short.${extension}`);
const OGGS = ["speech.ogg", "speech.opus"];

const load = (name) => (name === "speech.flac" ? speechFlac() : fixture(name));

function pageOffsets(ogg) {
  return Array.from(ogg.toString("latin1").matchAll(/OggS\0/g), (match) => match.index);
}

describe("bad audio", () => {
  describe("cut short", () => {
    for (const name of [...CONTAINERS, ...OGGS, "speech.flac"]) {
      it(`refuses ${name}, wherever the cut`, async () => {
        const bytes = load(name);
        const property = fc.asyncProperty(fc.integer({ min: 40, max: bytes.length - 1 }), (length) =>
          refused(bytes.subarray(0, length), "AUDIO_DAMAGED"),
        );
        await fc.assert(property, { seed: 2, numRuns: 25, examples: [[bytes.length - 1], [bytes.length >> 1]] });
      });
    }

    it("names the file, the cause and the cure", async () => {
      const path = saved("half.wav", fixture("short.wav").subarray(0, 1044));
      await refused(path, "AUDIO_DAMAGED", /half\.wav.*promises 3200 bytes.*only 1000.*download it again/);
    });

    it("refuses a FLAC of unknown length that ends inside a frame", async () => {
      await refused(speechFlac().fill(0, 22, 42).subarray(0, 20000), "AUDIO_DAMAGED");
    });

    it("refuses a FLAC with fewer or more samples than its header says", async () => {
      const stating = (count) => edited(speechFlac(), (bytes) => bytes.writeUInt32BE(count, 22));
      await refused(stating(1_000_000_000), "AUDIO_DAMAGED", /after 31680 of its 1000000000 samples/);
      await refused(stating(10_000), "AUDIO_DAMAGED", /goes on after the 10000 samples/);
    });

    for (const name of OGGS) {
      it(`refuses ${name} without its last page, also if another file follows`, async () => {
        const bytes = fixture(name);
        const cut = bytes.subarray(0, pageOffsets(bytes).at(-1));
        await refused(cut, "AUDIO_DAMAGED", /last page/);
        await refused(joined(cut, bytes), "AUDIO_DAMAGED", /last page/);
      });
    }
  });

  describe("damaged in the middle", () => {
    for (const name of [...OGGS, "speech.flac"]) {
      it(`refuses ${name} with one bit changed`, async () => {
        const bytes = load(name);
        const property = fc.asyncProperty(fc.integer({ min: bytes.length >> 1, max: bytes.length - 1 }), (at) =>
          refused(Buffer.from(bytes).fill(bytes[at] ^ 0x10, at, at + 1), "AUDIO_DAMAGED"),
        );
        await fc.assert(property, { seed: 3, numRuns: 25 });
      });
    }

    for (const name of [...OGGS, "speech.flac", "speech.mp3"]) {
      it(`refuses ${name} with a stretch of zeros`, async () => {
        const bytes = load(name);
        await refused(bytes.fill(0, bytes.length >> 1, (bytes.length >> 1) + 700), "AUDIO_DAMAGED");
      });
    }

    for (const name of OGGS) {
      it(`refuses ${name} with a whole page missing`, async () => {
        const bytes = fixture(name);
        const [from, to] = pageOffsets(bytes).slice(4);
        await refused(joined(bytes.subarray(0, from), bytes.subarray(to)), "AUDIO_DAMAGED", /pages are missing/);
      });
    }
  });

  it("refuses NaN and infinite samples, in any channel", async () => {
    for (const value of [Number.NaN, Number.POSITIVE_INFINITY, Number.NEGATIVE_INFINITY]) {
      const samples = new Float32Array(40_000).fill(value, 39_999);
      await refused({ samples, sampleRate: 16000 }, "AUDIO_NOT_FINITE");
      await refused(wavBytes(samples, { float: true }), "AUDIO_NOT_FINITE");
      await refused(wavBytes(samples, { float: true, channels: 2, sampleRate: 8000 }), "AUDIO_NOT_FINITE");
    }
  });

  it("refuses samples that overflow in resampling", async () => {
    const huge = wavBytes(new Float32Array(4000).fill(3e38), { float: true, sampleRate: 8000 });
    await assert.rejects(samplesOf(huge), { code: "AUDIO_NOT_FINITE" });
  });

  it("refuses an empty file and a header with no samples", async () => {
    await refused(saved("empty.wav", ""), "AUDIO_TOO_SHORT");
    await refused(new Uint8Array(0), "AUDIO_TOO_SHORT");
    await refused(wavBytes([]), "AUDIO_TOO_SHORT");
    await refused(joined(wavBytes([]), "LIST\x04\0\0\0INFO"), "AUDIO_TOO_SHORT");
  });

  it("refuses what is not audio", async () => {
    const utf16 = Buffer.from("\uFEFFIts first bytes look like an MPEG frame. ".repeat(50), "utf16le");
    for (const content of ["<html>Not found</html>", utf16, Buffer.alloc(5000), fixture("short.wav").subarray(44)]) {
      await refused(saved("fake.mp3", content), "AUDIO_UNREADABLE", /fake\.mp3.*not WAV/);
    }
  });

  it("says how to get audio from a Git LFS pointer", async () => {
    await refused(Buffer.from("version https://git-lfs.github.com/spec/v1\n"), "AUDIO_UNREADABLE", /git lfs pull/);
  });

  it("refuses a missing file and a folder", async () => {
    await refused(join(scratch(), "absent.wav"), "AUDIO_NOT_FOUND", /absent\.wav/);
    await refused(scratch(), "AUDIO_UNREADABLE", /folder/);
  });

  it("does not wait on a pipe or read a device", async () => {
    const pipe = join(scratch(), "pipe.wav");
    execFileSync("mkfifo", [pipe]);
    await refused(pipe, "AUDIO_UNREADABLE", /pipe/);
    await refused("/dev/zero", "AUDIO_UNREADABLE", /device/);
  });

  it("refuses a sample rate that no recording has", async () => {
    for (const sampleRate of [1, 999, 768_001]) {
      await refused(wavBytes([0, 0], { sampleRate }), "AUDIO_UNREADABLE", /1000 to 768000 Hz/);
    }
  });

  it("refuses more than 24 hours before decoding any", async () => {
    const long = edited(speechFlac(), (bytes) => bytes.writeUInt32BE(24 * 3600 * 16000 + 1, 22));
    await refused(long, "AUDIO_TOO_LONG", /24 hours/);
  });

  it("refuses what is over maxDuration, in any form and at any rate, and takes what is not", async () => {
    const { samples } = await readAudio(speechFlac());
    const seconds = samples.length / 16000;
    for (const audio of [speechFlac(), saved("a.flac", speechFlac()), { samples, sampleRate: 16000 }]) {
      assert.deepEqual((await readAudio(audio, { maxDuration: seconds })).samples, samples);
      for (const sampleRate of [undefined, 8000]) {
        const tooLong = readAudio(audio, { maxDuration: seconds - 0.001, sampleRate });
        await assert.rejects(tooLong, { code: "AUDIO_TOO_LONG", message: /over the limit of 1\.\d+ s/ });
      }
    }
  });

  it("takes only a file of text for a list", async () => {
    const lines = "Dear reader,\nthis is no audio.\n";
    await refused(saved("notes", lines), "AUDIO_UNREADABLE", /name its columns with --columns/);
    await refused(Buffer.from(lines), "AUDIO_UNREADABLE", /convert it with `ffmpeg[^`]*`\.$/);
    await refused(saved("a.mp3", `\0${lines}`), "AUDIO_UNREADABLE", /convert it with `ffmpeg[^`]*`\.$/);
  });

  it("answers any change to a header with finite samples or an audio error", async () => {
    const edits = fc.array(fc.tuple(fc.nat(99), fc.constantFrom(0, 1, 0x40, 0x7f, 0x80, 0xff)), { minLength: 1 });
    const names = fc.constantFrom(...CONTAINERS, ...OGGS, "speech.flac");
    const property = fc.asyncProperty(names, edits, async (name, changes) => {
      const bytes = load(name);
      for (const [at, value] of changes) bytes[at] = value;
      await readAudio(bytes).then(
        ({ samples }) => assert.ok(samples.length > 0 && samples.every(Number.isFinite)),
        (error) => assert.match(error.code, /^AUDIO_/),
      );
    });
    await fc.assert(property, { seed: 4, numRuns: 300 });
  });
});
