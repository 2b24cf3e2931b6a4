import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { request } from "node:http";
import { join } from "node:path";
import { json } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import { ROOT } from "../support/files.js";
import { WHOLE } from "../support/golden.js";
import { readNpz } from "../support/npy.js";
import { wavBytes } from "../support/wav.js";

describe("examples/service.js", () => {
  const clips = WHOLE.audio.map((path) => readFileSync(path));
  let service;
  let url;
  before(async () => {
    const env = { ...process.env, TOKENIZER: JSON.stringify(WHOLE.options) };
    service = spawn(process.execPath, [join(ROOT, "examples/service.js"), "0"], {
      env,
      stdio: ["ignore", "pipe", "inherit"],
    });
    url = String(await once(service.stdout, "data")).trim();
  });
  after(() => service.kill());

  async function post(body, signal) {
    const [response] = await once(request(url, { method: "POST", signal }).end(body), "response");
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
