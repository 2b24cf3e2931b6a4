import assert from "node:assert/strict";
import { join } from "node:path";
import { loadTokenizer } from "../../dist/index.js";
import { configOf, copyFolder, folderOf, readCodec, refuses, tensorsOf } from "../support/checkpoints.js";
import { checkNamed, expectedTokens } from "../support/golden.js";
import { audioOf } from "../support/wav.js";

const ORIGINAL = checkNamed("xcodec2 #1");
const TRANSFORMERS = checkNamed("xcodec2 #2");
const originalTensors = () => tensorsOf(join(ORIGINAL.options.codec, "model.safetensors"));

describe("XCodec2", () => {
  it("frames a clip as encode_code does, with a frame more than the bulk script", async () => {
    const tokenizer = await loadTokenizer(ORIGINAL.options);
    for (const length of [1, 319, 320, 321, 640]) {
      const { shape, frameRate } = await tokenizer.tokenize(audioOf(new Float32Array(length).fill(0.1)));
      assert.deepEqual([shape, frameRate], [[1, Math.floor(length / 320) + 1], 50]);
    }
    await tokenizer.close();
  });

  it("refuses a clip of over ten minutes, and goes on with the next", async () => {
    const tokenizer = await loadTokenizer(ORIGINAL.options);
    await refuses(tokenizer.tokenize(audioOf(new Float32Array(601 * 16000))), "AUDIO_TOO_LONG", "600");
    assert.deepEqual([...(await tokenizer.tokenize(ORIGINAL.audio[0])).tokens], (await expectedTokens(ORIGINAL))[0]);
    await tokenizer.close();
  });

  it("takes the spellings of a model that the package saved again, and its weights without a config", async () => {
    const respelled = [...(await originalTensors())].map(([key, tensor]) => [
      key
        .replace("act.beta", "act.bias")
        .replace("weight_g", "parametrizations.weight.original0")
        .replace("weight_v", "parametrizations.weight.original1"),
      tensor,
    ]);
    const tokenizer = await loadTokenizer({ codec: join(folderOf(respelled), "model.safetensors") });
    assert.deepEqual([...(await tokenizer.tokenize(ORIGINAL.audio[0])).tokens], (await expectedTokens(ORIGINAL))[0]);
    await tokenizer.close();
  });

  it("refuses NeuCodec and other levels, which would give other tokens", async () => {
    const head = { shape: [1922, 1], values: new Float32Array(1922) };
    const neucodec = (await originalTensors()).set("generator.head.out.weight", head);
    await refuses(readCodec(folderOf(neucodec, configOf(ORIGINAL.options.codec))), "MODEL_UNSUPPORTED", "NeuCodec");
    const levels = copyFolder(TRANSFORMERS.options.codec, { "config.json": { quantization_levels: [8, 8] } });
    await refuses(readCodec(levels), "MODEL_UNSUPPORTED", "quantization_levels");
  });
});
