import assert from "node:assert/strict";
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { fetchWhisperModel, findWhisperModel } from "../../dist/families/whisper/downloads.js";
import { loadTokenizer, readAudio } from "../../dist/index.js";
import { refuses } from "../support/checkpoints.js";
import { golden, scratch } from "../support/files.js";
import { assertClose, checkNamed } from "../support/golden.js";
import { readNpz } from "../support/npy.js";
import { sendFile, sha256, useLoopback } from "../support/server.js";
import { audioOf } from "../support/wav.js";

const SHORT = checkNamed("whisper #1");
const LONG = checkNamed("whisper #2");

describe("Whisper", () => {
  let tokenizer;
  let speech;
  before(async () => {
    tokenizer = await loadTokenizer({ ...SHORT.options, quiet: true });
    speech = (await readAudio(LONG.audio[0])).samples;
  });
  after(() => tokenizer.close());

  it("gives the same features after a clip that outgrows the stored positions", async () => {
    await tokenizer.features(LONG.audio[0]);
    const [expected] = await readNpz(SHORT.features);
    assertClose((await tokenizer.features(SHORT.audio[0])).data, expected.data);
  });

  it("gives a frame for each whole 320 samples, and sets a shorter clip aside", async () => {
    for (const length of [320, 479, 480, 639, 640, 45_520, 78_720, 89_600]) {
      const { shape } = await tokenizer.features(audioOf(speech.subarray(0, length)));
      assert.equal(shape[0], Math.floor(length / 320));
    }
    await refuses(tokenizer.features(audioOf(speech.subarray(0, 319))), "AUDIO_TOO_SHORT", "320");
  });

  it("loses no frame to chunks of any size", async () => {
    for (const maxChunk of [320, 1000, 16_000]) {
      const chunked = await loadTokenizer({ ...SHORT.options, maxChunk, quiet: true });
      for (const length of [16_000, 16_001, 16_160, 16_320]) {
        const { shape } = await chunked.tokenize(audioOf(speech.subarray(0, length)));
        assert.equal(shape[1], Math.floor(length / 320));
      }
      await chunked.close();
    }
  });

  it("takes digital silence", async () => {
    assert.ok((await tokenizer.features(audioOf(new Float32Array(8000)))).data.every(Number.isFinite));
  });

  it("refuses a layer that it does not have", () =>
    refuses(loadTokenizer({ encoder: SHORT.options.encoder, layer: 5 }), "LAYER_OUT_OF_RANGE", "from 1 to 4"));
});

describe("OpenAI's model names", () => {
  const serve = useLoopback();
  const checkpoint = readFileSync(golden("whisper/tiny-test.pt"));
  async function published(bytes) {
    const { url, requests } = await serve((request, response) => sendFile(request, response, bytes));
    return { model: { name: "tiny", url: `${url}/tiny.pt`, sha256: sha256(checkpoint) }, requests };
  }

  it("mean what they mean to OpenAI's package", () => {
    assert.equal(findWhisperModel("large").name, "large-v3");
    assert.equal(findWhisperModel("turbo").name, "large-v3-turbo");
    assert.equal(findWhisperModel("medium").sha256, "345ae4da62f9b3d59415adc60127b97c714f32e89e936602e85993674d08dcb1");
    assert.equal(findWhisperModel("constructor"), undefined);
  });

  it("are fetched into the root once", async () => {
    const { model, requests } = await published(checkpoint);
    const root = join(scratch(), "new folder");
    for (const _ of [1, 2]) assert.deepEqual(readFileSync(await fetchWhisperModel(model, root)), checkpoint);
    assert.deepEqual([readdirSync(root), requests.length], [["tiny.pt"], 1]);
  });

  it("refuse a download of another hash", async () => {
    const { model } = await published(checkpoint.subarray(1));
    const root = scratch();
    await refuses(fetchWhisperModel(model, root), "DOWNLOAD_FAILED", join(root, "tiny.pt"));
    assert.ok(!readdirSync(root).includes("tiny.pt"));
  });
});
