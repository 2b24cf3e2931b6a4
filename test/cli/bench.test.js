import assert from "node:assert/strict";
import { operationsFor, weightBytes } from "../../dist/tasks/bench/arithmetic.js";
import { randomModel } from "../../dist/tasks/bench/random-model.js";
import { succeed } from "../support/cli.js";
import { golden } from "../support/files.js";
import { assertClose, MODEL, WHOLE } from "../support/golden.js";

describe("speechtok bench", () => {
  it("counts the arithmetic and the weights of data2vec large and RepCodec", () => {
    const width = 1024;
    const perFrame = 512 * width + 5 * width * 64 * 19 + 18 * (12 * width ** 2 + 2 * 49 * width) + 29 * width ** 2;
    const frontEnd = 3199 * 10 * 512 + (3 * (1599 + 799 + 399 + 199) + 2 * (99 + 49)) * 512 ** 2;
    assert.equal(operationsFor(randomModel(), 16000), 2 * (frontEnd + 49 * perFrame));
    assert.equal(Math.round(weightBytes(randomModel()) / 1e7), 107);
  });

  it("reports on a named model and named speech", async () => {
    const { stdout } = await succeed(["bench", golden("audio"), ...MODEL, "--threads", 1, "--json"]);
    const figures = JSON.parse(stdout);
    assert.deepEqual([figures.utterances, figures.threads], [4, 1]);
    assertClose([figures.audioSeconds], [(46560 + 31680 + 80720 + 123200) / 16000], 1e-9);
    for (const name of ["timesRealTime", "gflops", "shareOfBestMatrixRate", "loadSeconds", "peakMemoryBytes"]) {
      assert.ok(figures[name] > 0, name);
    }
  });
});

describe("bench --profile", () => {
  it("accounts for the whole time by stage", async () => {
    const run = await succeed(["bench", ...WHOLE.audio, ...MODEL, "--device", "cpu", "--profile", "--json"]);
    const { stageSeconds, seconds } = JSON.parse(run.stdout);
    for (const stage of ["front end", "linear layers", "attention", "quantizer network", "code search"]) {
      assert.ok(stageSeconds[stage] > 0 && stageSeconds[stage] < seconds, stage);
    }
    assert.ok(stageSeconds.other >= 0, "no stage is counted twice");
  });
});
