import assert from "node:assert/strict";
import { copyFileSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { endIfDeviceIsFull } from "../../../dist/jobs/full-device.js";
import { API_URL, jsonLines, startNode, succeed } from "../../support/cli.js";
import { saved, scratch } from "../../support/files.js";
import { expectedTokens, MODEL, WHOLE } from "../../support/golden.js";
import { readNpz } from "../../support/npy.js";
import { onStandIn, succeedOnStandIn, withStandIn } from "../../support/stand-in.js";
import { wavBytes } from "../../support/wav.js";

/** Room for the model and one of its clips, but not for a full batch or for a minute of audio. */
const SMALL = { STAND_IN_BYTES: 14e6 };

function clips(...kinds) {
  const folder = scratch();
  const minute = wavBytes(new Float32Array(960_000).fill(0.1));
  return kinds.map((kind, index) => {
    const path = join(folder, `${index}.${kind === "long" ? "wav" : "flac"}`);
    if (kind === "long") writeFileSync(path, minute);
    else copyFileSync(WHOLE.audio[0], path);
    return path;
  });
}

const tokenize = (inputs, ...flags) => ["tokenize", ...inputs, ...MODEL, "--device", "cuda", ...flags];

describe("a full stand-in device", () => {
  it("takes smaller batches, and gives the same tokens", async () => {
    const { stdout } = await succeedOnStandIn(tokenize(clips(...Array(20).fill("short"))), SMALL);
    const [expected] = await expectedTokens();
    assert.deepEqual(
      jsonLines(stdout).map(({ tokens }) => tokens),
      Array(20).fill(expected),
    );
  });

  it("sets aside a recording that is too long for it", async () => {
    const { status, stderr } = await onStandIn(tokenize(clips("short", "long", "short")), SMALL);
    assert.equal(status, 3, stderr);
    assert.match(stderr, /ran out of memory/);
  });

  for (const [title, kinds, bytes] of [
    ["the model does not fit", ["short"], 1e5],
    ["nothing succeeds", ["long"], SMALL.STAND_IN_BYTES],
    ["several fail in a row", ["short", "long", "long", "long", "short"], SMALL.STAND_IN_BYTES],
  ]) {
    it(`ends the job where ${title}, and leaves an earlier result alone`, async () => {
      const out = join(scratch(), "tokens.jsonl");
      await succeed(["tokenize", WHOLE.audio[1], ...MODEL, "--device", "cpu", "--out", out]);
      const earlier = readFileSync(out);
      const { status, stderr } = await onStandIn(tokenize(clips(...kinds), "--out", out), { STAND_IN_BYTES: bytes });
      assert.equal(status, 1, stderr);
      assert.match(stderr, /ran out of memory/);
      assert.deepEqual(readFileSync(out), earlier);
    });
  }

  it("leaves a store that the same command finishes once there is room", async () => {
    const store = join(scratch(), "store");
    const command = tokenize(clips("short", "long", "long", "long", "short"), "--out", store);
    assert.equal((await onStandIn(command, SMALL)).status, 1);
    assert.match((await succeedOnStandIn(command)).stderr, /Done: 4 utterances/);
  });

  it("leaves a finished store finished where it could do nothing", async () => {
    const store = join(scratch(), "store");
    const inputs = clips("short", "long");
    await succeedOnStandIn(tokenize(inputs.slice(0, 1), "--out", store));
    assert.equal((await onStandIn(tokenize(inputs, "--out", store), SMALL)).status, 1);
    assert.equal(jsonLines((await succeed(["export", store])).stdout).length, 1);
  });

  it("keeps the order of what it holds back", async () => {
    const [full, bad, good] = [
      { error: { code: "OUT_OF_MEMORY" } },
      { error: { code: "AUDIO_DAMAGED" } },
      { result: 1 },
    ];
    const given = [full, bad, full, good, bad, full, {}, full];
    const passed = [];
    for await (const outcome of endIfDeviceIsFull(given, "cuda:0")) passed.push(outcome);
    assert.deepEqual(passed, given);
  });
});

describe("a value too large for fp16, on the stand-in device", () => {
  it("gives that utterance the tokens of fp32", async () => {
    const [{ data, shape }] = await readNpz(WHOLE.features);
    const script = `const data = Float32Array.from(${JSON.stringify([...data])}, (value) => value * 1e5);
      for (const run of [{ device: "cpu" }, { device: "cuda", precision: "fp16" }]) {
        const tokenizer = await speechtok.loadTokenizer({ ...${JSON.stringify(WHOLE.options)}, ...run });
        console.log(JSON.stringify([...(await tokenizer.quantize({ data, shape: ${JSON.stringify(shape)} })).tokens]));
      }`;
    const program = saved("overflow.mjs", `import * as speechtok from ${API_URL};\n${script}`);
    const { status, stdout, stderr } = await withStandIn((env) => startNode([program], { env }).ended);
    assert.equal(status, 0, stderr);
    const [inFp32, inFp16] = jsonLines(stdout);
    assert.deepEqual(inFp16, inFp32);
  });
});
