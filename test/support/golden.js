import assert from "node:assert/strict";
import { existsSync, readdirSync, readFileSync } from "node:fs";
import { gpuDriverPresent } from "../../dist/setup/addon.js";
import { flagsOf } from "./cli.js";
import { fixtures, golden, goldenCodec } from "./files.js";
import { readNpz } from "./npy.js";

export const DEVICES = gpuDriverPresent() ? ["cpu", "cuda"] : ["cpu"];

const FEATURE_TOLERANCE = 1e-4;

/** Every case's `checks` and latents, with whole paths: `options` for the API, and the files of what is expected. */
export const CHECKS = [golden, goldenCodec].flatMap((root) =>
  readdirSync(root())
    .filter((name) => existsSync(root(name, "case.json")))
    .flatMap((name) => {
      const { checks = [], latents, hidden } = JSON.parse(readFileSync(root(name, "case.json"), "utf8"));
      const beforeQuantizing = (latents ?? hidden) && { codec: checks[0].codec, ...(latents ?? hidden) };
      return checks.concat(beforeQuantizing ?? []).map((check, index) => {
        const file = (key) => check[key] && root(name, check[key]);
        return {
          name: `${name} #${index + 1}`,
          audio: check.audio.map((path) => root(path)),
          features: file("features"),
          tokens: file("tokens"),
          options: {
            encoder: file("encoder"),
            layer: check.layer,
            maxChunk: check.maxChunk,
            codec: file("codec"),
            codebooks: check.codebooks,
            stats: file("stats"),
            quantizer: file("quantizer"),
            quantizerConfig: file("quantizerConfig"),
          },
        };
      });
    }),
);

/** Each case's `decode`: a codec, the codes of one utterance, and the file of the waveform that the original made of them. */
export const DECODE_CHECKS = readdirSync(goldenCodec())
  .filter((name) => existsSync(goldenCodec(name, "decoded.npz")))
  .map((name) => {
    const { decode } = JSON.parse(readFileSync(goldenCodec(name, "case.json"), "utf8"));
    const [codec, tokens, waveform] = [decode.codec, decode.tokens, decode.waveform].map((file) =>
      goldenCodec(name, file),
    );
    const codes = async () => {
      const { data, shape } = (await readNpz(tokens))[decode.index];
      return { tokens: Int32Array.from(data), shape };
    };
    return { name: `${name}, decoded`, codec, tokens, index: decode.index, codes, waveform };
  });

export const checkNamed = (name) => CHECKS.find((check) => check.name === name);

export const WHOLE = checkNamed("data2vec-repcodec #1");
export const CHUNKED = checkNamed("data2vec-repcodec #2");

/** The model of `WHOLE`, as flags. */
export const MODEL = flagsOf(WHOLE.options);

/** The original's tokens for each clip of a check, as plain arrays. */
export const expectedTokens = async (check = WHOLE) => (await readNpz(check.tokens)).map(({ data }) => data);

export const pt2 = (name, version = "2.14") => fixtures("checkpoints", `pt2-${version}`, name);

const asExport = (check, kind, encoder, quantizer) => ({
  ...check,
  name: `${check.name} as ${kind}`,
  options: { encoder, quantizer, maxChunk: check.options.maxChunk },
});

/** The same two checks on exports of their models, and an export of a whole tokenizer. */
export const EXPORT_CHECKS = [
  ...[WHOLE, CHUNKED].map((check) =>
    asExport(check, "TorchScript", fixtures("checkpoints/data2vec-l3.ts.pt"), fixtures("checkpoints/repcodec.ts.pt")),
  ),
  asExport(WHOLE, ".pt2 of PyTorch 2.14", pt2("data2vec-l3.pt2"), pt2("repcodec.pt2")),
  asExport(CHUNKED, ".pt2 of PyTorch 2.16", pt2("data2vec-l3.pt2", "2.16"), pt2("repcodec.pt2", "2.16")),
  {
    name: "a whole tokenizer as .pt2",
    audio: WHOLE.audio,
    tokens: pt2("tokens.npz", "2.16"),
    options: { codec: pt2("tokenizer.pt2", "2.16") },
  },
];

export function assertClose(actual, expected, tolerance = FEATURE_TOLERANCE) {
  assert.equal(actual.length, expected.length);
  let worst = 0;
  for (let index = 0; index < expected.length; index++) {
    worst = Math.max(worst, Math.abs(actual[index] - expected[index]));
  }
  assert.ok(worst <= tolerance, `the largest difference is ${worst}`);
}
