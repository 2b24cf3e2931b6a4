import assert from "node:assert/strict";
import { closeSync, openSync, writeSync } from "node:fs";
import fc from "fast-check";
import { readAudio } from "../../../dist/index.js";
import {
  edited,
  fixture,
  fixturePath,
  joined,
  refused,
  samplesOf,
  shortSamples,
  speechFlac,
} from "../../support/audio.js";
import { saved } from "../../support/files.js";

const BEFORE = Buffer.alloc(77, 1);

function rangeOf(bytes, after = speechFlac()) {
  return { path: saved("a.zip", joined(BEFORE, bytes, after)), offset: BEFORE.length, length: bytes.length };
}

/** A member of arrays.zip. Its data follows its name, and its size lies 8 bytes before the name. */
function member(name) {
  const archive = fixture("arrays.zip");
  const at = archive.indexOf(name);
  return { path: fixturePath("arrays.zip"), offset: at + name.length, length: archive.readUInt32LE(at - 8) };
}

const bytesOf = ({ offset, length }) => fixture("arrays.zip").subarray(offset, offset + length);

describe("a range of bytes", () => {
  it("gives the samples of the file that lies there, and none of its neighbour", async () => {
    for (const bytes of [speechFlac(), ...["short.wav", "speech.ogg", "speech.mp3"].map(fixture)]) {
      assert.deepEqual(await samplesOf(rangeOf(bytes, bytes)), await samplesOf(bytes));
    }
  });

  it("may lie beyond 4 GB", async () => {
    const [path, bytes, offset] = [saved("sparse.zip", ""), fixture("short.wav"), 5e9];
    const descriptor = openSync(path, "r+");
    writeSync(descriptor, bytes, 0, bytes.length, offset);
    closeSync(descriptor);
    assert.deepEqual(await samplesOf({ path, offset, length: bytes.length }), shortSamples());
  });

  it("is refused by name if it leaves the file, stops short, or misses the audio", async () => {
    const range = rangeOf(fixture("short.wav"), "");
    await refused({ ...range, length: range.length + 1 }, "AUDIO_DAMAGED", /a\.zip:77:3245: .*outside the file/);
    await refused({ ...range, offset: Number.MAX_SAFE_INTEGER }, "AUDIO_DAMAGED", /outside the file/);
    await refused({ ...range, length: range.length - 2 }, "AUDIO_DAMAGED", /a\.zip:77:3242: .*promises/);
    await refused({ ...range, offset: 0 }, "AUDIO_UNREADABLE", /without compression/);
    await refused({ ...range, length: 0 }, "AUDIO_TOO_SHORT");
    await refused({ ...range, path: `${range.path}x` }, "AUDIO_NOT_FOUND");
    for (const wrong of [{ offset: -1 }, { length: 1.5 }, { length: undefined }, { path: 3 }, { path: "a\0" }]) {
      await refused({ ...range, ...wrong }, "INVALID_ARGUMENT");
    }
  });

  it("may hold a waveform saved by NumPy, which is taken to be at 16 kHz", async () => {
    for (const name of ["float32.npy", "float64-big-column.npy"]) {
      assert.deepEqual(await readAudio(member(name)), { samples: shortSamples(), sampleRate: 16000 });
    }
    await refused(member("int16.npy"), "AUDIO_UNREADABLE", /neither float32 nor float64/);
    await refused(member("features.npy"), "AUDIO_UNREADABLE", /several columns/);
    await refused({ ...member("float32.npy"), length: 1000 }, "AUDIO_DAMAGED", /of its 1600 samples/);
  });

  it("reads or refuses an npy waveform whatever its header has become", async () => {
    const whole = bytesOf(member("float32.npy"));
    const edits = fc.array(fc.tuple(fc.nat(127), fc.oneof(fc.nat(255), fc.constantFrom(...Buffer.from("09(),'")))));
    const property = fc.asyncProperty(edits, async (changes) => {
      const bytes = edited(whole, (copy) => {
        for (const [at, byte] of changes) copy[at] = byte;
      });
      await readAudio(rangeOf(bytes, "")).then(
        ({ samples }) => assert.ok(samples.length <= whole.length / 4),
        ({ code }) => assert.match(code, /^AUDIO_/),
      );
    });
    await fc.assert(property, { seed: 1, numRuns: 150 });
  });
});
