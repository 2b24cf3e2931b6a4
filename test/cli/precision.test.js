import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { binding } from "../../dist/engine/binding.js";
import { quickPrecisions } from "../../dist/engine/hardware.js";
import { loadTokenizer } from "../../dist/index.js";
import { withPrecision } from "../../dist/recipes/precision.js";
import { DEFAULT_PRESET } from "../../dist/recipes/presets.js";
import { flagsOf, speechtok, succeed } from "../support/cli.js";
import { scratch, skip } from "../support/files.js";
import { assertClose, checkNamed, EXPORT_CHECKS, WHOLE } from "../support/golden.js";
import { readNpz } from "../support/npy.js";

const { audio } = WHOLE;
const options = { ...WHOLE.options, device: "cpu" };
const PLAIN_CPU = { env: { ATEN_CPU_CAPABILITY: "default" } };

function requireQuickIntegers(context) {
  if (!quickPrecisions(false).includes("int16")) skip(context, "this CPU lacks AVX2");
}

describe("reduced precision", () => {
  for (const [precision, tolerance] of [
    ["bf16x3", 2e-4],
    ["fp16", 0.02],
    ["bf16", 0.2],
    ["int16", 0.02],
    ["int8", 0.02],
  ]) {
    it(`${precision} stays within ${tolerance} of the original, whatever a clip's company`, async () => {
      const tokenizer = await loadTokenizer({ ...options, precision, quiet: true });
      const alone = await tokenizer.features(audio[0]);
      const [together] = await Promise.all(audio.map((clip) => tokenizer.features(clip)));
      await tokenizer.close();
      const [original] = await readNpz(WHOLE.features);
      for (const { data } of [alone, together]) assertClose(data, original.data, tolerance);
      if (precision.startsWith("int")) assert.deepEqual(together.data, alone.data);
    });

    it(`${precision} takes effect in both kinds of export, and stays within ${tolerance}`, async function () {
      requireQuickIntegers(this);
      const [original] = await readNpz(WHOLE.features);
      for (const { options } of [EXPORT_CHECKS[0], EXPORT_CHECKS[2]]) {
        const featuresIn = async (precision) => {
          const tokenizer = await loadTokenizer({ ...options, device: "cpu", precision, quiet: true });
          return (await tokenizer.features(audio[0]).finally(() => tokenizer.close())).data;
        };
        const reduced = await featuresIn(precision);
        assertClose(reduced, original.data, tolerance);
        assert.notDeepEqual(reduced, await featuresIn("fp32"));
      }
    });
  }

  for (const [name, model] of [
    ["Whisper", checkNamed("whisper #1").options],
    ["w2v-BERT", checkNamed("w2vbert-semantic #1").options],
  ]) {
    it(`int8 is refused for ${name}, with the reason`, () =>
      assert.rejects(loadTokenizer({ ...model, precision: "int8" }), {
        code: "INVALID_ARGUMENT",
        message: new RegExp(`${name}.* keeps under 99% of its tokens.*precision. fast`),
      }));
  }

  it("says so where a mode gains no speed", async () => {
    const run = await succeed(["tokenize", audio[0], ...flagsOf({ ...options, precision: "int8" })], PLAIN_CPU);
    assert.match(run.stderr, /no quick int8 products/);
  });

  it("takes bf16 to be quick with AMD's instructions for it, and on Intel only with AMX", async () => {
    const intel = readFileSync("/proc/cpuinfo", "utf8").includes("GenuineIntel");
    const quick = binding()
      .cpuInstructions()
      .includes(intel ? "AMX" : "BF16");
    const run = await succeed(["tokenize", audio[0], ...flagsOf({ ...options, precision: "bf16" })]);
    assert.equal(run.stderr.includes("no quick bf16 products"), !quick);
  });
});

describe("--precision fast", () => {
  const fast = flagsOf({ ...options, precision: "fast" });
  const precisionOf = (store) => JSON.parse(readFileSync(join(store, "_recipe.json"), "utf8")).precision;

  it("is the quickest measured mode of a preset, with no warning", function () {
    requireQuickIntegers(this);
    const preset = { encoder: { family: "wav2vec2" }, preset: DEFAULT_PRESET, warnings: [] };
    const chosen = (device) => withPrecision(preset, { precision: "fast", device });
    assert.deepEqual([chosen("cpu").precision, chosen("cpu").warnings], ["int8", []]);
    assert.equal(chosen("cuda").precision, "fp16");
  });

  it("says that an unknown model was never measured, and a store keeps its first meaning", async function () {
    requireQuickIntegers(this);
    const store = join(scratch(), "store");
    const first = await succeed(["tokenize", audio[0], ...fast, "--out", store]);
    assert.match(first.stderr, /fast is int16 here.*never measured/);
    await succeed(["tokenize", audio[0], audio[1], ...fast, "--out", store], PLAIN_CPU);
    assert.equal(precisionOf(store), "int16");
    const exact = await speechtok(["tokenize", audio[0], ...flagsOf(options), "--out", store]);
    assert.match(exact.stderr, /precision is int16 there and fp32 here/);
  });

  it("is fp32 on a CPU with nothing quicker", async () => {
    const store = join(scratch(), "store");
    await succeed(["tokenize", audio[0], ...fast, "--out", store], PLAIN_CPU);
    assert.equal(precisionOf(store), "fp32");
  });
});
