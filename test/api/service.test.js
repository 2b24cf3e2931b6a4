import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { request } from "node:http";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { json } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import { readAudio } from "../../dist/index.js";
import { collect } from "../support/collect.js";
import { ROOT } from "../support/files.js";
import { checkNamed, expectedTokens, WHOLE } from "../support/golden.js";
import { readNpz } from "../support/npy.js";
import { wavBytes } from "../support/wav.js";

/** Runs the service around the tests of a suite. The result has its `url` once those run. */
function serving(options) {
  const service = {};
  before(async () => {
    const env = { ...process.env, TOKENIZER: JSON.stringify(options) };
    service.child = spawn(process.execPath, [join(ROOT, "examples/service.js"), "0"], {
      env,
      stdio: ["ignore", "pipe", "inherit"],
    });
    service.url = String(await once(service.child.stdout, "data")).trim();
  });
  after(() => service.child.kill());
  return service;
}

describe("examples/service.js", () => {
  const clips = WHOLE.audio.map((path) => readFileSync(path));
  const service = serving(WHOLE.options);

  async function post(body, signal) {
    const [response] = await once(request(service.url, { method: "POST", signal }).end(body), "response");
    return { status: response.statusCode, ...(await json(response)) };
  }

  it("gives 50 requests at once their own tokens, among bad bodies and clients that hang up", async () => {
    const expected = await readNpz(WHOLE.tokens);
    const hangUp = new AbortController();
    const long = wavBytes(Float32Array.from({ length: 16000 * 600 }, (_, index) => Math.sin(index / 9) / 2));
    const abandoned = assert.rejects(post(long, hangUp.signal), { name: "AbortError" });
    const bad = ["", WHOLE.audio[0], clips[0].subarray(0, 9000)].map((body) => post(body));
    const good = Array.from({ length: 50 }, (_, index) => post(clips[index % 4]));
    await sleep(200);
    hangUp.abort();
    await abandoned;
    for (const { status, code } of await Promise.all(bad))
      assert.deepEqual([status, code.slice(0, 6)], [400, "AUDIO_"]);
    for (const [index, { tokens }] of (await Promise.all(good)).entries())
      assert.deepEqual(tokens, expected[index % 4].data);
  });

  it("refuses a small upload that lasts too long", async () => {
    const { status, code } = await post(wavBytes(new Float32Array(1000 * 601), { sampleRate: 1000 }));
    assert.deepEqual([status, code], [400, "AUDIO_TOO_LONG"]);
  });
});

describe("examples/service.js, live", () => {
  const mimi = checkNamed("mimi-hf #1");
  const service = serving(mimi.options);
  const open = (rate) => request(`${service.url}live?sampleRate=${rate}`, { method: "POST" });

  it("answers while the upload goes on, even if that is cut within a sample", async () => {
    const bytes = wavBytes((await readAudio(mimi.audio[0], { sampleRate: 24000 })).samples).subarray(44);
    const upload = open(24000);
    upload.write(bytes.subarray(0, 7681));
    const [response] = await once(upload, "response");
    upload.end(bytes.subarray(7681));
    const lines = (await collect(createInterface(response))).map((line) => JSON.parse(line));
    const firstCodebook = lines.flatMap(({ tokens, shape }) => tokens.slice(0, shape[1]));
    const [expected] = await expectedTokens(mimi);
    assert.equal(lines[0].shape[1], 2);
    assert.deepEqual(firstCodebook, expected.slice(0, expected.length / lines[0].shape[0]));
  });

  it("refuses a rate that is none", async () => {
    const [response] = await once(open("fast").end("1234"), "response");
    assert.deepEqual([response.statusCode, (await json(response)).code], [400, "INVALID_ARGUMENT"]);
  });
});
