import assert from "node:assert/strict";
import { setTimeout as sleep } from "node:timers/promises";
import fc from "fast-check";
import { loadTokenizer, readAudio } from "../../dist/index.js";
import { collect } from "../support/collect.js";
import { saved } from "../support/files.js";
import { CHUNKED, checkNamed, DEVICES, expectedTokens, WHOLE } from "../support/golden.js";
import { wavBytes } from "../support/wav.js";

const STREAMING = [
  "mimi-hf #1",
  "mimi-moshi #1",
  "encodec-hf #1",
  "encodec-audiocraft #1",
  "dac-hf #1",
  "snac #1",
  "snac #2",
];
const MIMI = checkNamed("mimi-hf #1");

/** Cuts samples into pieces of these sizes, in turn. Each waits for the model, which would otherwise run several as one. */
async function* inPieces(samples, sizes) {
  for (let [first, turn] = [0, 0]; first < samples.length; turn++) {
    const end = first + sizes[turn % sizes.length];
    yield samples.subarray(first, end);
    first = end;
    if (turn < 60) await sleep(1);
  }
}

/** Results that follow each other in time, as one `[codebooks, frames]`. */
function joined(results) {
  const rowOf = ({ tokens, shape: [, frames] }, row) => [...tokens.subarray(row * frames, (row + 1) * frames)];
  return Array.from({ length: results[0].shape[0] }, (_, row) => results.flatMap((each) => rowOf(each, row))).flat();
}

async function using(options, work) {
  const tokenizer = await loadTokenizer({ ...options, quiet: true });
  try {
    await work(tokenizer);
  } finally {
    await tokenizer.close();
  }
}

describe("tokenizeStream", () => {
  const size = fc.oneof(fc.integer({ min: 1, max: 400 }), fc.integer({ min: 400, max: 20_000 }));
  const sizes = fc.array(size, { minLength: 1, maxLength: 6 });

  for (const [check, device] of STREAMING.flatMap((name) => DEVICES.map((each) => [checkNamed(name), each]))) {
    it(`${check.name} on ${device}: gives the original's codes for pieces of any size, in streams side by side`, () =>
      using({ ...check.options, device }, async (tokenizer) => {
        const expected = await expectedTokens(check);
        const clips = await Promise.all(
          check.audio.map((path) => readAudio(path, { sampleRate: tokenizer.sampleRate })),
        );
        const streamed = async ({ samples }, cuts) =>
          joined(await collect(tokenizer.tokenizeStream(inPieces(samples, cuts))));
        const property = fc.asyncProperty(sizes, sizes, async (...cuts) => {
          assert.deepEqual(await Promise.all(clips.map((clip, index) => streamed(clip, cuts[index % 2]))), expected);
        });
        await fc.assert(property, { seed: 20, numRuns: 4 });
      }));

    it(`${check.name} on ${device}: equals the whole for a clip of any length and rate, in 16 bits`, () =>
      using({ ...check.options, device }, async (tokenizer) => {
        const speech = Int16Array.from((await readAudio(WHOLE.audio[3])).samples, (sample) => sample * 32768);
        const rates = fc.constantFrom(8000, 44_100, 48_000, tokenizer.sampleRate);
        const lengths = fc.integer({ min: 2000, max: 30_000 });
        const property = fc.asyncProperty(sizes, rates, lengths, async (cuts, sampleRate, length) => {
          const samples = speech.subarray(9000, 9000 + length);
          const results = await collect(tokenizer.tokenizeStream(inPieces(samples, cuts), { sampleRate }));
          assert.deepEqual(joined(results), [...(await tokenizer.tokenize({ samples, sampleRate })).tokens]);
        });
        await fc.assert(property, { seed: 20, numRuns: 5 });
      }));
  }

  it("gives each of Mimi's frames before the next one's audio comes", () =>
    using(MIMI.options, async (tokenizer) => {
      let [given, wake] = [0, undefined];
      async function* microphone() {
        while (given < 5) {
          const answered = new Promise((resolve) => (wake = resolve));
          given++;
          yield new Float32Array(1920).fill(given / 10);
          await answered;
        }
      }
      const seen = [];
      for await (const { shape } of tokenizer.tokenizeStream(microphone())) {
        seen.push([given, shape[1]]);
        wake();
      }
      assert.deepEqual(
        seen,
        [1, 2, 3, 4, 5].map((piece) => [piece, 1]),
      );
    }));

  it("reads an endless source only a few seconds ahead, and closes it when the caller leaves", () =>
    using(MIMI.options, async (tokenizer) => {
      let [seconds, isClosed] = [0, false];
      function* endless() {
        try {
          for (; ; seconds += 0.1) yield new Float32Array(2400);
        } finally {
          isClosed = true;
        }
      }
      for await (const _ of tokenizer.tokenizeStream(endless())) {
        await sleep(100);
        break;
      }
      await sleep(10);
      assert.ok(seconds < 5 && isClosed, `${seconds} s were read`);
    }));

  it("ends at an abort or a close, though its source is silent", () =>
    using(MIMI.options, async (tokenizer) => {
      async function* stalled() {
        yield new Float32Array(4000);
        await new Promise(() => {});
      }
      const stop = new AbortController();
      const [first, second] = [stop.signal, undefined].map((signal) => tokenizer.tokenizeStream(stalled(), { signal }));
      await Promise.all([first.next(), second.next()]);
      const ends = [
        assert.rejects(first.next(), { code: "ABORTED" }),
        assert.rejects(second.next(), { code: "CLOSED" }),
      ];
      stop.abort();
      await Promise.all([...ends, tokenizer.close()]);
    }));

  it("names what is wrong with a source, and passes on the source's own error", () =>
    using(MIMI.options, async (tokenizer) => {
      const fails = (pieces, error, options) =>
        assert.rejects(collect(tokenizer.tokenizeStream(pieces, options)), error);
      await fails([Buffer.alloc(100)], { code: "INVALID_ARGUMENT", message: /Float32Array or an Int16Array/ });
      await fails(new Float32Array(100), { code: "INVALID_ARGUMENT" });
      await fails([new Float32Array(9)], { code: "INVALID_ARGUMENT", message: /sampleRate/ }, { sampleRate: 0 });
      await fails([Float32Array.of(Number.NaN)], { code: "AUDIO_NOT_FINITE" });
      await fails([], { code: "AUDIO_TOO_SHORT" });
      const unplugged = new Error("unplugged");
      async function* failing() {
        yield new Float32Array(4000);
        throw unplugged;
      }
      await fails(failing(), (error) => error === unplugged);
    }));

  for (const check of [WHOLE, ...["s3-v2 #1", "xcodec2 #1"].map(checkNamed)]) {
    it(`refuses ${check.name}, with the reason`, () =>
      using(check.options, (tokenizer) =>
        assert.rejects(tokenizer.tokenizeStream([new Float32Array(16_000)]).next(), {
          code: "MODEL_UNSUPPORTED",
          message: /depends on audio that comes any time later/,
        }),
      ));
  }
});

describe("long audio", () => {
  const speechOf = async (length) => {
    const { samples } = await readAudio(WHOLE.audio[3]);
    return Float32Array.from({ length }, (_, index) => samples[index % samples.length]);
  };

  const chunked = { name: "chunks", options: { ...checkNamed("hubert-base-kmeans #1").options, maxChunk: 48_000 } };
  for (const { name, options } of [chunked, CHUNKED, ...["mimi-hf #1", "encodec-hf #1", "snac #2"].map(checkNamed)]) {
    it(`${name}: gives a file that is decoded as it is used the tokens of its samples`, () =>
      using(options, async (tokenizer) => {
        const [samples, sampleRate] = [await speechOf(2_400_123), 15_000];
        const path = saved("long.wav", wavBytes(samples, { float: true, sampleRate }));
        assert.deepEqual(await tokenizer.tokenize(path), await tokenizer.tokenize({ samples, sampleRate }));
      }));
  }

  it("does not hold up a short call or a stream", () =>
    using(MIMI.options, async (tokenizer) => {
      const stop = new AbortController();
      const samples = await speechOf(24_000 * 1200);
      const long = tokenizer.tokenize({ samples, sampleRate: 24_000 }, { signal: stop.signal });
      // It would resolve, and fail this, if the others had waited for it.
      const aborted = assert.rejects(long, { code: "ABORTED" });
      await sleep(150);
      assert.deepEqual([...(await tokenizer.tokenize(MIMI.audio[0])).tokens], (await expectedTokens(MIMI))[0]);
      await collect(tokenizer.tokenizeStream([samples.subarray(0, 9000)]));
      stop.abort();
      await aborted;
    }));
});
