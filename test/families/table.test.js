// What must hold for every family. A new family joins these tests by its golden case alone.

import assert from "node:assert/strict";
import { FAMILIES } from "../../dist/families/table.js";
import { loadTokenizer, readAudio } from "../../dist/index.js";
import { resolveModel } from "../../dist/recipes/resolve.js";
import { skip } from "../support/files.js";
import { assertClose, CHECKS, DECODE_CHECKS, DEVICES, EXPORT_CHECKS, expectedTokens } from "../support/golden.js";
import { readNpz } from "../support/npy.js";

const ALL = [...CHECKS, ...EXPORT_CHECKS];

async function using(options, work) {
  const tokenizer = await loadTokenizer({ ...options, quiet: true });
  return work(tokenizer).finally(() => tokenizer.close());
}

/** The frames `[from, to)` of tokens. */
function framesOf({ tokens, shape: [codebooks, frames] }, from, to) {
  const rows = Array.from({ length: codebooks }, (_, row) => [
    ...tokens.subarray(row * frames + from, row * frames + to),
  ]);
  return { tokens: Int32Array.from(rows.flat()), shape: [codebooks, to - from] };
}

describe("the table of families", () => {
  it("has a golden case for each", async () => {
    const models = await Promise.all(ALL.map(({ options }) => resolveModel(options, {})));
    const covered = models.flatMap(({ encoder, quantizer, codec }) =>
      codec ? [`${encoder.family} codec`] : [`${encoder.family} encoder`, `${quantizer?.family} quantizer`],
    );
    assert.deepEqual(
      FAMILIES.map(({ name, role }) => `${name} ${role}`).filter((each) => !covered.includes(each)),
      [],
    );
  });
});

for (const device of DEVICES) {
  describe(`every family, on ${device}`, () => {
    for (const check of ALL) {
      it(`${check.name}: gives the original's result, in a batch and alone`, () =>
        using({ ...check.options, device }, async (tokenizer) => {
          const run = async (clip) => ({
            tokens: check.tokens && [...(await tokenizer.tokenize(clip)).tokens],
            features: check.features && (await tokenizer.features(clip)).data,
          });
          const [tokens, features] = [
            check.tokens && (await expectedTokens(check)),
            check.features && (await readNpz(check.features)),
          ];
          const batched = await Promise.all(check.audio.map(run));
          for (const [index, clip] of check.audio.entries()) {
            for (const result of [batched[index], await run(clip)]) {
              assert.deepEqual(result.tokens, tokens?.[index]);
              if (features) assertClose(result.features, features[index].data);
            }
          }
        }));
    }

    for (const { name, codec, codes, waveform } of DECODE_CHECKS) {
      it(`${name}: gives the original's waveform`, () =>
        using({ codec, device }, async (tokenizer) => {
          const [{ data }] = await readNpz(waveform);
          assertClose((await tokenizer.decode(await codes())).samples, data);
        }));

      // The engine cuts at fixed frames from a recording's start. Speech that repeats is cut at other places each time.
      it(`${name}: shows no seam where a recording of many batches is cut`, function () {
        if (name.startsWith("mimi")) skip(this, "its rotary angles round by their place, so test/python has its seams");
        return using({ codec, device }, async (tokenizer) => {
          const { sampleRate } = tokenizer;
          const speech = (await readAudio(CHECKS[0].audio[0], { sampleRate })).samples;
          const { frameRate } = await tokenizer.tokenize({ samples: speech, sampleRate });
          // SNAC attends within blocks of 32 frames, so only speech that repeats in whole blocks gives frames that do.
          const period = name.startsWith("snac") ? 96 : 101;
          const [hop, repeats] = [Math.round(sampleRate / frameRate), 100];
          const samples = Float32Array.from(
            { length: hop * period * repeats },
            (_, at) => speech[at % (hop * period)] ?? 0,
          );
          const { data, shape } = await tokenizer.features({ samples, sampleRate });
          const tokens = await tokenizer.quantize({ data, shape });
          const codebooks = tokens.shape[0];
          const once = framesOf(tokens, 0, period).tokens;
          const periodic = Int32Array.from(
            tokens.tokens,
            (_, at) => once[Math.floor(at / shape[0]) * period + (at % period)],
          );
          const decoded = (await tokenizer.decode({ tokens: periodic, shape: [codebooks, shape[0]] })).samples;
          for (const [values, size] of [
            [data, period * shape[1]],
            [decoded, period * hop],
          ]) {
            // The first repeats are left out, in which a recurrent layer still remembers the start.
            const repeat = (index) => values.subarray(index * size, (index + 1) * size);
            for (let index = 11; index < repeats - 1; index++) assertClose(repeat(index), repeat(10));
          }
        });
      });
    }
  });
}
