import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { loadTokenizer } from "../../dist/index.js";
import { copyFolder, readCodec, refuses } from "../support/checkpoints.js";
import { saved } from "../support/files.js";
import { checkNamed, expectedTokens } from "../support/golden.js";

const TRANSFORMERS = checkNamed("mimi-hf #1");
const MOSHI = checkNamed("mimi-moshi #1");

/** moshi's file with other keys. */
function renamed(rename) {
  const bytes = readFileSync(MOSHI.options.codec);
  const end = 8 + Number(bytes.readBigUInt64LE());
  const entries = Object.entries(JSON.parse(bytes.subarray(8, end))).map(([key, entry]) => [rename(key), entry]);
  const header = Buffer.from(JSON.stringify(Object.fromEntries(entries)));
  const length = Buffer.from(BigUint64Array.of(BigInt(header.length)).buffer);
  return saved("tokenizer.safetensors", Buffer.concat([length, header, bytes.subarray(end)]));
}

const withConfig = (fields) => copyFolder(TRANSFORMERS.options.codec, { "config.json": fields });

describe("Mimi", () => {
  it("takes the spellings of other versions of moshi, and gives all the codebooks by default", async () => {
    const codec = renamed((key) =>
      key
        .replace("in_proj_weight", "in_projs.0.weight")
        .replace("self_attn.out_proj.", "self_attn.out_projs.0.")
        .replace("embedding_sum", "embed_avg")
        .replace("cluster_usage", "cluster_size"),
    );
    const tokenizer = await loadTokenizer({ codec, quiet: true });
    assert.deepEqual([...(await tokenizer.tokenize(MOSHI.audio[0])).tokens], (await expectedTokens(MOSHI))[0]);
    await tokenizer.close();
  });

  for (const { name, options } of [TRANSFORMERS, MOSHI]) {
    it(`${name}: gives a frame for every started hop, and decodes whole hops`, async () => {
      const tokenizer = await loadTokenizer({ ...options, quiet: true });
      for (const length of [1, 960, 961, 1920, 1921]) {
        const codes = await tokenizer.tokenize({ samples: new Float32Array(length).fill(0.1), sampleRate: 24000 });
        const frames = Math.ceil(length / 1920);
        assert.deepEqual([codes.shape, codes.frameRate], [[8, frames], 12.5]);
        assert.equal((await tokenizer.decode(codes)).samples.length, frames * 1920);
      }
      await tokenizer.close();
    });
  }

  it("refuses a missing or an extra tensor by name", async () => {
    const block = "encoder_transformer.transformer.layers.0";
    const moved = (from, to) => readCodec(renamed((key) => (key === from ? to : key)));
    await refuses(moved(`${block}.layer_scale_2.scale`, "unused"), "MODEL_INVALID", `${block}.layer_scale_2.scale`);
    await refuses(moved("decoder.model.0.conv.conv.bias", `${block}.linear1.bias`), "MODEL_INVALID", "linear1.bias");
    await refuses(readCodec(withConfig({ num_hidden_layers: 1 })), "MODEL_INVALID", "encoder_transformer.layers.1");
    await refuses(readCodec(withConfig({ head_dim: 8 })), "MODEL_INVALID", "q_proj");
  });

  it("refuses the options that would change the codes", async () => {
    for (const [fields, named] of [
      [{ use_causal_conv: false }, "use_causal_conv"],
      [{ pad_mode: "reflect" }, "pad_mode"],
      [{ hidden_act: "gelu_new" }, "hidden_act"],
      [{ sliding_window: null }, "sliding_window"],
      [{ rope_parameters: { rope_type: "yarn" } }, "rope_type"],
    ]) {
      await refuses(readCodec(withConfig(fields)), "MODEL_UNSUPPORTED", named);
    }
  });
});
