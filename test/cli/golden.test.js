import assert from "node:assert/strict";
import { join } from "node:path";
import { flagsOf, succeed } from "../support/cli.js";
import { scratch } from "../support/files.js";
import { assertClose, CHECKS, checkNamed, DEVICES, EXPORT_CHECKS, WHOLE } from "../support/golden.js";
import { readNpz } from "../support/npy.js";

async function runToNpz(command, check, device, env) {
  const out = join(scratch(), "out.npz");
  await succeed([command, ...check.audio, ...flagsOf({ ...check.options, device, out })], { env });
  return readNpz(out);
}

async function assertFeatures(check, device, env) {
  const [actual, expected] = [await runToNpz("features", check, device, env), await readNpz(check.features)];
  const headers = (arrays) => arrays.map(({ name, dtype, shape }) => ({ name, dtype, shape }));
  assert.deepEqual(headers(actual), headers(expected));
  for (const [index, { data }] of expected.entries()) assertClose(actual[index].data, data);
}

async function assertTokens(check, device, env) {
  assert.deepEqual(await runToNpz("tokenize", check, device, env), await readNpz(check.tokens));
}

for (const device of DEVICES) {
  describe(`the original programs' results, on ${device}`, () => {
    for (const check of [...CHECKS, ...EXPORT_CHECKS]) {
      if (check.features) it(`${check.name}: features`, () => assertFeatures(check, device));
      if (check.tokens) it(`${check.name}: tokens`, () => assertTokens(check, device));
    }
  });
}

for (const capability of ["default", "avx2"]) {
  describe(`the original programs' results, with the CPU held to ${capability}`, () => {
    const env = { ATEN_CPU_CAPABILITY: capability };
    it("data2vec and RepCodec", () => assertTokens(WHOLE, "cpu", env));
    it("w2v-BERT", () => assertFeatures(checkNamed("w2vbert-semantic #1"), "cpu", env));
    it("DAC", () => assertTokens(checkNamed("dac-hf #1"), "cpu", env));
    it("SNAC", () => assertTokens(checkNamed("snac #2"), "cpu", env));
    it("XCodec2", () => assertFeatures(checkNamed("xcodec2 #3"), "cpu", env));
    it("WavLM", () => assertFeatures(checkNamed("hf-wavlm #1"), "cpu", env));
  });
}
