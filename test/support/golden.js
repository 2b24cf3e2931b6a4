import assert from "node:assert/strict";
import { existsSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { gpuDriverPresent } from "../../dist/setup/addon.js";
import { golden, goldenCodec, ROOT } from "./files.js";

export const DEVICES = gpuDriverPresent() ? ["cpu", "cuda"] : ["cpu"];

export const FEATURE_TOLERANCE = 1e-4;

/** Every entry of `checks`, with whole paths: `options` for the API, and the files that hold what is expected. */
export const CHECKS = [golden, goldenCodec].flatMap((root) =>
  readdirSync(root())
    .filter((name) => existsSync(root(name, "case.json")))
    .flatMap((name) => {
      const { checks = [] } = JSON.parse(readFileSync(root(name, "case.json"), "utf8"));
      return checks.map((check, index) => {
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

export const checkNamed = (name) => CHECKS.find((check) => check.name === name);

export const WHOLE = checkNamed("data2vec-repcodec #1");
export const CHUNKED = checkNamed("data2vec-repcodec #2");

/** The same two checks, on TorchScript exports of their models. */
export const EXPORT_CHECKS = [WHOLE, CHUNKED].map((check) => ({
  ...check,
  name: `${check.name} as TorchScript`,
  options: {
    encoder: join(ROOT, "test/fixtures/checkpoints/data2vec-l3.ts.pt"),
    quantizer: join(ROOT, "test/fixtures/checkpoints/repcodec.ts.pt"),
    maxChunk: check.options.maxChunk,
  },
}));

export function assertClose(actual, expected, tolerance = FEATURE_TOLERANCE) {
  assert.equal(actual.length, expected.length);
  let worst = 0;
  for (let index = 0; index < expected.length; index++) {
    worst = Math.max(worst, Math.abs(actual[index] - expected[index]));
  }
  assert.ok(worst <= tolerance, `the largest difference is ${worst}`);
}
