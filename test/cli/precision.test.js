import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { binding } from "../../dist/engine/binding.js";
import { quickPrecisions } from "../../dist/engine/hardware.js";
import { loadTokenizer } from "../../dist/index.js";
import { flagsOf, succeed } from "../support/cli.js";
import { skip } from "../support/files.js";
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
    ["w2v-BERT", checkNamed("w2vbert-semantic #2").options],
  ]) {
    it(`int8 warns for ${name} that it was not measured`, async function () {
      requireQuickIntegers(this);
      const run = await succeed(["tokenize", audio[0], ...flagsOf({ ...model, precision: "int8", device: "cpu" })]);
      assert.match(run.stderr, /may change over 1%.*--precision fast measures/);
    });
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
