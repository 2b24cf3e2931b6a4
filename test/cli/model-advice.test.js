// A model that is given under the wrong flag gets advice that works, and before its weights are downloaded.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { jsonLines, speechtok, succeed } from "../support/cli.js";
import { golden, goldenCodec, scratch } from "../support/files.js";
import { checkNamed, expectedTokens, WHOLE } from "../support/golden.js";
import { serveModel } from "../support/hub.js";
import { useLoopback } from "../support/server.js";

const filesOf = (folder, changes) => ({
  "config.json": JSON.stringify({ ...JSON.parse(readFileSync(join(folder, "config.json"))), ...changes }),
  "preprocessor_config.json": readFileSync(join(folder, "preprocessor_config.json")),
  "model.safetensors": readFileSync(join(folder, "model.safetensors")),
});
const ENCODER = golden("hf-hubert/model");
const CODEC = goldenCodec("encodec-hf/model");

describe("a model on the Hub", () => {
  const serve = useLoopback();
  async function run(files, flags) {
    const hub = await serveModel(serve, files);
    const result = await speechtok([...flags, WHOLE.audio[0], "--out", join(scratch(), "x.npz")], {
      env: { HF_HOME: scratch() },
    });
    return { ...result, fetchedWeights: hub.requests.some(({ url }) => url.endsWith("model.safetensors")) };
  }

  for (const [command, ...flags] of [
    ["tokenize", "--model", "lab/model"],
    ["tokenize", "--codec", "lab/model"],
    ["features", "--encoder", "lab/model", "--layer", 1],
  ]) {
    it(`of an unknown kind is refused as ${flags[0]} by its config, and sent to no other flag`, async () => {
      const { status, stderr, fetchedWeights } = await run(filesOf(CODEC, { model_type: "bark" }), [command, ...flags]);
      assert.deepEqual([status, fetchedWeights], [1, false]);
      assert.match(stderr, /lab\/model\/config.json holds a "bark" model.*EnCodec/);
      assert.doesNotMatch(stderr, /--/);
    });
  }

  for (const [title, files, flags, status, advice] of [
    ["an encoder as --model", filesOf(ENCODER), ["tokenize", "--model", "lab/model"], 2, /Give it as --encoder/],
    ["an encoder as --codec", filesOf(ENCODER), ["tokenize", "--codec", "lab/model"], 1, /Give it as --encoder/],
    ["a codec as --encoder", filesOf(CODEC), ["features", "--encoder", "lab/model"], 1, /Give it as --codec/],
    [
      "a layer that it lacks",
      filesOf(ENCODER),
      ["features", "--encoder", "lab/model", "--layer", 99],
      1,
      /no layer 99/,
    ],
    ["a stereo codec", filesOf(CODEC, { audio_channels: 2 }), ["tokenize", "--codec", "lab/model"], 1, /2 channels/],
  ]) {
    it(`is refused before its weights are fetched: ${title}`, async () => {
      const { stderr, ...outcome } = await run(files, flags);
      assert.deepEqual([outcome.status, outcome.fetchedWeights], [status, false], stderr);
      assert.match(stderr, advice);
    });
  }

  it("is taken as --model if it is a codec", async () => {
    const { status, stderr, fetchedWeights } = await run(filesOf(CODEC), ["tokenize", "--model", "lab/model"]);
    assert.deepEqual([status, fetchedWeights], [0, true], stderr);
  });
});

describe("a local model as --model", () => {
  for (const check of ["encodec-audiocraft #1", "encodec-hf #2"].map(checkNamed)) {
    it(`is taken if it is a codec: ${check.name}`, async () => {
      const { codec, codebooks } = check.options;
      const { stdout } = await succeed(["tokenize", check.audio[0], "--model", codec, "--codebooks", codebooks]);
      assert.deepEqual(jsonLines(stdout)[0].tokens.flat(), (await expectedTokens(check))[0]);
    });
  }

  it("is sent to --encoder if it is one", async () => {
    for (const model of [ENCODER, WHOLE.options.encoder]) {
      const { status, stderr } = await speechtok(["tokenize", WHOLE.audio[0], "--model", model]);
      assert.deepEqual([status, /only an encoder.*--encoder, with a --layer/.test(stderr)], [2, true], stderr);
    }
  });
});
