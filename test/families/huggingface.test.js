import assert from "node:assert/strict";
import { copyFileSync, mkdirSync, readdirSync, readFileSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { copyFolder, digest, digests, expected, fixture, readEncoder, refuses } from "../support/checkpoints.js";
import { golden, saved, scratch } from "../support/files.js";

const HUBERT = golden("hf-hubert/model");
const SHARDED = fixture("encoders/hubert");
const INDEX = "model.safetensors.index.json";

const edited = (fields, source = HUBERT) => readEncoder(copyFolder(source, { "config.json": fields }), 2);

function without(source, name) {
  const folder = copyFolder(source);
  rmSync(join(folder, name));
  return folder;
}

describe("Hugging Face folders", () => {
  for (const [name, settings] of Object.entries({
    "hf-hubert": { normalize: false, convNorm: "group", preNorm: false, positionStages: 1, maxDistance: 0 },
    "hf-wav2vec2": { normalize: true, convNorm: "layer", preNorm: true, positionNorm: false, heads: 3 },
    "hf-data2vec": { normalize: true, convNorm: "layer", preNorm: false, positionStages: 5, positionNorm: true },
    "hf-wavlm": { normalize: false, heads: 4, maxDistance: 800 },
  })) {
    it(`reads the golden ${name}`, async () => {
      const spec = await readEncoder(golden(name, "model"), 2);
      assert.deepEqual(spec.settings, {
        ...spec.settings,
        ...settings,
        normalizeEps: 1e-7,
        sampleRate: 16000,
        blocks: 2,
      });
      assert.equal(await digest(spec.tensors["blocks.1.query.weight"]), expected.golden[name]);
      assert.deepEqual(spec.warnings, []);
    });
  }

  for (const [name, shard] of [
    ["hubert", "model-00002-of-00003.safetensors"],
    ["wavlm", "pytorch_model-00002-of-00003.bin"],
  ]) {
    it(`maps every tensor of a sharded ${name}, named by its folder, config or any shard`, async () => {
      for (const file of ["", "config.json", shard]) {
        assert.deepEqual(
          await digests((await readEncoder(fixture("encoders", name, file), 2)).tensors),
          expected[name],
        );
      }
    });
  }

  it("follows the links of the Hub's cache, from the folder or from the weights", async () => {
    const [blobs, snapshot] = [scratch(), scratch()];
    for (const [index, name] of readdirSync(HUBERT).entries()) {
      copyFileSync(join(HUBERT, name), join(blobs, `${index}`));
      symlinkSync(join(blobs, `${index}`), join(snapshot, name));
    }
    for (const path of [snapshot, join(snapshot, "model.safetensors")]) {
      const { tensors } = await readEncoder(path, 2);
      assert.equal(await digest(tensors["blocks.1.query.weight"]), expected.golden["hf-hubert"]);
    }
  });

  it("refuses an index that names a file outside the folder, even one that would load", async () => {
    const outside = join(HUBERT, "model.safetensors");
    for (const shard of [outside, "../model.safetensors", "..\\model.safetensors", ".."]) {
      const folder = copyFolder(SHARDED, { [INDEX]: { weight_map: { any: shard } } });
      copyFileSync(outside, join(folder, "../model.safetensors"));
      await refuses(readEncoder(folder, 1), "MODEL_INVALID", join(folder, INDEX), "never opened");
    }
  });

  it("names the file that is missing", async () => {
    const shard = "model-00003-of-00003.safetensors";
    await refuses(readEncoder(without(SHARDED, shard), 1), "MODEL_INVALID", shard);
    await refuses(readEncoder(without(HUBERT, "model.safetensors"), 1), "MODEL_NOT_FOUND", "pytorch_model.bin");
    const bare = without(HUBERT, "config.json");
    await refuses(readEncoder(bare, 1), "MODEL_NOT_FOUND", bare, "config.json");
    await refuses(readEncoder(join(bare, "model.safetensors"), 1), "MODEL_NOT_FOUND", "no config.json lies beside it");
  });

  it("reads JSON as Windows saves it", async () => {
    const text = `\ufeff${readFileSync(join(HUBERT, "config.json"), "utf8").replaceAll("\n", "\r\n")}`;
    for (const encoding of ["utf8", "utf16le"]) {
      const folder = copyFolder(HUBERT);
      writeFileSync(join(folder, "config.json"), text, encoding);
      assert.deepEqual((await readEncoder(folder, 2)).settings, (await readEncoder(HUBERT, 2)).settings);
    }
  });

  it("allows Python's NaN and Infinity, except in a field that it needs", async () => {
    const folder = copyFolder(HUBERT);
    const path = join(folder, "preprocessor_config.json");
    writeFileSync(path, '{"note": "a NaN", "padding_value": NaN, "floor": -Infinity, "sampling_rate": 8000}');
    assert.equal((await readEncoder(folder, 1)).settings.sampleRate, 8000);
    writeFileSync(path, '{"sampling_rate": Infinity}');
    await refuses(readEncoder(folder, 1), "MODEL_INVALID", path, "sampling_rate");
  });

  it("goes by the front end, with a warning, when there is no preprocessor_config.json", async () => {
    for (const [name, normalize] of Object.entries({ "hf-hubert": false, "hf-wav2vec2": true, "hf-data2vec": true })) {
      const { settings, warnings } = await readEncoder(without(golden(name, "model"), "preprocessor_config.json"), 1);
      assert.equal(settings.normalize, normalize);
      assert.match(warnings.join(), /no preprocessor_config\.json\. Assuming 16000 Hz/);
    }
  });

  it("finds the feature extractor inside processor_config.json", async () => {
    const folder = without(HUBERT, "preprocessor_config.json");
    writeFileSync(join(folder, "processor_config.json"), '{"feature_extractor": {"sampling_rate": 8000}}');
    const { settings, warnings } = await readEncoder(folder, 1);
    assert.deepEqual([settings.sampleRate, settings.normalize, warnings], [8000, true, []]);
  });

  it("takes the norms' epsilon and the activation from the config", async () => {
    const { settings } = await edited({ layer_norm_eps: 1e-12, hidden_act: "gelu_pytorch_tanh" });
    assert.deepEqual([settings.normEps, settings.activation], [1e-12, "gelu_tanh"]);
  });

  it("ignores the fields that data2vec's class ignores", async () => {
    const { settings } = await edited(
      { do_stable_layer_norm: true, feat_extract_norm: "group" },
      golden("hf-data2vec/model"),
    );
    assert.deepEqual([settings.preNorm, settings.convNorm], [false, "layer"]);
  });

  for (const [name, fields] of [
    ["speech_to_text", { model_type: "speech_to_text" }],
    ["wav2vec2-conformer", { model_type: "wav2vec2-conformer" }],
    ["adapter_attn_dim", { adapter_attn_dim: 16 }],
    ["add_adapter", { add_adapter: true }],
    ["mish", { hidden_act: "mish" }],
    ["feat_extract_activation", { feat_extract_activation: "relu" }],
  ]) {
    it(`refuses by name: ${name}`, () => refuses(edited(fields), "MODEL_UNSUPPORTED", "config.json", name));
  }

  for (const [cause, fields] of [
    ["[48, 32] where [64, 32]", { hidden_size: 64 }],
    ["lacks the tensor feature_extractor.conv_layers.1.layer_norm.weight", { feat_extract_norm: "layer" }],
    ["feature_projection.layer_norm", { feat_proj_layer_norm: false }],
    ["unequal lengths", { conv_stride: [5, 2] }],
    ["samples for one frame", { conv_stride: [5, 999, 999, 999, 999, 999, 999] }],
    ['sets hidden_size to "48"', { hidden_size: "48" }],
    ["does not set model_type", { model_type: null }],
  ]) {
    it(`refuses ${JSON.stringify(fields)}`, () => refuses(edited(fields), "MODEL_INVALID", cause));
  }

  it("refuses WavLM's weights under a config that would skip its bias", () =>
    refuses(edited({ model_type: "wav2vec2" }, golden("hf-wavlm/model")), "MODEL_UNSUPPORTED", "gru_rel_pos"));

  it("refuses a config that is not JSON, or not a file", async () => {
    const folder = without(HUBERT, "config.json");
    writeFileSync(join(folder, "config.json"), '{"model_type": "hub');
    await refuses(readEncoder(folder, 1), "MODEL_INVALID", "config.json", "malformed JSON");
    rmSync(join(folder, "config.json"));
    mkdirSync(join(folder, "config.json"));
    await refuses(readEncoder(folder, 1), "MODEL_INVALID", "config.json is a folder");
  });

  it("refuses a safetensors header that is too long, or that misstates a tensor's size", async () => {
    const file = (header, length = header.length) =>
      saved(
        "model.safetensors",
        Buffer.concat([Buffer.from(Uint32Array.of(length, 0).buffer), Buffer.from(`${header}12345678`)]),
      );
    await refuses(readEncoder(file("{}", 2 ** 31), 1), "MODEL_INVALID", "limit", "safetensors header");
    const misstated = '{"w": {"dtype": "F32", "shape": [3], "data_offsets": [0, 8]}}';
    await refuses(readEncoder(file(misstated), 1), "MODEL_INVALID", "does not fit its shape");
  });
});
