import assert from "node:assert/strict";
import fc from "fast-check";
import { loadTokenizer, readAudio } from "../../dist/index.js";
import { assertClose, checkNamed, EXPORT_CHECKS, WHOLE } from "../support/golden.js";
import { audioOf } from "../support/wav.js";

const FAMILIES = ["data2vec-repcodec #1", "hubert-base-kmeans #1", "whisper #1", "w2vbert-semantic #1"].map(checkNamed);

async function featuresOf(options, clips) {
  const tokenizer = await loadTokenizer({ ...options, layer: options.layer && 1, quiet: true });
  return Promise.all(clips.map((clip) => tokenizer.features(audioOf(clip)))).finally(tokenizer.close);
}

describe("--chunk-overlap", () => {
  let speech;
  before(async () => {
    speech = (await readAudio(WHOLE.audio.at(-1))).samples;
  });
  // Lengths near a whole number of chunks, where a frame would be lost, and any others.
  const lengthsFor = (maxChunk) => {
    const step = Math.floor(maxChunk / 320) * 320;
    const nearCut = fc.tuple(
      fc.integer({ min: 1, max: 4 }),
      fc.constantFrom(-1, 0, 1, 79, 80, 239, 240, 319, 320, 399, 400, 401),
    );
    const length = fc.oneof(
      nearCut.map(([chunks, more]) => Math.max(560, chunks * step + more)),
      fc.integer({ min: 560, max: 20_000 }),
    );
    return fc.array(length, { minLength: 8, maxLength: 8 });
  };
  const cuts = fc
    .integer({ min: 560, max: 4000 })
    .chain((maxChunk) => fc.tuple(fc.constant(maxChunk), lengthsFor(maxChunk)));

  for (const { name, options } of [...FAMILIES, EXPORT_CHECKS[0]]) {
    it(`${name}: gives the frames of the whole at any length, and their values when it spans the clip`, () =>
      fc.assert(
        fc.asyncProperty(cuts, fc.constantFrom(0, 0.01, 0.13), async ([maxChunk, lengths], chunkOverlap) => {
          const clips = lengths.map((length) => speech.subarray(8000, 8000 + length));
          const whole = await featuresOf({ ...options, maxChunk: 0 }, clips);
          const chunked = await featuresOf({ ...options, maxChunk, chunkOverlap }, clips);
          const spanning = await featuresOf({ ...options, maxChunk, chunkOverlap: 2 }, clips);
          for (const [index, { shape, data }] of whole.entries()) {
            assert.deepEqual(chunked[index].shape, shape);
            assertClose(spanning[index].data, data);
          }
        }),
        { seed: 6, numRuns: 4, endOnFailure: true },
      ));
  }

  it("puts frame i at i hops, with that much context on each side", async () => {
    // This model does not normalise, so a stretch of the clip can be run as a clip of its own.
    const { options } = checkNamed("hubert-base-kmeans #1");
    const [{ data, shape }] = await featuresOf({ ...options, maxChunk: 20 * 320 + 17, chunkOverlap: 0.1 }, [speech]);
    for (const first of [0, 20, 200]) {
      const start = Math.max(0, first - 5);
      const [window] = await featuresOf(options, [speech.subarray(start * 320, (first + 24) * 320 + 400)]);
      const rows = (values, row) => values.subarray(row * shape[1], (row + 20) * shape[1]);
      assertClose(rows(data, first), rows(window.data, first - start), 1e-5);
    }
  });
});
