import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import fc from "fast-check";
import { SpeechError } from "../../../dist/core/errors.js";
import { openDumpedFeatures } from "../../../dist/corpus/dumped-features.js";
import { scratch, sharedData } from "../../support/files.js";
import { npyBytes, readNpy } from "../../support/npy.js";

function dump(npy, lengths) {
  const stem = join(scratch(), "x");
  writeFileSync(`${stem}.npy`, npy);
  if (lengths !== undefined) writeFileSync(`${stem}.len`, lengths);
  return stem;
}

async function read(...stems) {
  const utterances = [];
  for await (const { source, error } of await openDumpedFeatures(stems)) utterances.push(error?.code ?? [...source]);
  return utterances;
}

const SIX = npyBytes(Float32Array.of(0, 1, 2, 3, 4, 5), [3, 2]);

describe("dumped features", () => {
  it("are cut by their lengths, in any version, type and order", async () => {
    const layout = fc.record({
      lengths: fc.array(fc.nat(5), { maxLength: 5 }),
      width: fc.integer({ min: 1, max: 4 }),
      version: fc.constantFrom(1, 2, 3),
      descr: fc.constantFrom("<f4", "<f8"),
      fortran: fc.boolean(),
    });
    const property = fc.asyncProperty(layout, async ({ lengths, width, ...options }) => {
      const rows = lengths.reduce((sum, length) => sum + length, 0);
      const stored = (_, at) => (options.fortran ? (at % rows) * width + Math.floor(at / rows) : at);
      const values = (options.descr === "<f4" ? Float32Array : Float64Array).from({ length: rows * width }, stored);
      let next = 0;
      assert.deepEqual(
        await read(dump(npyBytes(values, [rows, width], options), lengths.join("\n"))),
        lengths.map((length) => (length ? Array.from({ length: length * width }, () => next++) : "AUDIO_TOO_SHORT")),
      );
    });
    await fc.assert(property, { seed: 1, numRuns: 60 });
  });

  it("widen float16 exactly", async () => {
    const halves = Uint16Array.of(0x3c00, 0xc500, 0x7bff, 0x0001, 0x8000, 0xfc00, 0x7e00);
    const expected = [1, -5, 65504, 2 ** -24, -0, Number.NEGATIVE_INFINITY, Number.NaN];
    assert.deepEqual(await read(dump(npyBytes(halves, [1, 7], { descr: "<f2" }), "1\n")), [expected]);
  });

  it("give an utterance whole that is read in several blocks", async () => {
    const values = Float64Array.from({ length: 1_200_000 }, (_, index) => index);
    const [, long] = await read(dump(npyBytes(values, [400_000, 3], { descr: "<f8" }), "1\n399999\n"));
    assert.equal(long.length, values.length - 3);
    assert.ok(long.every((value, index) => value === index + 3));
  });

  it("take a .len however it was saved", async () => {
    for (const lengths of ["\uFEFF1\r\n\r\n 2 \r\n", Buffer.from("\uFEFF1\n2", "utf16le"), "1.0e+00\n2.0e+00\n"]) {
      assert.deepEqual(await read(dump(SIX, lengths)), [
        [0, 1],
        [2, 3, 4, 5],
      ]);
    }
  });

  const REFUSALS = [
    ["lengths that fall short", SIX, "1\n1\n", /x\.len sum to 2 frames, but .*x\.npy has 3/],
    ["lengths that overshoot", SIX, "1\n9\n", /sum to 10 frames/],
    ["a negative length", SIX, "4\n-1\n", /x\.len, line 2: "-1" is not a number of frames/],
    ["a cut file", SIX.subarray(0, -1), "3\n", /x\.npy is cut short: it lacks the last 1 bytes/],
    ["a cut header", SIX.subarray(0, 30), "3\n", /x\.npy is cut short/],
    ["an empty file", "", "", /x\.npy is not a \.npy file/],
    ["tokens", npyBytes(new BigInt64Array(2), [2, 1], { descr: "<i8" }), "2\n", /<i8.*must be little-endian float16/],
    ["three axes", npyBytes(new Float32Array(6), [1, 3, 2]), "3\n", /shape \[1, 3, 2\]/],
  ];
  for (const [what, npy, lengths, message] of REFUSALS) {
    it(`refuse ${what} on opening`, () =>
      assert.rejects(openDumpedFeatures([dump(npy, lengths)]), { code: "FEATURES_INVALID", message }));
  }

  it("refuse a missing .len, and shards of different widths", async () => {
    await assert.rejects(read(dump(SIX)), { code: "NO_INPUT", message: /x\.len/ });
    const wider = dump(npyBytes(new Float32Array(3), [1, 3]), "1\n");
    await assert.rejects(read(dump(SIX, "3\n"), wider), { code: "FEATURES_INVALID", message: /width 3, but .* of 2/ });
  });

  it("fail only with a SpeechError, whichever byte is damaged", async () => {
    const property = fc.asyncProperty(fc.nat(SIX.length - 1), fc.nat(255), async (at, byte) => {
      const outcome = await read(dump(Uint8Array.from(SIX).with(at, byte), "3\n")).catch((error) => error);
      assert.ok(outcome instanceof SpeechError || outcome.length === 1, outcome);
    });
    await fc.assert(property, { seed: 1, numRuns: 150 });
  });

  it("include fairseq's own samples", async function () {
    for (const name of ["sample.base.L9", "sample.large.L20"]) {
      const path = sharedData(this, "upstream/fairseq_hubert", `${name}.npy`);
      assert.deepEqual(await read(path.replace(/\.npy$/, "")), [[...readNpy(path).data]]);
    }
  });
});
