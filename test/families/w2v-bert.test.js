import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { readStats } from "../../dist/families/stats.js";
import { loadTokenizer, readAudio } from "../../dist/index.js";
import { addPresetFiles } from "../../dist/recipes/preset-add.js";
import { findPreset, isPresetReady, presetFiles } from "../../dist/recipes/presets.js";
import { copyFolder, readQuantizer, refuses, valuesOf } from "../support/checkpoints.js";
import { golden, scratch, sharedData } from "../support/files.js";
import { assertClose, checkNamed, WHOLE } from "../support/golden.js";
import { readNpz } from "../support/npy.js";
import { useLoopback } from "../support/server.js";
import { audioOf } from "../support/wav.js";

const RAW = checkNamed("w2vbert-semantic #1");
const TOKENS = checkNamed("w2vbert-semantic #2");

describe("w2v-BERT and the semantic codec", () => {
  useLoopback();
  let tokenizer;
  let speech;
  before(async () => {
    tokenizer = await loadTokenizer(TOKENS.options);
    speech = (await readAudio(TOKENS.audio.at(-1))).samples;
  });
  after(() => tokenizer.close());

  it("keep the masked last row of an odd number of filterbank frames", async () => {
    for (const [length, frames] of [
      [560, 1],
      [719, 1],
      [720, 2],
      [16_000, 49],
      [16_080, 50],
    ]) {
      assert.deepEqual((await tokenizer.tokenize(audioOf(speech.subarray(0, length)))).shape, [1, frames]);
    }
  });

  it("give a last segment of one masked row a frame that no audio affects", async () => {
    const lastFrames = [];
    for (const start of [0, 5000]) {
      const { data, shape } = await tokenizer.features(audioOf(speech.subarray(start, start + 400 + 4096 * 160)));
      assert.deepEqual(shape, [2049, 32]);
      lastFrames.push(data.subarray(-32));
    }
    assertClose(...lastFrames, 1e-6);
  });

  it("take digital silence", async () => {
    assert.ok((await tokenizer.features(audioOf(new Float32Array(8000)))).data.every(Number.isFinite));
  });

  it("tokenize every clip of a list, with vectors on request", async () => {
    const expected = await readNpz(TOKENS.tokens);
    const vectorOf = new Map();
    let index = 0;
    for await (const { tokens, vectors } of tokenizer.tokenizeAll(TOKENS.audio, { vectors: true })) {
      assert.deepEqual([...tokens], expected[index++].data);
      assert.deepEqual(vectors.shape, [tokens.length, 32]);
      for (const [frame, token] of tokens.entries()) {
        const vector = vectors.data.subarray(32 * frame, 32 * (frame + 1));
        assertClose(vector, vectorOf.get(token) ?? vector, 1e-6);
        vectorOf.set(token, vector);
      }
    }
    assert.equal(index, TOKENS.audio.length);
    assert.equal((await tokenizer.tokenize(TOKENS.audio[0])).vectors, undefined);
  });

  it("standardise features by the statistics, and quantize those", async () => {
    const { tensors } = await readStats(TOKENS.options.stats);
    const [mean, variance] = [await valuesOf(tensors.mean), await valuesOf(tensors.var)];
    const [{ data: raw }] = await readNpz(RAW.features);
    const features = await tokenizer.features(RAW.audio[0]);
    assertClose(
      features.data,
      raw.map((value, at) => (value - mean[at % 32]) / Math.sqrt(variance[at % 32])),
    );
    assert.deepEqual([...(await tokenizer.quantize(features)).tokens], (await readNpz(TOKENS.tokens))[0].data);
  });

  it("refuse other position embeddings by name, and an adapter only where it would run", async () => {
    const edited = (fields, layer) =>
      loadTokenizer({ encoder: copyFolder(RAW.options.encoder, { "config.json": fields }), layer });
    await refuses(edited({ position_embeddings_type: "rotary" }, 1), "MODEL_UNSUPPORTED", "rotary");
    await refuses(edited({ add_adapter: true }, "final"), "MODEL_UNSUPPORTED", "add_adapter");
    await (await edited({ add_adapter: true }, 1)).close();
  });

  it("tell when their files are swapped", async () => {
    await refuses(loadTokenizer({ encoder: TOKENS.options.quantizer, layer: 1 }), "MODEL_MISMATCH", "`quantizer`");
    await refuses(readQuantizer(join(RAW.options.encoder, "model.safetensors")), "MODEL_MISMATCH", "--encoder");
  });

  it("come as presets that take the user's own copies of their files", async () => {
    Object.assign(process.env, { SPEECHTOK_CACHE: scratch(), HF_HOME: scratch(), HF_HUB_OFFLINE: "1" });
    const { stats, quantizer } = TOKENS.options;
    // The encoder, which the cache lacks here, is stood in for by a file that it will have.
    const mooncast = findPreset("mooncast");
    const preset = { ...mooncast, width: 32, encoder: mooncast.stats };
    await refuses(presetFiles(preset), "DOWNLOAD_FAILED", "models add mooncast audio_tokenizer/stats.pt");
    await addPresetFiles({ ...mooncast, width: 32 }, [quantizer, stats]);
    const files = await presetFiles(preset);
    assert.deepEqual(
      [readFileSync(files.stats), readFileSync(files.quantizer)],
      [readFileSync(stats), readFileSync(quantizer)],
    );
    assert.deepEqual([isPresetReady(preset), isPresetReady(mooncast)], [true, false]);
  });
});

describe("statistics", () => {
  it("of MaskGCT load", async function () {
    const { tensors } = await readStats(sharedData(this, "upstream/stats/wav2vec2bert_stats.pt"));
    assertClose((await valuesOf(tensors.mean)).subarray(0, 2), [-0.0887356, -0.2192303], 1e-7);
    assertClose((await valuesOf(tensors.var)).subarray(0, 2), [0.1074017, 0.1637876], 1e-7);
  });

  it("of Vevo load", async function () {
    const path = sharedData(this, "upstream/stats/hubert_large_l18_mean_std.npz");
    const { tensors } = await readStats(path);
    for (const { name, data } of await readNpz(path)) assert.deepEqual(await valuesOf(tensors[name]), data);
    assert.deepEqual(Object.keys(tensors), ["mean", "std"]);
  });

  it("of another width are refused", () =>
    refuses(
      loadTokenizer({ ...WHOLE.options, stats: TOKENS.options.stats }),
      "MODEL_MISMATCH",
      "width 32",
      "width 48",
    ));

  it("are refused when the file holds something else", async () => {
    for (const path of [golden("hubert-base-kmeans/km.bin"), WHOLE.tokens, WHOLE.options.encoder]) {
      await refuses(readStats(path), "MODEL_INVALID", path, "`mean`");
    }
  });
});
