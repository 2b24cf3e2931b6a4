import assert from "node:assert/strict";
import fc from "fast-check";
import { evenSpans, joinSpans, speechSpans } from "../../../dist/corpus/segmenting/spans.js";
import { secondsOf } from "../../../dist/jobs/segment-job.js";

const SEEDED = { seed: 20, numRuns: 300 };
const rates = fc.constantFrom(8000, 11_025, 16_000, 22_050, 44_100, 48_000);

describe("the cuts of a recording", () => {
  it("are in order, within the recording and within the maximum, whatever the VAD says", () => {
    const stretches = fc.array(fc.tuple(fc.constantFrom(0, 0.4, 1), fc.integer({ min: 1, max: 80 })), {
      maxLength: 60,
    });
    const property = fc.property(stretches, fc.integer({ min: 1, max: 9 }), fc.nat(32_000), (runs, most, gap) => {
      const probabilities = Float32Array.from(runs.flatMap(([value, count]) => Array(count).fill(value)));
      const length = 512 * probabilities.length;
      const spans = joinSpans(speechSpans(probabilities, length, most), gap, 16_000 * most);
      const edges = [0, ...spans.flat(), length];
      assert.deepEqual(
        edges,
        edges.toSorted((a, b) => a - b),
      );
      for (const [first, end] of spans) assert.ok(first < end && end - first <= 16_000 * most);
    });
    fc.assert(property, SEEDED);
  });

  it("cover it exactly at fixed lengths", () => {
    const property = fc.property(
      fc.integer({ min: 1, max: 2e6 }),
      rates,
      fc.integer({ min: 1, max: 300 }),
      (length, rate, tenths) => {
        const spans = evenSpans(length, rate, tenths / 10);
        assert.deepEqual([...spans.map(([first]) => first), length], [0, ...spans.map(([, end]) => end)]);
        for (const [first, end] of spans) assert.ok(first < end && end - first <= (tenths / 10 + 0.025) * rate + 1);
      },
    );
    fc.assert(property, SEEDED);
  });

  it("have times that give the same sample to a reader who rounds and to one who truncates", () => {
    const property = fc.property(fc.integer({ min: 0, max: 2 ** 31 - 1 }), rates, (samples, rate) => {
      for (let each = samples; each < samples + 200; each++) {
        const read = secondsOf(each, rate) * rate;
        assert.ok(Math.trunc(read) === each && Math.round(read) === each, `${each}`);
      }
    });
    fc.assert(property, SEEDED);
  });
});
