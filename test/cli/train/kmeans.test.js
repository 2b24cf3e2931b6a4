import assert from "node:assert/strict";
import { cpSync, existsSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { loadTokenizer } from "../../../dist/index.js";
import { estimateHours, sampleOf } from "../../../dist/tasks/train/corpus-sample.js";
import { centresIn, nearestCentres } from "../../support/centres.js";
import { readQuantizer } from "../../support/checkpoints.js";
import { flagsOf, jsonLines, speechtok, succeed } from "../../support/cli.js";
import { fixtures, ROOT, scratch } from "../../support/files.js";
import { checkNamed, WHOLE } from "../../support/golden.js";
import { readNpz } from "../../support/npy.js";
import { ENCODER, writeDump } from "../../support/training.js";

const { audio, options } = WHOLE;
const train = (inputs, out, ...flags) => ["train", "kmeans", ...inputs, "--clusters", 12, "--out", out, ...flags];

describe("train kmeans", () => {
  const folder = scratch();
  const model = join(folder, "km.bin");
  let figures;
  before(async () => {
    const run = await succeed(train(audio, model, ...flagsOf(ENCODER), "--valid", audio[0], "--json"));
    figures = JSON.parse(run.stdout);
  });

  it("goes from audio to a file that --model takes alone, and leaves nothing else", async () => {
    assert.deepEqual(readdirSync(folder), ["km.bin"]);
    const [{ tokens }] = jsonLines((await succeed(["tokenize", audio[0], "--model", model])).stdout);
    const [features] = await readNpz(WHOLE.features);
    assert.deepEqual(tokens, nearestCentres(await centresIn(model), features.data, 48));
    assert.deepEqual([figures.used, figures.heldOut.frames], [12, tokens.length]);
  });

  it("is refused with another layer or encoder, but not with another precision or path", async () => {
    const other = checkNamed("hubert-base-kmeans #1").options.encoder;
    for (const [changes, message] of [
      [{ layer: 2 }, /layer is 3 in training and 2 here/],
      [{ encoder: other }, /not trained on these features/],
    ]) {
      await assert.rejects(loadTokenizer({ ...ENCODER, quantizer: model, ...changes }), {
        code: "MODEL_MISMATCH",
        message,
      });
    }
    await assert.rejects(loadTokenizer({ model, layer: 2 }), { message: /is for layer 3, not 2/ });
    await assert.rejects(loadTokenizer({ model, encoder: other }), { code: "MODEL_MISMATCH" });
    const moved = join(scratch(), "moved.pt");
    cpSync(ENCODER.encoder, moved);
    await (await loadTokenizer({ model, encoder: moved, precision: "bf16", quiet: true })).close();
  });

  it("is never written over by its own tokens, nor taken for a result of its stem", async () => {
    const run = await speechtok(["tokenize", audio[0], "--model", model, "--out", model]);
    assert.deepEqual([run.status, /would be written over/.test(run.stderr)], [2, true]);
    const stem = join(scratch(), "x");
    await succeed(["features", audio[0], ...flagsOf(ENCODER), "--out", `${stem}.npy`]);
    cpSync(model, `${stem}.bin`);
    await succeed(train([`${stem}.npy`], `${stem}.bin`));
    assert.equal((await readQuantizer(`${stem}.bin`)).notes.features.layer, 3);
  });

  it("is never written over by the export of a store that it made", async () => {
    const [store, before] = [join(scratch(), "store"), readFileSync(model)];
    await succeed(["tokenize", audio[0], "--model", model, "--out", store]);
    const { status, stderr } = await speechtok(["export", store, "--out", model]);
    assert.match(stderr, /km\.bin is an input, and would be written over/);
    assert.deepEqual([status, readFileSync(model)], [2, before]);
  });

  it("holds no path, and says what to name on another machine", async () => {
    assert.ok(!readFileSync(model, "latin1").includes(ROOT));
    const run = await speechtok(["tokenize", audio[0], "--model", model], { env: { SPEECHTOK_CACHE: scratch() } });
    assert.match(run.stderr, /not known here.*--encoder/);
  });

  it("gives the same centres from dumps, a store and an .npz, in any memory, and others for another seed", async () => {
    const dumps = scratch();
    const sources = ["x.npy", "store", "x.npz"].map((name, index) => join(dumps, `${index}`, name));
    for (const out of sources) await succeed(["features", ...audio, ...flagsOf(ENCODER), "--out", out]);
    const expected = await centresIn(model);
    for (const input of [join(dumps, "0"), ...sources.slice(1)]) {
      await succeed(train([input], join(dumps, "km.npy"), "--memory", "1M"));
      assert.deepEqual(await centresIn(join(dumps, "km.npy")), expected);
    }
    assert.equal((await readQuantizer(join(dumps, "km.npy"))).notes.features.layer, 3);
    await succeed(train([sources[0]], join(dumps, "km.npy"), "--seed", 1));
    assert.notDeepEqual(await centresIn(join(dumps, "km.npy")), expected);
    const mixed = await speechtok(train([sources[0]], join(dumps, "km.npy"), ...flagsOf({ ...ENCODER, layer: 2 })));
    assert.match(mixed.stderr, /not of the same features/);
  });

  it("sets bad audio aside, and keeps the features if the fit fails", async () => {
    const out = join(scratch(), "km.bin");
    const bad = join(scratch(), "bad.wav");
    writeFileSync(bad, "not audio");
    const command = train([audio[0], bad], out, ...flagsOf(ENCODER));
    const tooMany = await speechtok([...command, "--clusters", 5000]);
    assert.match(tooMany.stderr, /Set aside bad[\s\S]*5000 clusters need at least as many frames/);
    assert.deepEqual([tooMany.status, existsSync(out)], [1, false]);
    const again = await speechtok(command);
    assert.match(again.stderr, /features that an earlier run left/);
    assert.deepEqual([again.status, existsSync(out)], [3, true]);
  });

  it("names features that hold NaN, and copes with frames that are all the same", async () => {
    const dumps = scratch();
    const frames = new Float32Array(40 * 16).fill(2);
    const same = await succeed(train([writeDump(join(dumps, "same"), frames, 16)], join(dumps, "km.npy")));
    assert.match(same.stderr, /11 centres have no frames/);
    assert.deepEqual(await centresIn(join(dumps, "km.npy")), frames.slice(0, 12 * 16));
    const unlabelled = await speechtok(["tokenize", audio[0], "--model", join(dumps, "km.npy")]);
    assert.match(unlabelled.stderr, /does not record its encoder/);
    frames[300] = NaN;
    const run = await speechtok(train([writeDump(join(dumps, "nan"), frames, 16)], join(dumps, "km.npy")));
    assert.match(run.stderr, /nan\.npy holds NaN/);
  });

  it("refuses an encoder of another width than features that have no recipe", async () => {
    const [dump, out] = [writeDump(join(scratch(), "x"), new Float32Array(40 * 16), 16), join(scratch(), "km.bin")];
    const { status, stderr } = await speechtok(train([dump], out, ...flagsOf(ENCODER)));
    assert.match(stderr, /x\.npy has frames of width 16, but .* gives 48\. Name the encoder that made them/);
    assert.deepEqual([status, existsSync(out)], [1, false]);
  });

  it("learn-kmeans refuses a km_path that is one of its feature files", async () => {
    const dumps = scratch();
    for (const rank of [0, 1]) writeDump(join(dumps, `train_${rank}_2`), new Float32Array(40 * 16), 16);
    for (const path of [join(dumps, "train_1_2.npy"), join(dumps, "train_0_2.len")]) {
      const before = readFileSync(path);
      const { status, stderr } = await speechtok(["learn-kmeans", dumps, "train", 2, path, 4]);
      assert.match(stderr, /is an input, and would be written over/);
      assert.deepEqual([status, readFileSync(path)], [2, before]);
    }
  });

  it("learn-kmeans takes a share of each shard's utterances", async () => {
    const dumps = scratch();
    const frames = Float32Array.from({ length: 100 * 16 }, (_, index) => Math.sin(index));
    for (const rank of [0, 1]) writeDump(join(dumps, `train_${rank}_2`), frames, 16, Array(10).fill(10));
    const run = await succeed([
      "learn-kmeans",
      dumps,
      "train",
      2,
      join(dumps, "km.bin"),
      4,
      "--perc",
      0.25,
      "--n_init",
      3,
    ]);
    assert.match(run.stderr, /to 60 frames[\s\S]*total intertia: [\s\S]*finished successfully/);
  });
});

describe("a sample of a large corpus", () => {
  const corpus = async function* () {
    const samples = new Float32Array(100);
    for (let index = 0; index < 20_000; index++) {
      yield { id: `${index}`, source: { samples, sampleRate: index < 10_000 ? 50 : 10 } };
    }
  };

  it("estimates its hours from a few, though the later ones are longer", async () => {
    const exact = (10_000 * 2 + 10_000 * 10) / 3600;
    assert.ok(Math.abs((await estimateHours(corpus())) / exact - 1) < 0.2);
  });

  it("is spread over all of it", async () => {
    const taken = [];
    for await (const { id } of sampleOf(corpus(), 0.1, 7)) taken.push(Number(id));
    assert.ok(Math.abs(taken.length - 2000) < 200 && Math.abs(taken[taken.length >> 1] - 10_000) < 1000);
  });
});

describe("trained files of version 1", () => {
  for (const name of ["kmeans.bin", "kmeans.npy", "repcodec.pkl"]) {
    it(`${name} still gives its tokens`, async () => {
      const tokenizer = await loadTokenizer({
        model: fixtures("trained-v1", name),
        encoder: options.encoder,
        dedup: true,
      });
      const { tokens } = await tokenizer.tokenize(audio[0]);
      await tokenizer.close();
      assert.deepEqual([...tokens], JSON.parse(readFileSync(fixtures("trained-v1", "tokens.json"), "utf8"))[name]);
    });
  }
});
