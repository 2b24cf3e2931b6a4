import assert from "node:assert/strict";
import { ConfigTree } from "../../dist/families/common/omegaconf.js";
import { parseConvLayers } from "../../dist/families/wav2vec2/conv-layers.js";
import { openContainer } from "../../dist/io/container.js";
import { digest, digests, expected, fixture, readEncoder, refuses } from "../support/checkpoints.js";
import { golden, sharedData } from "../support/files.js";
import { instance, namespace, tensor, torchSave } from "../support/torch-save.js";

const BASE_SETTINGS = {
  sampleRate: 16000,
  normalize: false,
  normalizeEps: 1e-5,
  convStrides: [5, 2, 2, 2, 2, 2, 2],
  convNorm: "group",
  cropMultiple: 1,
  positionStages: 1,
  positionNorm: false,
  heads: 4,
  preNorm: false,
  activation: "gelu",
  normEps: 1e-5,
  blocks: 2,
  maxDistance: 0,
};
const LARGE = { normalize: true, convNorm: "layer", preNorm: true };

/** A one-block model whose conv is as wide as its blocks, so that fairseq gives it no projection. */
const MODEL = {
  conv_feature_layers: "[(4, 10, 5)]",
  encoder_embed_dim: 4,
  encoder_ffn_embed_dim: 6,
  encoder_layers: 1,
  encoder_attention_heads: 2,
  conv_pos: 2,
  conv_pos_groups: 1,
};

function weights(prefix = "") {
  const block = "encoder.layers.0";
  const layers = {
    "feature_extractor.conv_layers.0.2": [4],
    layer_norm: [4],
    "encoder.pos_conv.0": [4, 4, 2],
    "encoder.layer_norm": [4],
    ...Object.fromEntries(["q", "k", "v", "out"].map((name) => [`${block}.self_attn.${name}_proj`, [4, 4]])),
    [`${block}.self_attn_layer_norm`]: [4],
    [`${block}.fc1`]: [6, 4],
    [`${block}.fc2`]: [4, 6],
    [`${block}.final_layer_norm`]: [4],
  };
  const tensors = { [`${prefix}feature_extractor.conv_layers.0.0.weight`]: tensor([4, 1, 10]) };
  for (const [name, shape] of Object.entries(layers)) {
    tensors[`${prefix}${name}.weight`] = tensor(shape);
    tensors[`${prefix}${name}.bias`] = tensor([shape[0]]);
  }
  return tensors;
}

const read = (saved) => readEncoder(torchSave({ model: weights(), ...saved }), 1);
const cfg = (fields) => ({ cfg: { model: { _name: "wav2vec2", ...MODEL, ...fields }, task: {} } });

describe("fairseq checkpoints", () => {
  for (const [name, settings] of Object.entries({
    "data2vec-repcodec": { normalize: true, convNorm: "layer", positionStages: 5, positionNorm: true },
    "hubert-base-kmeans": {},
    "hubert-large": { ...LARGE, heads: 3 },
    "wav2vec2-legacy": { heads: 6 },
    "wav2vec2-finetuned": { ...LARGE, heads: 2 },
  })) {
    it(`reads the golden ${name} up to the layer and no further`, async () => {
      const path = golden(name, "encoder.pt");
      const { tensors, ...spec } = await readEncoder(path, 2);
      assert.deepEqual(spec, {
        family: "wav2vec2",
        settings: { ...BASE_SETTINGS, ...settings },
        path,
        width: 48,
        warnings: [],
        layer: 2,
        lineage: name.split("-")[0],
      });
      assert.equal(await digest(tensors["blocks.1.query.weight"]), expected.golden[name]);
      assert.equal("blocks.2.query.weight" in tensors, false);
      assert.equal("input_norm.weight" in tensors, !settings.preNorm);
    });
  }

  it("reads an omegaconf config with interpolations and an enum", async () => {
    const { settings, tensors } = await readEncoder(fixture("encoders/hubert-omegaconf.pt"), 2);
    const own = { sampleRate: 8000, normalize: true, convStrides: [5, 8, 8], heads: 2, activation: "relu" };
    assert.deepEqual(settings, { ...BASE_SETTINGS, ...own });
    assert.deepEqual(await digests(tensors), expected.hubert);
  });

  it("reads Microsoft's WavLM layout", async () => {
    const { settings, tensors } = await readEncoder(fixture("encoders/wavlm-microsoft.pt"), 2);
    const own = { convStrides: [5, 8, 8], heads: 2, activation: "gelu_tanh", maxDistance: 40 };
    assert.deepEqual(settings, { ...BASE_SETTINGS, ...LARGE, ...own });
    assert.deepEqual(await digests(tensors), expected.wavlm);
  });

  it("reads the config of a released SpeechLM, and refuses the model by name", async function () {
    const path = sharedData(this, "upstream/speechlm/speechlmp_base_cfg.pt");
    const model = new ConfigTree(path, (await openContainer(path)).root.get("cfg")).section("model");
    assert.equal(model.integer("encoder_embed_dim"), 768);
    const kernels = parseConvLayers(path, model.text("conv_feature_layers")).map(({ kernel }) => kernel);
    assert.deepEqual(kernels, [10, 3, 3, 3, 3, 2, 2]);
    await refuses(readEncoder(path, 1), "MODEL_UNSUPPORTED", path, '"speechlm"');
  });

  it("has no projection where the widths are equal, and takes a folded positional weight", async () => {
    const { tensors } = await read(cfg());
    assert.equal("projection.weight" in tensors, false);
    assert.deepEqual(tensors["position.0.weight"].shape, [4, 4, 2]);
  });

  it("lets args win over cfg", async () => {
    const args = namespace({ arch: "wav2vec2", ...MODEL, encoder_attention_heads: 4, normalize: true });
    const { settings } = await read({ args, ...cfg() });
    assert.deepEqual([settings.heads, settings.normalize], [4, true]);
  });

  it("crops frames for wav2vec2 alone", async () => {
    assert.equal((await read(cfg({ crop_seq_to_multiple: 4 }))).settings.cropMultiple, 4);
    assert.equal((await read(cfg({ crop_seq_to_multiple: 4, _name: "hubert" }))).settings.cropMultiple, 1);
  });

  it("reads a fine-tuned model whose w2v_args is a Namespace", async () => {
    const w2v_args = namespace({ arch: "wav2vec2", ...MODEL, normalize: true });
    const model = weights("w2v_encoder.w2v_model.");
    const { settings } = await read({ args: namespace({ arch: "wav2vec_ctc", w2v_args }), model });
    assert.deepEqual([settings.heads, settings.normalize], [2, true]);
  });

  it("refuses a config that names another file, even one that would load", async () => {
    const w2v_path = torchSave({ ...cfg(), model: weights() });
    const model = weights("w2v_encoder.w2v_model.");
    const path = torchSave({ cfg: { model: { _name: "wav2vec_ctc", w2v_args: null, w2v_path } }, model });
    assert.equal((await readEncoder(w2v_path, 1)).layer, 1);
    await refuses(readEncoder(path, 1), "MODEL_INVALID", path, "w2v_path", "never opened");
  });

  for (const [name, fields] of [
    ["conformer", { layer_type: "conformer" }],
    ["adapters", { layer_type: "trf_adp" }],
    ["data2vec_multi", { _name: "data2vec_multi" }],
    ["wav2vec version 1", { _name: "wav2vec" }],
    ["quantize_input", { quantize_input: true }],
    ["swish", { activation_fn: "swish" }],
    ["gru_rel_pos", { relative_position_embedding: true }],
  ]) {
    it(`refuses by name: ${name}`, () => refuses(read(cfg(fields)), "MODEL_UNSUPPORTED", "checkpoint.pt", name));
  }

  it("refuses a block with weights that it would not use", () => {
    const model = { ...weights(), "encoder.layers.0.self_attn.q_proj.lora_A": tensor([2, 4]) };
    return refuses(read({ ...cfg(), model }), "MODEL_UNSUPPORTED", "lora_A");
  });

  for (const [cause, fields] of [
    ["fc1.weight of shape [6, 4] where [7, 4]", { encoder_ffn_embed_dim: 7 }],
    ["lacks the tensor feature_extractor.conv_layers.0.0.bias", { conv_bias: true }],
    ["3 heads", { encoder_attention_heads: 3 }],
    ["sets encoder_layers to -1", { encoder_layers: -1 }],
    ["sets layer_norm_first to an object", { layer_norm_first: instance("a", "B", {}) }],
    ...["model.conv_pos", "nowhere", "oc.env:HOME"].map((target) => [
      "cannot be resolved",
      { conv_pos: `\${${target}}` },
    ]),
  ]) {
    it(`refuses ${JSON.stringify(fields)}`, () => refuses(read(cfg(fields)), "MODEL_INVALID", "checkpoint.pt", cause));
  }
});

describe("conv_feature_layers", () => {
  const parse = async (expression) => parseConvLayers("model.pt", expression).map(Object.values).join(" ");

  for (const [expression, layers] of [
    ["[(512,10,5)] + [(512,3,2)] * 2 + [(512,2,2)]", "512,10,5 512,3,2 512,3,2 512,2,2"],
    [" 2*[ ( 8 , 3 , 2 , ) , ]\n", "8,3,2 8,3,2"],
    ["([(1,2,3)] + [[4,5,6]]) * (1 + 1)", "1,2,3 4,5,6 1,2,3 4,5,6"],
    ["[(2*256,3,2)] + [(1,1,1)] * 0", "512,3,2"],
  ]) {
    it(`agrees with Python on ${expression.trim()}`, async () => assert.equal(await parse(expression), layers));
  }

  it("refuses anything else", async () => {
    for (const expression of [
      "",
      "[]",
      "7",
      "[(1,2)]",
      "[(1,2,0)]",
      "[(1,2,3)",
      "[(1,2,3)] x",
      "[(1,2,3)] + 1",
      "print(1)",
    ]) {
      await refuses(parse(expression), "invalid", "conv_feature_layers");
    }
  });

  it("refuses past its limits", async () => {
    for (const expression of ["[(1,1,1)] * 9999999999", "[] * 9999999999", "[".repeat(100), " ".repeat(5000)]) {
      await refuses(parse(expression), "invalid", "limit");
    }
  });
});
