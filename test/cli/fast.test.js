import assert from "node:assert/strict";
import { copyFileSync, mkdirSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { quickPrecisions } from "../../dist/engine/hardware.js";
import { runCorpusJob } from "../../dist/jobs/corpus-job.js";
import { flagsOf, jsonLines, speechtok, succeed } from "../support/cli.js";
import { fixtures, onlyInFullRun, scratch, skip } from "../support/files.js";
import { CHECKS, MODEL, WHOLE } from "../support/golden.js";
import { npyBytes, readNpz } from "../support/npy.js";
import { BLOCKS, noiseFrom, WIDTH, wideModel } from "../support/wide-model.js";

const { audio } = WHOLE;
const FAST = ["--precision", "fast"];
const PLAIN_CPU = { env: { ATEN_CPU_CAPABILITY: "default" } };
const PLANNED_RECIPE = fixtures("recipes", "planned.recipe.json");

const newMachine = () => ({ env: { SPEECHTOK_CACHE: scratch() } });
const newStore = () => join(scratch(), "store");
const jsonIn = (...path) => JSON.parse(readFileSync(join(...path), "utf8"));
const recipeOf = (store) => jsonIn(store, "_recipe.json");
const namesIn = ({ int16, int8 }) => [...int16, ...Object.keys(int8)].sort();
const SILENT = { warn() {}, started() {}, setAside() {} };

describe("--precision fast", () => {
  let model;
  let encoder;
  let tokenizer;

  before(function () {
    if (!quickPrecisions(false).includes("int16")) skip(this, "this CPU lacks AVX2");
    const quantizer = join(scratch(), "centres.npy");
    const centres = Float32Array.from({ length: 200 * WIDTH }, noiseFrom(2));
    writeFileSync(quantizer, npyBytes(centres, [200, WIDTH]));
    model = { encoder: wideModel(), layer: BLOCKS, quantizer, device: "cpu" };
    tokenizer = flagsOf(model);
    encoder = flagsOf({ ...model, quantizer: undefined });
  });

  /** The features' relative error against fp32 on a clip that the probe lacks, and their recipe. */
  async function featuresUnder(flags) {
    const [exact, other] = [join(scratch(), "x.npz"), join(scratch(), "x.npz")];
    await succeed(["features", audio[0], ...encoder, "--out", exact]);
    const { stderr } = await succeed(["features", audio[0], ...flags, "--out", other]);
    const [[expected], [actual]] = [await readNpz(exact), await readNpz(other)];
    const errors = actual.data.map((value, index) => value - expected.data[index]);
    const recipe = jsonIn(other.replace(".npz", ".recipe.json"));
    return { error: Math.hypot(...errors) / Math.hypot(...expected.data), recipe, stderr };
  }

  it("narrows as many layers as keep the features within 1%, and says so", async () => {
    const { error, recipe, stderr } = await featuresUnder([...encoder, ...FAST]);
    assert.match(stderr, /fast is int8 here.* \d+% in 8 bits and \d+% in 16.*relative error of 0\.\d+%/);
    const narrow = Object.keys(recipe.plan.int8).length;
    assert.ok(narrow > 0 && narrow < 4 * BLOCKS, `${narrow} layers are in 8 bits`);
    assert.ok(error > 0.005 && error < 0.012, `the error is ${error}`);
    assert.deepEqual(namesIn(recipe.plan), namesIn(jsonIn(PLANNED_RECIPE).plan));
  });

  it("follows a plan that release 0.2.0 stored", async () => {
    const { error, recipe, stderr } = await featuresUnder(["--model", PLANNED_RECIPE, ...encoder]);
    assert.equal(recipe.fingerprint, jsonIn(PLANNED_RECIPE).fingerprint);
    assert.doesNotMatch(stderr, /Measuring/);
    assert.ok(error > 0.005 && error < 0.012, `the error is ${error}`);
  });

  it("refuses a damaged calibration", async () => {
    const recipe = jsonIn(PLANNED_RECIPE);
    const [name] = Object.keys(recipe.plan.int8);
    recipe.plan.int8[name] = recipe.plan.int8[name].slice(0, 40);
    const path = join(scratch(), "x.recipe.json");
    writeFileSync(path, JSON.stringify(recipe));
    const { status, stderr } = await speechtok(["features", audio[0], "--model", path, "--out", newStore()]);
    assert.deepEqual([status, /plan is missing or wrong/.test(stderr)], [1, true], stderr);
  });

  it("measures once, and finds the same plan with any threads", async () => {
    const [stores, machine] = [[newStore(), newStore(), newStore()], newMachine()];
    const run = (index, threads, where) =>
      succeed(["tokenize", audio[0], ...tokenizer, ...FAST, "--threads", threads, "--out", stores[index]], where);
    assert.match((await run(0, 2, machine)).stderr, /Measuring.*\n.*kept (99\.[1-9]|100).*% of the tokens/);
    assert.match((await run(1, 1, machine)).stderr, /^(?!.*Measuring).*% of the tokens/s);
    await run(2, 1, newMachine());
    assert.equal(new Set(stores.map((store) => recipeOf(store).fingerprint)).size, 1);
  });

  it("measures again if its note in the cache is damaged, and says if that can't be written", async () => {
    const machine = newMachine();
    const stderrOn = async (where) =>
      (await succeed(["tokenize", audio[0], ...MODEL, ...FAST, "--device", "cpu"], where)).stderr;
    await stderrOn(machine);
    const plans = join(machine.env.SPEECHTOK_CACHE, "plans");
    const note = join(plans, readdirSync(plans)[0]);
    writeFileSync(note, readFileSync(note, "utf8").replace("attention", "attentiom"));
    assert.match(await stderrOn(machine), /Measuring/);
    assert.doesNotMatch(await stderrOn(machine), /Measuring/);
    assert.match(
      await stderrOn({ env: { SPEECHTOK_CACHE: note } }),
      /can't be written, so a new job will measure again/,
    );
  });

  it("warns where earlier results hold it to fp32", async () => {
    const store = newStore();
    await succeed(["tokenize", audio[0], ...tokenizer, "--out", store]);
    for (const flags of [
      ["--model", store],
      [...tokenizer, "--out", store],
    ]) {
      const { stderr } = await succeed(["tokenize", audio[0], ...flags, ...FAST, "--quiet"]);
      assert.match(stderr, /Warning: --precision fast is fp32 here, as in the earlier results/);
    }
  });

  it("keeps its plan with the store, and gives the same tokens in any company", async () => {
    const store = newStore();
    await succeed(["tokenize", audio[0], ...tokenizer, ...FAST, "--out", store]);
    const { stderr } = await succeed(["tokenize", ...audio, ...tokenizer, ...FAST, "--out", store], newMachine());
    assert.match(stderr, /^(?!.*Measuring).*1 already done/s);
    const out = join(scratch(), "x.jsonl");
    await succeed(["export", store, "--out", out]);
    const together = await succeed(["tokenize", ...audio, "--model", store, "--device", "cpu"]);
    const tokensIn = (text) => jsonLines(text).map(({ tokens }) => tokens);
    assert.deepEqual(tokensIn(readFileSync(out, "utf8")), tokensIn(together.stdout));
    await succeed(["tokenize", ...audio, ...tokenizer, ...FAST, "--out", store], PLAIN_CPU);
    const byName = await speechtok(["tokenize", audio[0], ...tokenizer, "--precision", "int8", "--out", store]);
    assert.match(byName.stderr, /--precision fast chose the narrow layers only there/);
  });

  it("goes on without a plan in a store that began without one, as those of 0.1.0 did", async () => {
    const store = newStore();
    await succeed(["tokenize", audio[0], ...tokenizer, "--precision", "int16", "--out", store]);
    const { stderr } = await succeed(["tokenize", ...audio, ...tokenizer, ...FAST, "--out", store]);
    assert.match(stderr, /is int16 here, as in the earlier results.*1 already done/s);
    assert.equal(recipeOf(store).plan, undefined);
    const exact = await speechtok(["tokenize", audio[0], ...tokenizer, "--out", store]);
    assert.match(exact.stderr, /precision is int16 there and fp32 here/);
  });

  it("goes on with an unfinished file as that began", async () => {
    const out = join(scratch(), "x.npz");
    let tally;
    async function* from(listing) {
      for await (const utterance of listing) {
        yield utterance;
        while (tally.done === 0) await sleep(10);
        throw new Error("The disk went away.");
      }
    }
    const job = { task: "tokenize", inputs: audio, corpus: {}, out, select: { from, count: audio.length } };
    const started = (_device, _threads, live) => {
      tally = live;
    };
    await assert.rejects(
      runCorpusJob({ ...job, tokenizer: { ...model, precision: "int16" } }, { ...SILENT, started }),
      /went away/,
    );
    const { stderr } = await succeed(["tokenize", ...audio, ...tokenizer, ...FAST, "--out", out]);
    assert.match(stderr, /is int16 here, as in.*1 already done/s);
  });

  it("takes the plan of a shard that made the store meanwhile", async () => {
    const [first, store] = [newStore(), newStore()];
    await succeed(["features", audio[0], "--model", PLANNED_RECIPE, ...encoder, "--out", first]);
    // The fixture has one layer less in 8 bits than was measured, so this run finds another plan.
    const overtake = () => {
      mkdirSync(store, { recursive: true });
      copyFileSync(join(first, "_recipe.json"), join(store, "_recipe.json"));
    };
    process.env.SPEECHTOK_CACHE = scratch();
    const options = { ...model, quantizer: undefined, precision: "fast" };
    const job = { task: "features", inputs: audio, corpus: { shard: "1/2" }, out: store, tokenizer: options };
    const messages = [];
    const inform = (message) => messages.push(message) === 1 && overtake();
    const { tally } = await runCorpusJob(job, { ...SILENT, inform });
    assert.match(messages.join("\n"), /^Measuring.*as in the earlier results/s);
    assert.ok(tally.done > 0);
    assert.equal(recipeOf(store).fingerprint, jsonIn(PLANNED_RECIPE).fingerprint);
  });

  it("is fp32, with the reason, where 16 bits lose too much", async () => {
    // Most of this model's arithmetic comes before its attention, which magnifies any error.
    const [store, touchy] = [
      newStore(),
      flagsOf({ ...model, encoder: wideModel({ sharpness: 1000, hidden: 16, channels: 256 }) }),
    ];
    const { stderr } = await succeed(["tokenize", audio[0], ...touchy, ...FAST, "--out", store]);
    assert.match(stderr, /fast is fp32 here. In 16 bits this model kept [\d.]+% .* not 99% with a margin/);
    assert.deepEqual([recipeOf(store).precision, recipeOf(store).plan], ["fp32", undefined]);
  });

  it("is fp32 on a CPU with nothing quicker", async () => {
    const store = newStore();
    const { stderr } = await succeed(["tokenize", audio[0], ...tokenizer, ...FAST, "--out", store], PLAIN_CPU);
    assert.match(stderr, /nothing quicker/);
    assert.equal(recipeOf(store).precision, "fp32");
  });

  // One case of each family. Their clips are short, so one changed token can be most of a percent.
  const cases = new Map(CHECKS.filter(({ tokens }) => tokens).map((check) => [check.name.split(/[- ]/)[0], check]));
  for (const { name, audio: clips, options } of cases.values()) {
    it(`measures ${name}, and keeps its tokens in all codebooks`, async function () {
      if (!/^(data2vec|mimi)/.test(name)) onlyInFullRun(this);
      const command = ["tokenize", ...clips, ...flagsOf({ ...options, device: "cpu" })];
      const [exact, fast] = [await succeed(command), await succeed([...command, ...FAST])];
      assert.match(fast.stderr, /fast is \w+ here.*(of the tokens of a minute|no layer that can be narrowed)/);
      const [expected, actual] = [exact, fast].map(({ stdout }) =>
        jsonLines(stdout).flatMap(({ tokens }) => tokens.flat()),
      );
      const kept = expected.filter((token, index) => token === actual[index]).length / expected.length;
      assert.ok(kept > 0.98, `it kept ${kept}`);
    });
  }
});
