import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { join } from "node:path";
import { launchesIn } from "../../stand-in/ledger.js";
import { jsonLines } from "../../support/cli.js";
import { onlyInFullRun, scratch } from "../../support/files.js";
import { expectedTokens, MODEL, WHOLE } from "../../support/golden.js";
import { onStandIn, succeedOnStandIn } from "../../support/stand-in.js";

const TOKENIZE = ["tokenize", ...WHOLE.audio, ...MODEL, "--device", "cuda"];
const tokensOf = ({ stdout }) => jsonLines(stdout).map(({ tokens }) => tokens);
const bytesOf = ({ ledger }) => launchesIn(ledger).reduce((sum, { bytes }) => sum + bytes, 0);

describe("the self-check, on the stand-in device", () => {
  for (const op of ["baddbmm", "_efficient_attention_forward"]) {
    it(`falls back to the plain ops where ${op} is wrong, and says so each time`, async () => {
      for (const _ of [1, 2]) {
        const run = await succeedOnStandIn(TOKENIZE, { STAND_IN_BREAK: op });
        assert.match(run.stderr, /tuned ops failed their self-check on cuda:0: its features are off.*plain ops/);
        assert.deepEqual(tokensOf(run), await expectedTokens());
      }
    });
  }

  for (const [part, op, complaint] of [
    ["the encoder", "gelu", /features are off/],
    ["the quantizer", "elu", /tokens differ/],
    ["the code search", "min", /tokens differ/],
  ]) {
    it(`stops the job, with nothing written, where plain ops of ${part} are wrong too`, async () => {
      const out = join(scratch(), "tokens.jsonl");
      const { status, stderr } = await onStandIn([...TOKENIZE, "--out", out], { STAND_IN_BREAK: op });
      assert.equal(status, 1);
      assert.match(stderr, /cuda:0 failed its self-check/);
      assert.match(stderr, complaint);
      assert.ok(!existsSync(out));
    });
  }

  it("runs once for a model, a precision and a card", async () => {
    const settings = { SPEECHTOK_CACHE: scratch() };
    const short = ["tokenize", WHOLE.audio[0], ...MODEL];
    const bytes = async (...flags) => bytesOf(await succeedOnStandIn([...short, ...flags], settings));
    const checked = await bytes("--device", "cuda");
    const cached = await bytes("--device", "cuda");
    assert.ok(cached < checked / 5, `${cached} bytes after ${checked}`);
    assert.ok((await bytes("--device", "cuda:1")) > 5 * cached);
    assert.ok((await bytes("--device", "cuda", "--precision", "fp16")) > 5 * cached);
    assert.ok((await bytes("--device", "cuda", "--layer", 2)) > 5 * cached);
  });

  it("is part of doctor", async function () {
    onlyInFullRun(this);
    const findingsWith = async (settings) => {
      const { stdout } = await onStandIn(["doctor", "--json"], { STAND_IN_DEVICES: 1, ...settings });
      return Object.fromEntries(JSON.parse(stdout).findings.map((finding) => [finding.name, finding]));
    };
    const sound = await findingsWith({});
    assert.match(sound.gpu.found, /^1 usable \(Stand-in device/);
    assert.deepEqual([sound.gpu.status, sound["self-check"].status], ["ok", "ok"]);
    assert.equal((await findingsWith({ STAND_IN_BREAK: "gelu" }))["self-check"].status, "problem");
  });
});
