import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { loadTokenizer, readAudio } from "../../dist/index.js";
import { readCodec, refuses } from "../support/checkpoints.js";
import { succeed } from "../support/cli.js";
import { goldenCodec, saved, scratch } from "../support/files.js";
import { checkNamed } from "../support/golden.js";
import { readNpz } from "../support/npy.js";
import { succeedOnStandIn } from "../support/stand-in.js";
import { audioOf, wavBytes } from "../support/wav.js";

const SECOND = checkNamed("s3-v2 #1");

/** The ONNX file with some text replaced by other text of the same length. */
function graphWith(from, to) {
  const graph = readFileSync(SECOND.options.codec, "latin1");
  assert.ok(graph.includes(from) && from.length === to.length);
  return saved("speech_tokenizer_v2.onnx", Buffer.from(graph.replaceAll(from, to), "latin1"));
}

describe("S3Tokenizer", () => {
  for (const [device, run] of [
    ["cpu", succeed],
    ["cuda", succeedOnStandIn],
  ]) {
    it(`keeps the tokens that the package loses near a recording's end, with --device ${device}`, async () => {
      const { tokenLoss } = JSON.parse(readFileSync(goldenCodec("s3-v2/case.json"), "utf8"));
      const recordings = [];
      for (const names of tokenLoss.joinedAudio) {
        const clips = await Promise.all(names.map((name) => readAudio(goldenCodec(name))));
        recordings.push(saved(`${names.length}.wav`, wavBytes(clips.flatMap(({ samples }) => [...samples]))));
      }
      const out = join(scratch(), "out.npz");
      await run(["tokenize", ...recordings, "--codec", SECOND.options.codec, "--device", device, "--out", out]);
      const ours = await readNpz(out);
      assert.deepEqual(
        ours.map(({ data }) => data.length),
        tokenLoss.lengthsWithoutLoss,
      );
      // Up to the loss, both take their tokens from the same windows.
      for (const [index, { data }] of (await readNpz(goldenCodec("s3-v2", tokenLoss.tokens))).entries()) {
        assert.deepEqual(ours[index].data.slice(0, 1290), data.slice(0, 1290));
      }
    });
  }

  for (const [name, melFrames] of [
    ["s3-v1 #1", 2],
    ["s3-v2 #1", 4],
  ]) {
    it(`${name}: gives a token for every started frame, at each edge of its windows`, async () => {
      const tokenizer = await loadTokenizer(checkNamed(name).options);
      const speech = (await readAudio(SECOND.audio[0])).samples;
      for (const frames of [2, 5, 3000, 3001, 5200, 5201, 5400, 5599, 5600, 5601, 7801]) {
        const samples = Float32Array.from({ length: 160 * frames + 7 }, (_, at) => speech[at % speech.length]);
        const { shape, frameRate } = await tokenizer.tokenize(audioOf(samples));
        assert.deepEqual([shape, frameRate], [[1, Math.ceil(frames / melFrames)], 100 / melFrames]);
      }
      await refuses(tokenizer.tokenize(audioOf(speech.subarray(0, 200))), "AUDIO_TOO_SHORT");
      await tokenizer.close();
    });
  }

  it("warns that a state dict of version 1 does not tell its rate", async () => {
    const { audio, options } = checkNamed("s3-v1 #2");
    assert.match((await succeed(["tokenize", audio[0], "--codec", options.codec])).stderr, /It is run at 50 Hz/);
  });

  it("refuses a graph with a tensor that no known node takes", () =>
    refuses(
      readCodec(graphWith("/blocks.1/attn/key/MatMul", "/blocks.1/attn/kez/MatMul")),
      "MODEL_INVALID",
      "no place",
    ));

  it("refuses a graph that is cut short", () =>
    assert.rejects(readCodec(saved("cut.onnx", readFileSync(SECOND.options.codec).subarray(0, 300_000))), {
      message: /cut\.onnx is cut short/,
    }));

  it("says that it can't decode", async () => {
    const tokenizer = await loadTokenizer(SECOND.options);
    await assert.rejects(tokenizer.decode(await tokenizer.tokenize(SECOND.audio[0])), { message: /S3Tokenizer/ });
    await tokenizer.close();
  });
});
