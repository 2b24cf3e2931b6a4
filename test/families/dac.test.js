import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { loadTokenizer } from "../../dist/index.js";
import { addPresetFiles } from "../../dist/recipes/preset-add.js";
import { findPreset } from "../../dist/recipes/presets.js";
import { copyFolder, folderOf, readCodec, refuses, tensorsOf } from "../support/checkpoints.js";
import { succeed } from "../support/cli.js";
import { fixtures, saved, scratch } from "../support/files.js";
import { assertClose, checkNamed, expectedTokens } from "../support/golden.js";

const TRANSFORMERS = checkNamed("dac-hf #1");
const ORIGINAL = checkNamed("dac-original #1");

/** The original's weights as Parler's wrapper saves them. `rename` may change a key, or give undefined to drop it. */
async function parlerFolder(rename = (key) => key, config = {}) {
  const kept = [...(await tensorsOf(ORIGINAL.options.codec, { under: "state_dict" }))].filter(([key]) => rename(key));
  return folderOf(
    kept.map(([key, tensor]) => [`model.${rename(key)}`, tensor]),
    { model_type: "dac", architectures: ["DACModel"], num_codebooks: 4, sampling_rate: 44100, ...config },
  );
}

const parametrized = (key) =>
  key.replace("weight_g", "parametrizations.weight.original0").replace("weight_v", "parametrizations.weight.original1");

describe("DAC", () => {
  for (const [title, rename, config] of [
    ["Parler's layout"],
    ["a newer save of Parler's", parametrized, { model_type: "dac_on_the_hub" }],
  ]) {
    it(`gives the original's codes and waveform from ${title}`, async () => {
      const parler = await loadTokenizer({ codec: await parlerFolder(rename, config) });
      const original = await loadTokenizer(ORIGINAL.options);
      const codes = await parler.tokenize(ORIGINAL.audio[0]);
      assert.deepEqual([...codes.tokens], (await expectedTokens(ORIGINAL))[0]);
      assert.equal(codes.frameRate, 44100 / 512);
      assertClose((await parler.decode(codes)).samples, (await original.decode(codes)).samples, 0);
      await Promise.all([parler.close(), original.close()]);
    });
  }

  it("gives a frame for every started hop, and decodes as many samples as the original", async () => {
    const tokenizer = await loadTokenizer(TRANSFORMERS.options);
    for (const length of [1, 319, 320, 321, 641]) {
      const codes = await tokenizer.tokenize({ samples: new Float32Array(length).fill(0.1), sampleRate: 16000 });
      const frames = Math.ceil(length / 320);
      assert.deepEqual([codes.shape, (await tokenizer.decode(codes)).samples.length], [[5, frames], frames * 320 - 8]);
    }
    await tokenizer.close();
  });

  it("takes its hop from the strides, and not from the hop_length that older folders got wrong", async () => {
    const wrong = { hop_length: 512 };
    const codec = copyFolder(TRANSFORMERS.options.codec, { "config.json": wrong, "preprocessor_config.json": wrong });
    const tokenizer = await loadTokenizer({ codec });
    assert.deepEqual(
      [...(await tokenizer.tokenize(TRANSFORMERS.audio[0])).tokens],
      (await expectedTokens(TRANSFORMERS))[0],
    );
    await tokenizer.close();
  });

  it("refuses a missing or an extra tensor by name, where the original would run on", async () => {
    const without = (gone) => parlerFolder((key) => (key === gone ? undefined : key));
    for (const key of [
      "encoder.block.2.block.1.block.0.alpha",
      "quantizer.quantizers.2.in_proj.bias",
      "quantizer.quantizers.3.codebook.weight",
    ]) {
      await refuses(readCodec(await without(key)), "MODEL_INVALID", key);
    }
    const extra = await parlerFolder((key) => key.replace("decoder.model.0.bias", "encoder.extra"));
    await refuses(readCodec(extra), "MODEL_INVALID", "encoder.extra");
  });

  it("refuses a config that belongs to other weights", async () => {
    const folder = copyFolder(TRANSFORMERS.options.codec, { "config.json": { downsampling_ratios: [2, 4, 8, 8] } });
    await refuses(readCodec(folder), "MODEL_INVALID", "[2, 4, 5, 8] where downsampling_ratios is [2, 4, 8, 8]");
    await refuses(readCodec(TRANSFORMERS.options.codec, 6), "MODEL_MISMATCH", "from 1 to 5");
  });

  it("refuses package.pth, which holds code", async () => {
    const archive = readFileSync(ORIGINAL.options.codec).toString("latin1");
    // The renamed members are all that tells such an archive from a checkpoint, and they keep their length.
    const renamed = archive
      .replaceAll("/data.pkl", "/main.pkl")
      .replace(/\/\.data\/serialization_id/g, "/x/.data/extern_modules");
    await refuses(
      readCodec(saved("package.pth", Buffer.from(renamed, "latin1"))),
      "MODEL_UNSUPPORTED",
      "torch.package",
    );
  });

  it("names the real cause when a recipe or a preset is given in the wrong way", async () => {
    const cwd = scratch();
    await succeed(["tokenize", ORIGINAL.audio[0], "--codec", ORIGINAL.options.codec, "--codebooks", 2, "--out", "s/"], {
      cwd,
    });
    const { codec } = ORIGINAL.options;
    await refuses(
      loadTokenizer({ model: join(cwd, "s"), codec, codebooks: 1 }),
      "MODEL_MISMATCH",
      "for 2 codebooks, not 1",
    );
    await refuses(loadTokenizer({ model: fixtures("store-v1"), codec }), "MODEL_MISMATCH", "not of a codec");
    await refuses(loadTokenizer({ codec: "dac_16khz" }), "MODEL_NOT_FOUND", "name of a preset");
  });

  it("has presets that refuse the file of another sample rate", () =>
    refuses(
      addPresetFiles(findPreset("dac_16khz"), [ORIGINAL.options.codec]),
      "MODEL_MISMATCH",
      "44100 Hz, not 16000",
    ));
});
