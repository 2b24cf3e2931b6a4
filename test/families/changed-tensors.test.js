// A published file may differ from our reading of its layout. It must then be refused, and never give other tokens.

import assert from "node:assert/strict";
import { join } from "node:path";
import { configOf, folderOf, readCodec, refuses, tensorsOf } from "../support/checkpoints.js";
import { goldenCodec } from "../support/files.js";

/** Each is a folder, its file of weights, and the keys that encoding may do without. */
const CHECKPOINTS = [
  ["snac/model", "pytorch_model.bin", /^decoder\./],
  ["snac/model-attention", "pytorch_model.bin", /^decoder\./],
  ["s3-v1/50hz", "state_dict.pt", /^$/],
  ["s3-v3", "state_dict.pt", /^$/],
  ["xcodec2/model", "model.safetensors", /^(generator\.(?!quantizer\.project_in)|fc_post)|masked_spec|filter$/],
  ["xcodec2/model-hf", "model.safetensors", /^(acoustic_decoder|quantizer\.project_out)|masked_spec/],
];

/** The first key of each kind. Keys that differ only in their numbers are read by the same code. */
const oneOfEachKind = (keys) => new Map(keys.toReversed().map((key) => [key.replace(/\d+/g, ""), key])).values();

for (const [name, file, optional] of CHECKPOINTS) {
  describe(`${name}, with a changed tensor`, () => {
    const isFolder = !name.startsWith("s3");
    let tensors;
    let keys;
    before(async () => {
      tensors = await tensorsOf(goldenCodec(name, file));
      keys = [...oneOfEachKind([...tensors.keys()].filter((key) => !optional.test(key)))];
      assert.ok(keys.length > 10);
      await read(tensors);
    });

    function read(changed) {
      const folder = folderOf(changed, isFolder && configOf(goldenCodec(name)));
      return readCodec(isFolder ? folder : join(folder, "model.safetensors"));
    }

    /** A layer with weight norm has several spellings, so a message may name another of its tensors. */
    const layerOf = (key) => key.replace(/\.(parametrizations\.)?weight(_[gv]|\.original[01])?$/, "");

    it("is refused by name if one is missing", async () => {
      for (const key of keys) {
        await refuses(read([...tensors].filter(([each]) => each !== key)), "MODEL_INVALID", layerOf(key));
      }
    });

    it("is refused by name if one has another shape", async () => {
      for (const key of keys) {
        const { shape, values } = tensors.get(key);
        await refuses(read(new Map(tensors).set(key, { shape: [...shape, 1], values })), "MODEL_INVALID", key);
      }
    });

    it("is refused by name if one is unknown", async () => {
      for (const key of keys) {
        await refuses(read(new Map(tensors).set(`${key}_more`, tensors.get(key))), "MODEL_INVALID", `${key}_more`);
      }
    });
  });
}
