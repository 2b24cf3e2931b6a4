import assert from "node:assert/strict";
import { Engine } from "../../dist/engine/engine.js";
import { loadTokenizer } from "../../dist/index.js";
import { randomModel } from "../../dist/tasks/bench/random-model.js";
import { centresIn, nearestCentres } from "../support/centres.js";
import { fixture, readEncoder, readQuantizer } from "../support/checkpoints.js";
import { sharedData } from "../support/files.js";
import { assertClose, DEVICES, EXPORT_CHECKS, WHOLE } from "../support/golden.js";
import { readNpy, readNpz } from "../support/npy.js";

async function runOnce({ device = "cpu", ...options }, task, source) {
  const engine = await Engine.open({ maxChunk: 0, precision: "fp32", threads: 2, devices: [device], ...options });
  return engine.run(task, source).finally(() => engine.close());
}

/** Quantizes given features. The engine wants an encoder of their width, so it gets one convolution that never runs. */
function quantize(quantizer, { data, shape: [, width] }, device) {
  const tensor = (...shape) => ({
    source: new Uint8Array(4),
    byteOffset: 0,
    dtype: "float32",
    shape,
    strides: [0, 0, 0],
  });
  const { settings } = randomModel().encoder;
  const encoder = {
    family: "wav2vec2",
    path: "unused",
    settings: { ...settings, convStrides: [1], positionStages: 0, blocks: 0 },
    tensors: { "conv.0.weight": tensor(width, 1, 1) },
  };
  return runOnce({ encoder, quantizer, device }, "quantize", data);
}

for (const device of DEVICES) {
  describe(`model variants, on ${device}`, () => {
    for (const [title, encoder, expected] of [
      ["HuBERT with batch-norm positions, in sharded safetensors", "hubert", "hubert-layer1.npy"],
      ["the same in fairseq's layout", "hubert-omegaconf.pt", "hubert-layer1.npy"],
      ["pre-norm WavLM, in sharded .bin files", "wavlm", "wavlm-layer1.npy"],
      ["the same in Microsoft's layout", "wavlm-microsoft.pt", "wavlm-layer1.npy"],
    ]) {
      it(`${title} agrees with transformers`, async () => {
        const spec = await readEncoder(fixture(`encoders/${encoder}`), 1);
        // transformers was given the clip as it is, whatever rate and normalisation these files ask for.
        Object.assign(spec.settings, { normalize: false, sampleRate: 16000 });
        const { data } = await runOnce({ encoder: spec, device }, "features", WHOLE.audio[3]);
        assertClose(data, readNpy(fixture(`encoders/${expected}`)).data);
      });
    }

    it("RepCodec with two codebooks, strides and dilations gives the original's tokens", async () => {
      const arrays = Object.fromEntries(
        (await readNpz(fixture("repcodec/strided.npz"))).map((array) => [array.name, array]),
      );
      const spec = await readQuantizer(fixture("repcodec/strided.pkl"), fixture("repcodec/strided.yaml"));
      const { data, rows, columns } = await quantize(spec, arrays.features, device);
      assert.deepEqual([rows, columns], arrays.tokens.shape);
      assert.deepEqual([...data], arrays.tokens.data);
    });

    for (const [kmeans, sample] of [
      ["mhubert.km1000.layer11.pt", "sample.base.L9.npy"],
      ["km_feat_layer_22", "sample.large.L20.npy"],
    ]) {
      it(`the real ${kmeans} labels real HuBERT features as a float64 search does`, async function () {
        const path = sharedData(this, "upstream/kmeans", kmeans);
        const features = readNpy(sharedData(this, "upstream/fairseq_hubert", sample));
        const { data } = await quantize(await readQuantizer(path), features, device);
        assert.deepEqual([...data], nearestCentres(await centresIn(path), features.data, features.shape[1]));
      });
    }

    it("an exported RepCodec refuses an encoder of another width", async () => {
      const options = { encoder: fixture("encoders/hubert"), layer: 1, quantizer: EXPORT_CHECKS[0].options.quantizer };
      await assert.rejects(loadTokenizer({ ...options, device }), {
        code: "MODEL_MISMATCH",
        message: /repcodec\.ts\.pt/,
      });
    });
  });
}
