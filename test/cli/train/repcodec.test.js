import assert from "node:assert/strict";
import { cpSync, existsSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import fc from "fast-check";
import { Trainer } from "../../../dist/engine/trainer.js";
import { Crops } from "../../../dist/tasks/train/crops.js";
import { addDump } from "../../../dist/tasks/train/dumps.js";
import { FrameSet } from "../../../dist/tasks/train/frame-set.js";
import { networkFor, readSchedule } from "../../../dist/tasks/train/repcodec-config.js";
import { readRepCodec } from "../../../dist/tasks/train/repcodec-file.js";
import { BIN, flagsOf, jsonLines, speechtok, startNode, succeed } from "../../support/cli.js";
import { fixtures, golden, scratch } from "../../support/files.js";
import { assertClose, DEVICES, WHOLE } from "../../support/golden.js";
import { readNpz } from "../../support/npy.js";
import { ENCODER } from "../../support/training.js";

const SMALL = ["--channels", 16, "--codebook-size", 32, "--batch-size", 4, "--learning-rate", "3e-3", "--threads", 1];
const train = (out, ...flags) => ["train", "repcodec", WHOLE.features, ...SMALL, "--out", out, ...flags];
const checkpointOf = (out) => out.replace(".pkl", ".checkpoint.pkl");

describe("train repcodec", () => {
  for (const device of DEVICES) {
    it(`rebuilds features as the original's decoder does, on ${device}`, async () => {
      const schedule = await readSchedule({ config: WHOLE.options.quantizerConfig }, assert.fail);
      const network = networkFor(schedule, {}, 48);
      const frames = new FrameSet();
      await addDump(frames, WHOLE.features);
      const tensors = await (await readRepCodec(WHOLE.options.quantizer)).tensors(network, false);
      const trainer = new Trainer({
        start: {
          family: "repcodec",
          path: "",
          settings: { ...network.settings, ...schedule.decisive, seed: 0 },
          tensors,
        },
        shapes: Object.fromEntries(network.parameters.map(({ name, shape }) => [name, shape])),
        ...{ frames: frames.native, device, threads: 1 },
      });
      const { rebuilt } = await trainer
        .call("reconstruct", { first: 0, rows: frames.lengths[0] })
        .finally(trainer.close);
      assertClose(rebuilt.data, (await readNpz(golden("data2vec-repcodec/reconstruction.npz")))[0].data);
    });
  }

  it("ends where an unbroken run does, after a kill, a signal and a longer schedule", async () => {
    const flags = ["--kmeans-start", "--revive-codes", "--save-every", 7];
    const [whole, broken] = [join(scratch(), "x.pkl"), join(scratch(), "x.pkl")];
    const stepsSaved = async () =>
      existsSync(checkpointOf(broken)) ? (await readRepCodec(checkpointOf(broken))).steps : 0;
    for (const signal of ["SIGKILL", "SIGTERM"]) {
      const before = await stepsSaved();
      const { child, ended } = startNode([BIN, ...train(broken, ...flags, "--steps", 1e6)]);
      while ((await stepsSaved().catch(() => 0)) <= before && child.exitCode === null) await sleep(5);
      child.kill(signal);
      const { status, stderr } = await ended;
      assert.equal(status, signal === "SIGTERM" ? 143 : null, stderr);
      assert.ok(!existsSync(broken));
    }
    // There is no telling how far a run gets before its signal arrives.
    const steps = Math.max(300, (await stepsSaved()) + 2);
    const unbroken = succeed(train(whole, ...flags, "--steps", steps));
    assert.match((await succeed(train(broken, ...flags, "--steps", steps - 1))).stderr, /going on from step/);
    await succeed(train(broken, ...flags, "--steps", steps));
    await unbroken;
    assert.ok(readFileSync(broken).equals(readFileSync(whole)));

    const other = await speechtok(train(broken, ...flags, "--steps", steps + 1, "--seed", 2, "--batch-size", 5));
    assert.match(other.stderr, /differs in: batchSize \(4, now 5\), seed/);
  });

  it("lowers the loss, shows the codes in use, and revives dead ones", async () => {
    const logOf = async (...flags) => {
      const command = train(
        join(scratch(), "x.pkl"),
        "--steps",
        60,
        "--log-every",
        20,
        "--json",
        "--valid",
        WHOLE.features,
      );
      return jsonLines((await succeed([...command, ...flags])).stdout);
    };
    const [plain, revived] = await Promise.all([logOf(), logOf("--revive-codes")]);
    assert.deepEqual(
      revived.map(({ step }) => step),
      [20, 40, 60, 60],
    );
    assert.ok(revived[2].loss < revived[0].loss);
    assert.ok(revived[3].heldOut.used > plain[3].heldOut.used);
  });

  it("from audio gives a file that needs no config, and refuses one that disagrees", async () => {
    const folder = scratch();
    const [out, config] = [join(folder, "x.pkl"), join(folder, "config.yaml")];
    writeFileSync(config, "input_channels: 48\noutput_channels: 48\nenc_block_dilations: [1, 3]\n");
    await succeed([
      "train",
      "repcodec",
      ...WHOLE.audio,
      ...flagsOf(ENCODER),
      ...SMALL,
      "--config",
      config,
      "--steps",
      3,
      "--out",
      out,
    ]);
    const alone = await succeed(["tokenize", WHOLE.audio[0], "--model", out, "--quiet"]);
    const named = ["tokenize", WHOLE.audio[0], ...flagsOf({ ...ENCODER, quantizer: out }), "--quantizer-config"];
    assert.deepEqual([alone.stdout, alone.stderr], [(await succeed([...named, `${out}.yaml`])).stdout, ""]);
    writeFileSync(config, readFileSync(`${out}.yaml`, "utf8").replace("- 3", "- 1"));
    assert.match((await speechtok([...named, config])).stderr, /records another layout/);
  });

  it("goes on from a checkpoint of version 1", async () => {
    const out = join(scratch(), "x.pkl");
    cpSync(fixtures("trained-v1/repcodec.checkpoint.pkl"), checkpointOf(out));
    const flags = ["--channels", 4, "--codebook-size", 8, "--batch-size", 4, "--revive-codes", ...flagsOf(ENCODER)];
    const run = await succeed(["train", "repcodec", WHOLE.features, ...flags, "--steps", 31, "--out", out]);
    assert.match(run.stderr, /going on from step 30/);
  });

  it("names the cause of what can't be trained", async () => {
    const folder = scratch();
    for (const [yaml, message] of [
      ["input_channels: 768", /takes 768 channels.*features have 48/],
      ["input_channels: 48\noutput_channels: 48\nenc_strides: [2, 1]", /one product/],
      ["model_params: {}\nmodel_optimizer_type: SGD", /"SGD" as model_optimizer_type/],
      ["model_params: {}\nmodel_optimizer_params: {lr: fast}", /sets lr to "fast"/],
    ]) {
      writeFileSync(join(folder, "x.yaml"), yaml);
      const flags = { config: join(folder, "x.yaml") };
      await assert.rejects(async () => networkFor(await readSchedule(flags, assert.fail), flags, 48), { message });
    }
    const diverged = await speechtok(train(join(folder, "x.pkl"), "--steps", 50, "--learning-rate", "1e6"));
    assert.match(diverged.stderr, /no longer finite.*--learning-rate/);
    assert.ok(!existsSync(join(folder, "x.pkl")));
  });
});

describe("crops", () => {
  it("take each long utterance once an epoch, within its bounds, wherever a run begins", () => {
    const lengths = fc.array(fc.integer({ min: 1, max: 30 }), { minLength: 1 }).map((list) => [...list, 10]);
    const property = fc.property(lengths, fc.nat(), fc.nat(5), (sizes, seed, epoch) => {
      const owners = sizes.flatMap((size, index) => Array(size).fill(index));
      const long = [...sizes.keys()].filter((index) => sizes[index] >= 10);
      const rows = new Crops(sizes, 10, seed).take(epoch * long.length, long.length);
      assert.deepEqual(rows, new Crops(sizes, 10, seed).take(0, (epoch + 1) * long.length).slice(-long.length));
      for (const end of [0, 9])
        assert.deepEqual(
          rows.map((row) => owners[row + end]).sort((a, b) => a - b),
          long,
        );
    });
    fc.assert(property, { seed: 1 });
  });
});
