import assert from "node:assert/strict";
import { join } from "node:path";
import { launchesIn, totalsOf } from "../../stand-in/ledger.js";
import { jsonLines, startNode } from "../../support/cli.js";
import { ROOT, scratch } from "../../support/files.js";
import { EXPORT_CHECKS, WHOLE } from "../../support/golden.js";
import { succeedOnStandIn } from "../../support/stand-in.js";

/** A little above the counts in docs/performance.md, so that a step back shows. */
const BUDGETS = { fp32: { launches: 680, gigabytes: 190 }, fp16: { launches: 730, gigabytes: 130 } };

describe("what a GPU is asked to do, as the stand-in device counts it", () => {
  it("a full batch keeps to its budget, waits once, and copies no window", async () => {
    const { status, stdout, stderr } = await startNode([join(ROOT, "test/stand-in/counts.js"), "--ops"], {
      env: { SPEECHTOK_CACHE: process.env.SPEECHTOK_CACHE },
    }).ended;
    assert.equal(status, 0, stderr);
    const batches = jsonLines(stdout);
    assert.deepEqual(
      batches.map(({ precision, clipSeconds }) => `${precision} ${clipSeconds}`),
      ["fp32 12", "fp32 3", "fp16 12", "fp16 3"],
    );
    for (const { precision, ops, waits, ...counts } of batches) {
      for (const [name, most] of Object.entries(BUDGETS[precision])) {
        assert.ok(counts[name] > most / 2 && counts[name] <= most, `${precision}: ${counts[name]} ${name}`);
      }
      assert.equal(waits, 1);
      assert.equal(ops.hidden_copy, undefined);
      assert.equal("_flash_attention_forward" in ops, precision === "fp16");
    }
  });

  it("a step of RepCodec's training takes under 1,000 launches", async () => {
    const launches = async (steps) => {
      const flags = ["--channels", 16, "--steps", steps, "--device", "cuda", "--out", join(scratch(), "x.pkl")];
      return totalsOf((await succeedOnStandIn(["train", "repcodec", WHOLE.features, ...flags])).ledger).launches;
    };
    const step = (await launches(3)) - (await launches(2));
    assert.ok(step > 100 && step < 1000, `${step} launches`);
  });

  it("an export in fp16 gets flash attention, and no convolution that cuDNN would plan", async () => {
    const { encoder, quantizer } = EXPORT_CHECKS[0].options;
    const flags = ["--encoder", encoder, "--quantizer", quantizer, "--device", "cuda", "--precision", "fp16"];
    const { ledger, stderr } = await succeedOnStandIn(["tokenize", WHOLE.audio[0], ...flags]);
    assert.doesNotMatch(stderr, /self-check/);
    const ops = new Set(launchesIn(ledger).map(({ op }) => op));
    assert.deepEqual([ops.has("_flash_attention_forward"), ops.has("convolution")], [true, false]);
  });
});
