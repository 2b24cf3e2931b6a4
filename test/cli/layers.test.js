// Several layers in one pass must give what each gives alone, and a single layer is checked against the golden cases.

import assert from "node:assert/strict";
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { loadTokenizer } from "../../dist/index.js";
import { centresIn, nearestCentres } from "../support/centres.js";
import { flagsOf, jsonLines, speechtok, succeed } from "../support/cli.js";
import { scratch } from "../support/files.js";
import { assertClose, CHECKS, checkNamed, EXPORT_CHECKS, WHOLE } from "../support/golden.js";
import { succeedOnStandIn } from "../support/stand-in.js";

const ENCODERS = new Map(CHECKS.filter(({ options }) => options.encoder).map((each) => [each.options.encoder, each]));

async function featuresOf(options, clip) {
  const tokenizer = await loadTokenizer({ ...options, quiet: true });
  return tokenizer.features(clip).finally(() => tokenizer.close());
}

describe("the features of several layers", () => {
  for (const [encoder, { name, audio }] of ENCODERS) {
    it(`${name}: lie side by side, in the order given, also across chunks`, async () => {
      const layers = encoder.includes("w2vbert") ? [2, 1] : [2, "final", 1];
      const options = { encoder, maxChunk: 16000 };
      const { data, shape } = await featuresOf({ ...options, layers }, audio[0]);
      const width = shape[1] / layers.length;
      for (const [place, layer] of layers.entries()) {
        const own = data.filter((_, at) => Math.floor(at / width) % layers.length === place);
        assertClose(own, (await featuresOf({ ...options, layer }, audio[0])).data, 1e-5);
      }
    });
  }
});

describe("the tokens of several layers", () => {
  const { audio } = WHOLE;
  const { encoder } = WHOLE.options;
  const cwd = scratch();
  const run = (...args) => succeed(args, { cwd });
  const train = (...flags) => run("train", "kmeans", ...audio, "--encoder", encoder, "--clusters", 12, ...flags);
  const model = ["--encoder", encoder, "--layers", "3,1", "--quantizer", join(cwd, "km{layer}.npy")];
  const tokensIn = ({ stdout }) => jsonLines(stdout).map(({ tokens }) => tokens);
  let figures;
  let expected;
  before(async () => {
    figures = jsonLines(
      (await train("--layers", "3,1", "--out", "km{layer}.npy", "--valid", audio[0], "--json")).stdout,
    );
    const search = async (layer) => {
      const { data, shape } = await featuresOf({ encoder, layer }, audio[0]);
      return nearestCentres(await centresIn(join(cwd, `km${layer}.npy`)), data, shape[1]);
    };
    expected = [await search(3), await search(1)];
  });

  it("come from a file for each layer, which is the one that training on that layer alone gives", async () => {
    assert.deepEqual(readdirSync(cwd), ["km1.npy", "km3.npy"]);
    assert.deepEqual(
      figures.map(({ layer, heldOut }) => [layer, heldOut.frames]),
      [3, 1].map((layer) => [layer, expected[0].length]),
    );
    await train("--layer", 1, "--out", "alone.npy");
    assert.deepEqual(readFileSync(join(cwd, "km1.npy")), readFileSync(join(cwd, "alone.npy")));
  });

  it("are a row for each layer, on the CPU and the stand-in", async () => {
    assert.deepEqual(tokensIn(await run("tokenize", audio[0], ...model)), [expected]);
    assert.deepEqual(tokensIn(await succeedOnStandIn(["tokenize", audio[0], ...model, "--device", "cuda"])), [
      expected,
    ]);
    assert.deepEqual(tokensIn(await run("tokenize", audio[0], "--model", "km{layer}.npy", "--layers", "3,1")), [
      expected,
    ]);
  });

  it("go into a store, whose recipe runs again and keeps other layers out", async () => {
    await run("tokenize", audio[0], ...model, "--out", "store/");
    assert.deepEqual(tokensIn(await run("export", "store/")), [expected]);
    assert.deepEqual(tokensIn(await succeed(["tokenize", audio[0], "--model", join(cwd, "store")])), [expected]);
    assert.equal(JSON.parse((await run("report", "store/", "--json")).stdout).codebooks.length, 2);
    const swapped = await speechtok(["tokenize", audio[1], ...model.with(3, "1,3"), "--out", "store/"], { cwd });
    assert.notEqual(swapped.status, 0);
    assert.match(swapped.stderr, /layers/);
  });

  it("are counted by bench with each layer's quantizer", async () => {
    const bench = async (...flags) => JSON.parse((await run("bench", audio[0], ...flags, "--json")).stdout);
    const [both, deepest] = [await bench(...model), await bench("--model", "km3.npy")];
    assert.equal(both.weightBytes - deepest.weightBytes, 4 * 12 * 48);
  });

  for (const [options, message] of [
    [{ encoder, layers: "1,3", layer: 3, quantizer: "km{layer}.npy" }, /Leave one out/],
    [{ model: "km{layer}.npy" }, /Say which with --layers/],
    [{ encoder, layers: "1,1" }, /different layers/],
    [{ encoder, layers: "1,99", quantizer: "km{layer}.npy" }, /99/],
    [{ encoder, layers: "1,3", quantizer: "km3.npy" }, /Put \{layer\} in the name/],
    [{ encoder, layers: "1,2", quantizer: "km{layer}.npy" }, /km2\.npy/],
    [{ encoder, layers: "1", quantizer: "km3.npy" }, /layer is 3 in training and 1 here/],
    [{ encoder: EXPORT_CHECKS[0].options.encoder, layers: "3", quantizer: "km3.npy" }, /one output/],
    [{ codec: checkNamed("dac-hf #1").options.codec, layers: "1,3" }, /A codec is a whole model/],
  ]) {
    it(`are refused with ${message}`, async () => {
      const { status, stderr } = await speechtok(["tokenize", audio[0], ...flagsOf(options)], { cwd });
      assert.ok([1, 2].includes(status));
      assert.match(stderr, message);
    });
  }
});
