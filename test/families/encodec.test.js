import assert from "node:assert/strict";
import { loadTokenizer } from "../../dist/index.js";
import { copyFolder, readCodec, refuses } from "../support/checkpoints.js";
import { goldenCodec } from "../support/files.js";
import { assertClose, checkNamed, WHOLE } from "../support/golden.js";
import { readNpz } from "../support/npy.js";

const AUDIOCRAFT = checkNamed("encodec-audiocraft #1");
const HUGGING_FACE = checkNamed("encodec-hf #2");
const waveformOf = async (name) => (await readNpz(goldenCodec(name, "decoded.npz")))[0].data;

describe("EnCodec", () => {
  it("goes there and back in the API, and lets a decode finish at close", async () => {
    const tokenizer = await loadTokenizer(HUGGING_FACE.options);
    const tokens = await tokenizer.tokenize(HUGGING_FACE.audio[1]);
    assert.equal(tokens.frameRate, 75);
    await refuses(tokenizer.decode({ tokens: Int32Array.of(256), shape: [1, 1] }), "TOKENS_INVALID", "0 to 255");
    await refuses(tokenizer.decode({ tokens: new Int32Array(11), shape: [11, 1] }), "TOKENS_INVALID", "11 codebooks");
    await refuses(tokenizer.decode({ tokens: new Int32Array(3), shape: [2, 2] }), "INVALID_ARGUMENT");
    const decoded = tokenizer.decode(tokens);
    tokens.tokens.fill(0);
    await tokenizer.close();
    assertClose((await decoded).samples, await waveformOf("encodec-hf"));
    await refuses(tokenizer.decode(tokens), "CLOSED");
  });

  it("is the only kind of model that decodes", async () => {
    const tokenizer = await loadTokenizer({ ...WHOLE.options, quiet: true });
    await refuses(tokenizer.decode({ tokens: Int32Array.of(0), shape: [1, 1] }), "MODEL_UNSUPPORTED", "`codec`");
    await tokenizer.close();
  });

  it("refuses what does not go with a codec", async () => {
    const { codec } = AUDIOCRAFT.options;
    await refuses(loadTokenizer({ codec, codebooks: 5 }), "MODEL_MISMATCH", "from 1 to 4");
    await refuses(loadTokenizer({ codec, layer: 1 }), "INVALID_ARGUMENT", "`layer`");
    await refuses(loadTokenizer({ codec, precision: "bf16" }), "INVALID_ARGUMENT", "fp32");
    await refuses(loadTokenizer({ ...WHOLE.options, codebooks: 1 }), "INVALID_ARGUMENT", "`codec`");
    await refuses(loadTokenizer({ encoder: codec, layer: 1 }), "MODEL_MISMATCH", "`codec`");
    await refuses(loadTokenizer({ codec: WHOLE.options.encoder }), "MODEL_UNSUPPORTED", "`encoder`");
  });

  for (const [name, fields] of [
    ["audio_channels", { audio_channels: 2 }],
    ["time_group_norm", { norm_type: "time_group_norm" }],
    ["normalize", { normalize: true }],
    ["chunk_length_s", { chunk_length_s: 1 }],
    ["circular", { pad_mode: "circular" }],
    ["mimi", { model_type: "mimi" }],
  ]) {
    it(`refuses a variant by name: ${name}`, () =>
      refuses(readCodec(copyFolder(HUGGING_FACE.options.codec, { "config.json": fields })), "MODEL_UNSUPPORTED", name));
  }
});
