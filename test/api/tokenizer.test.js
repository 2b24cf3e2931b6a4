import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { createRequire } from "node:module";
import { join } from "node:path";
import fc from "fast-check";
import { loadTokenizer, openCorpus, readAudio, SpeechError } from "../../dist/index.js";
import { collect } from "../support/collect.js";
import { golden } from "../support/files.js";
import { assertClose, CHUNKED, checkNamed, DEVICES, expectedTokens, WHOLE } from "../support/golden.js";
import { readNpz } from "../support/npy.js";

function latch() {
  const latch = {};
  latch.opened = new Promise((resolve) => {
    latch.open = resolve;
  });
  return latch;
}

describe("the package", () => {
  it("exports the same few names to import and to require", async () => {
    const names = [
      "SpeechError",
      "exportStore",
      "loadTokenizer",
      "openCorpus",
      "openStore",
      "phonemize",
      "readAudio",
      "tokenizeCorpus",
      "trainKmeans",
    ];
    assert.deepEqual(Object.keys(await import("speechtok")), names);
    assert.deepEqual(Object.keys(createRequire(import.meta.url)("speechtok")), names);
  });
});

for (const device of DEVICES) {
  describe(`a tokenizer on ${device}`, () => {
    const [clip] = WHOLE.audio;
    let tokenizer;
    let expected;

    before(async () => {
      tokenizer = await loadTokenizer({ ...WHOLE.options, device });
      expected = (await expectedTokens()).map((tokens) => Int32Array.from(tokens));
    });
    after(() => tokenizer.close());

    it("takes a path, bytes or samples", async () => {
      const result = { tokens: expected[0], shape: [1, expected[0].length], frameRate: 50 };
      for (const audio of [clip, readFileSync(clip), await readAudio(clip)]) {
        assert.deepEqual(await tokenizer.tokenize(audio), result);
      }
    });

    it("copies its input before it returns", async () => {
      const audio = await readAudio(clip);
      const call = tokenizer.tokenize(audio);
      audio.samples.fill(0);
      assert.deepEqual((await call).tokens, expected[0]);
    });

    it("gives features, and their tokens", async () => {
      const [reference] = await readNpz(WHOLE.features);
      const features = await tokenizer.features(clip);
      assert.deepEqual(features.shape, reference.shape);
      assertClose(features.data, reference.data);
      assert.deepEqual((await tokenizer.quantize(reference)).tokens, expected[0]);
    });

    it("quantizes features that are longer than a batch without a seam", async () => {
      const { data, shape } = (await readNpz(WHOLE.features))[3];
      const [frames, width] = shape;
      const repeats = 12;
      const long = new Float32Array(data.length * repeats);
      for (let copy = 0; copy < repeats; copy++) long.set(data, copy * data.length);
      const { tokens } = await tokenizer.quantize({ data: long, shape: [frames * repeats, width] });
      // A token depends on 8 frames each side, so only those near a join may differ from the original's.
      for (let copy = 0; copy < repeats; copy++) {
        assert.deepEqual(tokens.slice(copy * frames + 8, (copy + 1) * frames - 8), expected[3].slice(8, -8));
      }
    });

    it("gives each of 60 overlapping calls of all kinds its own result", async () => {
      const features = await readNpz(WHOLE.features);
      const calls = [
        async (index) => assert.deepEqual((await tokenizer.tokenize(WHOLE.audio[index])).tokens, expected[index]),
        async (index) => assertClose((await tokenizer.features(WHOLE.audio[index])).data, features[index].data),
        async (index) => assert.deepEqual((await tokenizer.quantize(features[index])).tokens, expected[index]),
        () => assert.rejects(tokenizer.tokenize("missing.flac"), { code: "AUDIO_NOT_FOUND" }),
        () => assert.rejects(tokenizer.tokenize(Buffer.from("not audio")), { code: "AUDIO_UNREADABLE" }),
      ];
      await Promise.all(Array.from({ length: 60 }, (_, call) => calls[call % 5](call % 4)));
    });

    it("tokenizes a corpus in order, with a bad input in its place", async () => {
      const inputs = [golden("audio"), join(golden(), "missing.wav"), clip];
      const results = await collect(tokenizer.tokenizeAll(openCorpus(inputs)));
      assert.deepEqual(
        results.map(({ tokens, error }) => tokens ?? error.code),
        [...expected, "AUDIO_NOT_FOUND", "DUPLICATE_ID"],
      );
      const { id, split, duration } = results[0];
      assert.deepEqual({ id, split, duration }, { id: "2414-128291-0000", split: "train", duration: 46560 / 16000 });
    });

    it("labels plain inputs, and sets aside what is no audio at all", async () => {
      const inputs = [clip, readFileSync(clip), { id: "mine", text: "hello", source: clip }, null];
      const results = await collect(tokenizer.tokenizeAll(inputs));
      assert.deepEqual(
        results.map(({ id, text, error }) => [id, text, error?.code]),
        [
          ["2414-128291-0000", undefined, undefined],
          ["1", undefined, undefined],
          ["mine", "hello", undefined],
          ["3", undefined, "INVALID_ARGUMENT"],
        ],
      );
    });

    it("yields a result while its source is still waiting", async () => {
      const firstResult = latch();
      async function* source() {
        yield clip;
        await firstResult.opened;
        yield clip;
      }
      let count = 0;
      for await (const _ of tokenizer.tokenizeAll(source())) firstResult.open(count++);
      assert.equal(count, 2);
    });

    it("gives the results before a source's error, and then the error", async () => {
      function* source() {
        yield* WHOLE.audio;
        throw new RangeError("the source broke");
      }
      const seen = [];
      const consume = async () => {
        for await (const { tokens } of tokenizer.tokenizeAll(source())) seen.push(tokens);
      };
      await assert.rejects(consume, RangeError);
      assert.deepEqual(seen, expected);
    });

    it("reads an endless source only a bounded way ahead, and closes it when left", async () => {
      const audio = { samples: new Float32Array(400), sampleRate: 16000 };
      let taken = 0;
      const closed = latch();
      function* endless() {
        try {
          for (; ; taken++) yield audio;
        } finally {
          closed.open();
        }
      }
      for await (const _ of tokenizer.tokenizeAll(endless())) {
        await new Promise((resolve) => setTimeout(resolve, 200));
        break;
      }
      await closed.opened;
      assert.ok(taken < 5000, `${taken} were taken`);
    });

    it("refuses wrong arguments with a SpeechError", async () => {
      const samples = new Float32Array(16000);
      for (const [call, code] of [
        [() => tokenizer.tokenize(42), "INVALID_ARGUMENT"],
        [() => tokenizer.tokenize(`${clip}\0.txt`), "INVALID_ARGUMENT"],
        [() => tokenizer.tokenize({ samples: [0, 1], sampleRate: 16000 }), "INVALID_ARGUMENT"],
        [() => tokenizer.tokenize({ samples, sampleRate: 0 }), "INVALID_ARGUMENT"],
        [() => tokenizer.tokenize(clip, { singal: undefined }), "INVALID_ARGUMENT"],
        [() => tokenizer.tokenize({ samples: samples.subarray(0, 399), sampleRate: 16000 }), "AUDIO_TOO_SHORT"],
        [() => tokenizer.quantize({ data: samples, shape: [3, 48] }), "INVALID_ARGUMENT"],
        [() => tokenizer.quantize({ data: samples, shape: [1000, 16] }), "MODEL_MISMATCH"],
        [() => tokenizer.quantize({ data: new Float32Array(96).fill(NaN), shape: [2, 48] }), "FEATURES_NOT_FINITE"],
        [() => collect(tokenizer.tokenizeAll(clip)), "INVALID_ARGUMENT"],
        [() => loadTokenizer({ ...WHOLE.options, max_chunk: 0 }), "INVALID_ARGUMENT"],
        [() => loadTokenizer({ ...WHOLE.options, maxChunk: 100 }), "INVALID_ARGUMENT"],
        [() => loadTokenizer({ ...WHOLE.options, layer: 5 }), "LAYER_OUT_OF_RANGE"],
      ]) {
        await assert.rejects(call, (error) => error instanceof SpeechError && error.code === code, String(call));
      }
    });
  });

  describe(`company, on ${device}`, () => {
    for (const name of ["hubert-base-kmeans #2", "hf-wavlm #1", CHUNKED.name]) {
      it(`does not change a clip's features or tokens (${name})`, async () => {
        const { options, audio } = checkNamed(name);
        const { samples, sampleRate } = await readAudio(audio[3]);
        const alone = await loadTokenizer({ ...options, device, threads: 1 });
        const together = await loadTokenizer({ ...options, device, threads: 2 });
        const lengths = fc.array(fc.integer({ min: 400, max: 70000 }), { minLength: 2, maxLength: 8 });
        const property = fc.asyncProperty(lengths, async (lengths) => {
          const clips = lengths.map((length) => ({ samples: samples.subarray(-length), sampleRate }));
          const features = await Promise.all(clips.map((clip) => together.features(clip)));
          const tokens = options.quantizer ? await collect(together.tokenizeAll(clips)) : [];
          for (const [index, clip] of clips.entries()) {
            assertClose(features[index].data, (await alone.features(clip)).data, 1e-5);
            if (options.quantizer) assert.deepEqual(tokens[index].tokens, (await alone.tokenize(clip)).tokens);
          }
        });
        await fc.assert(property, { seed: 1, numRuns: 8 });
        await Promise.all([alone.close(), together.close()]);
      });
    }
  });
}
