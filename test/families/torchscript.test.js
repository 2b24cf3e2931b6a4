import assert from "node:assert/strict";
import { relative } from "node:path";
import { fixture, readEncoder, readQuantizer, refuses } from "../support/checkpoints.js";
import { instance, pickle, tensor, torchSave } from "../support/torch-save.js";

const ENCODER = fixture("data2vec-l3.ts.pt");
const QUANTIZER = fixture("repcodec.ts.pt");
const DESCRIPTION = { sampleRate: 8000, hop: 160, minSamples: 200, normalize: false };

function exported(description, attributes = {}) {
  const extra = description && { "extra/speechtok.json": JSON.stringify(description) };
  return torchSave(instance("__torch__", "Model", attributes), { "constants.pkl": pickle([]), ...extra });
}

describe("TorchScript exports", () => {
  it("reads an encoder's description, with or without the layer", async () => {
    const settings = { sampleRate: 16000, hop: 320, minSamples: 400, normalize: true, normalizeEps: 1e-5 };
    const spec = {
      family: "torchscript",
      isProgram: true,
      settings,
      tensors: {},
      path: ENCODER,
      warnings: [],
      layer: 3,
    };
    assert.deepEqual(await readEncoder(relative(".", ENCODER), undefined), spec);
    assert.deepEqual(await readEncoder(ENCODER, 3), spec);
  });

  it("refuses another layer", () => refuses(readEncoder(ENCODER, 2), "MODEL_MISMATCH", ENCODER, "layer 3, not 2"));

  it("needs the layer from the user if the description has none", async () => {
    const path = exported(DESCRIPTION);
    const { layer, settings } = await readEncoder(path, 5);
    assert.deepEqual([layer, settings], [5, { ...DESCRIPTION, normalizeEps: 1e-5 }]);
    await refuses(readEncoder(path, undefined), "INVALID_ARGUMENT", "--layer");
    await refuses(readEncoder(path, 0), "LAYER_OUT_OF_RANGE", "counted from 1");
  });

  for (const [cause, code, description] of [
    ["without speechtok.json", "MODEL_INVALID", undefined],
    ["does not set normalize", "MODEL_INVALID", { ...DESCRIPTION, normalize: undefined }],
    ["sets hop to 0", "MODEL_INVALID", { ...DESCRIPTION, hop: 0 }],
    ["does not map names", "MODEL_INVALID", [1]],
    ["version 2", "MODEL_UNSUPPORTED", { ...DESCRIPTION, version: 2 }],
  ]) {
    it(`refuses an encoder: ${cause}`, async () => refuses(readEncoder(exported(description), 1), code, cause));
  }

  it("reads a quantizer's context and stride, which it need not declare", async () => {
    const settings = { context: 8, stride: 1 };
    assert.deepEqual(await readQuantizer(QUANTIZER), {
      family: "torchscript",
      isProgram: true,
      settings,
      tensors: {},
      path: QUANTIZER,
      warnings: [],
    });
    const plain = exported(undefined, { codebook: tensor([2, 4, 3]) });
    assert.deepEqual((await readQuantizer(plain)).settings, { context: -1, stride: 1 });
  });

  it("refuses a quantizer without a usable codebook", async () => {
    for (const attributes of [{}, { codebook: tensor([4]) }]) {
      await refuses(readQuantizer(exported(undefined, attributes)), "MODEL_INVALID", "`codebook` buffer");
    }
  });
});
