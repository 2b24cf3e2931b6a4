import assert from "node:assert/strict";
import { join } from "node:path";
import { readAudio } from "../../../dist/index.js";
import { launchesIn } from "../../stand-in/ledger.js";
import { flagsOf, jsonLines, runScript } from "../../support/cli.js";
import { onlyInFullRun, scratch } from "../../support/files.js";
import {
  assertClose,
  CHECKS,
  DECODE_CHECKS,
  EXPORT_CHECKS,
  expectedTokens,
  MODEL,
  WHOLE,
} from "../../support/golden.js";
import { readNpz } from "../../support/npy.js";
import { succeedOnStandIn, withStandIn } from "../../support/stand-in.js";

const ALL = [...CHECKS, ...EXPORT_CHECKS];

async function runToNpz(command, check) {
  const out = join(scratch(), "out.npz");
  const { stderr } = await succeedOnStandIn([
    command,
    ...check.audio,
    ...flagsOf({ ...check.options, device: "cuda", out }),
  ]);
  assert.doesNotMatch(stderr, /self-check/);
  return readNpz(out);
}

describe("the original programs' results, on the stand-in device", () => {
  for (const check of ALL) {
    it(`${check.name}: from the command line`, async function () {
      // A case's later checks run the same model in other settings.
      if (/#[2-9]/.test(check.name)) onlyInFullRun(this);
      if (check.tokens) assert.deepEqual(await runToNpz("tokenize", check), await readNpz(check.tokens));
      if (!check.features) return;
      const actual = await runToNpz("features", check);
      for (const [index, { data }] of (await readNpz(check.features)).entries()) assertClose(actual[index].data, data);
    });
  }

  for (const precision of ["fp32", "bf16x3"]) {
    it(`all tokens through the API, in ${precision}`, async function () {
      onlyInFullRun(this);
      const checks = ALL.filter(({ tokens }) => tokens);
      const script = `for (const { options, audio } of ${JSON.stringify(checks)}) {
        const tokenizer = await speechtok.loadTokenizer({ ...options, device: "cuda", precision: "${precision}" });
        const vectors = !options.codec?.endsWith(".pt2");
        const results = await Promise.all(audio.map((clip) => tokenizer.tokenize(clip, { vectors })));
        if (vectors && !results.every(({ vectors }) => vectors.data.every(Number.isFinite))) throw new Error("no vectors");
        console.log(JSON.stringify(results.map(({ tokens }) => [...tokens])));
        await tokenizer.close();
      }`;
      const { status, stdout, stderr } = await withStandIn((env) => runScript(script, { env }));
      assert.equal(status, 0, stderr);
      assert.doesNotMatch(stderr, /self-check/);
      assert.deepEqual(jsonLines(stdout), await Promise.all(checks.map(expectedTokens)));
    });
  }

  it("two devices behind one queue give the tokens of one, in order", async () => {
    const copies = 40;
    const script = `const tokenizer = await speechtok.loadTokenizer(${JSON.stringify({ ...WHOLE.options, device: "all" })});
      for await (const { tokens } of tokenizer.tokenizeAll(Array(${copies}).fill(${JSON.stringify(WHOLE.audio)}).flat())) {
        console.log(JSON.stringify([...tokens]));
      }`;
    // The first run leaves a pass of the self-check for each, so that the second's launches are all for the job.
    await succeedOnStandIn(["tokenize", WHOLE.audio[0], ...MODEL, "--device", "all"]);
    const { stdout, stderr, ledger } = await withStandIn((env) => runScript(script, { env }));
    const expected = await expectedTokens();
    assert.deepEqual(jsonLines(stdout), Array(copies).fill(expected).flat(), stderr);
    const attending = launchesIn(ledger).filter(({ op }) => op.includes("attention"));
    for (const name of ["cuda:0", "cuda:1"])
      assert.ok(attending.filter(({ device }) => device === name).length > 1, name);
  });

  for (const { name, codec, tokens, index, waveform } of DECODE_CHECKS) {
    it(`${name}: from the command line`, async () => {
      const out = join(scratch(), "listen.wav");
      await succeedOnStandIn(["decode", tokens, ...flagsOf({ index, codec, out, device: "cuda" })]);
      assertClose((await readAudio(out)).samples, (await readNpz(waveform))[0].data);
    });
  }
});
