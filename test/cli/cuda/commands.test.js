import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { recallChoices } from "../../../dist/setup/choices.js";
import { flagsOf, jsonLines, succeed } from "../../support/cli.js";
import { onlyInFullRun, scratch, skip } from "../../support/files.js";
import { assertClose, expectedTokens, MODEL, WHOLE } from "../../support/golden.js";
import { onStandIn, succeedOnStandIn } from "../../support/stand-in.js";

const TOKENIZE = ["tokenize", WHOLE.audio[0], ...MODEL];
const OLDER_BUILD = /pip install .*torch==2\.14\.1 .*cu126 && speechtok setup --libtorch/;

describe("commands on the stand-in device", () => {
  it("fast is fp16 once that has been measured on the device", async () => {
    const { stderr } = await succeedOnStandIn([...TOKENIZE, "--device", "cuda", "--precision", "fast"]);
    assert.match(stderr, /fast is fp16 here. That kept (99\.\d+|100\.00)% of the tokens/);
  });

  it("bench reports every precision beside the reference loop", async function () {
    onlyInFullRun(this);
    const run = await succeedOnStandIn(["bench", ...WHOLE.audio, ...MODEL, "--device", "cuda", "--json"]);
    const { precisions, referenceLoop, cards, utterances } = JSON.parse(run.stdout);
    assert.deepEqual([cards, utterances], [["Stand-in device"], WHOLE.audio.length]);
    assert.deepEqual(
      precisions.map(({ precision }) => precision),
      ["fp32", "bf16x3", "fp16", "bf16"],
    );
    const [fp32, bf16x3, fp16, bf16] = precisions.map(({ agreement }) => agreement);
    assert.ok(fp32 === 1 && bf16x3 === 1 && fp16 > 0.95 && bf16 > 0.7 && bf16 < 1, run.stdout);
    for (const { timesRealTime, timesReferenceLoop } of precisions) {
      assertClose([timesReferenceLoop * referenceLoop.timesRealTime], [timesRealTime], 1e-6);
    }
  });

  it("k-means is trained as on the CPU", async () => {
    const centres = async (run, device) => {
      const out = join(scratch(), "centres.npy");
      await run(["train", "kmeans", WHOLE.features, "--clusters", 8, "--device", device, "--out", out]);
      // The recipe follows the array.
      const bytes = readFileSync(out);
      const start = bytes.indexOf("\n") + 1;
      return new Float32Array(new Uint8Array(bytes.subarray(start, start + 8 * 48 * 4)).buffer);
    };
    assertClose(await centres(succeedOnStandIn, "cuda"), await centres(succeed, "cpu"));
  });

  it("a RepCodec that was trained there gives the same tokens as one from the CPU", async () => {
    const tokens = async (run, device) => {
      const quantizer = join(scratch(), "x.pkl");
      const flags = ["--channels", 16, "--codebook-size", 8, "--batch-size", 4, "--steps", 3, "--kmeans-start"];
      await run(["train", "repcodec", WHOLE.features, ...flags, "--device", device, "--out", quantizer]);
      const { encoder, layer } = WHOLE.options;
      const { stdout } = await succeed(["tokenize", WHOLE.audio[0], ...flagsOf({ encoder, layer, quantizer })]);
      return jsonLines(stdout)[0].tokens;
    };
    const [there, here] = [await tokens(succeedOnStandIn, "cuda"), await tokens(succeed, "cpu")];
    assert.ok(new Set(here).size > 1);
    assert.ok(there.filter((token, index) => token === here[index]).length >= 0.98 * here.length);
  });

  it("auto takes the device, unless the driver lists none or Slurm granted none", async () => {
    const slurm = { SLURM_JOB_ID: "7", CUDA_VISIBLE_DEVICES: undefined };
    for (const [settings, expected] of [
      [{ SLURM_JOB_ID: undefined }, true],
      [{ STAND_IN_DEVICES: 0 }, false],
      [slurm, false],
      [{ ...slurm, SLURM_JOB_GPUS: "0" }, true],
    ]) {
      const { ledger } = await succeedOnStandIn(TOKENIZE, settings);
      assert.equal(ledger.length > 0, expected, JSON.stringify(settings));
    }
  });

  it("a V100 gets the command that suits it, from a job and from doctor", async function () {
    if (recallChoices().libtorch) skip(this, "the advice is about the pinned libtorch");
    const v100 = { STAND_IN_CAPABILITY: "7.0" };
    const job = await onStandIn([...TOKENIZE, "--device", "cuda"], v100);
    assert.equal(job.status, 1);
    assert.match(job.stderr, OLDER_BUILD);
    const { findings } = JSON.parse((await onStandIn(["doctor", "--json"], v100)).stdout);
    const gpu = findings.find(({ name }) => name === "gpu");
    assert.equal(gpu.status, "problem");
    assert.match(gpu.found, /no kernel image/);
    assert.match(gpu.cure, OLDER_BUILD);
    assert.doesNotMatch(job.stderr + gpu.cure, /--cuda/);
  });

  it("a T4 runs fp16 without flash attention, and is told that it has no bf16x3", async () => {
    const t4 = { STAND_IN_CAPABILITY: "7.5" };
    const { stdout, stderr } = await succeedOnStandIn([...TOKENIZE, "--device", "cuda", "--precision", "fp16"], t4);
    assert.doesNotMatch(stderr, /self-check/);
    const [expected] = await expectedTokens();
    assert.ok(
      jsonLines(stdout)[0].tokens.filter((token, index) => token === expected[index]).length > 0.95 * expected.length,
    );
    const refused = await onStandIn([...TOKENIZE, "--device", "cuda", "--precision", "bf16x3"], t4);
    assert.match(refused.stderr, /bf16x3 need an Ampere GPU.*--precision fp32/);
  });
});
