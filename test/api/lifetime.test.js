import assert from "node:assert/strict";
import { loadTokenizer, readAudio } from "../../dist/index.js";
import { API_URL, runScript } from "../support/cli.js";
import { EXPORT_CHECKS, WHOLE } from "../support/golden.js";
import { readNpz } from "../support/npy.js";

const [clip] = WHOLE.audio;

/** Two hours in one piece: its attention alone would take longer than a test may, so it must be cut short. */
const ENDLESS = "({ samples: new Float32Array(2 * 3600 * 16000), sampleRate: 16000 })";
const endless = () => ({ samples: new Float32Array(2 * 3600 * 16000), sampleRate: 16000 });
const IN_ONE_PIECE = { ...WHOLE.options, maxChunk: 0 };

describe("abort", () => {
  let tokenizer;
  let expected;
  before(async () => {
    tokenizer = await loadTokenizer(IN_ONE_PIECE);
    expected = Int32Array.from((await readNpz(WHOLE.tokens))[0].data);
  });
  after(() => tokenizer.close());

  it("refuses a signal that has already fired", async () => {
    const signal = AbortSignal.abort("my reason");
    for (const call of [
      tokenizer.tokenize(clip, { signal }),
      tokenizer.features(clip, { signal }),
      tokenizer.tokenizeAll([clip], { signal }).next(),
      readAudio(clip, { signal }),
      loadTokenizer({ ...WHOLE.options, signal }),
    ].map((call) => assert.rejects(call, { name: "SpeechError", code: "ABORTED", cause: "my reason" }))) {
      await call;
    }
  });

  it("stops work that is under way, and the calls behind it go on", async () => {
    const aborted = tokenizer.tokenize(endless(), { signal: AbortSignal.timeout(1500) });
    const behind = tokenizer.tokenize(clip);
    await assert.rejects(aborted, { code: "ABORTED" });
    assert.deepEqual((await behind).tokens, expected);
  });

  it("spares the other calls of a batch, and one signal serves many calls", async () => {
    const warnings = [];
    const listen = (warning) => warnings.push(warning);
    process.on("warning", listen);
    const controller = new AbortController();
    const calls = Array.from({ length: 40 }, (_, index) =>
      tokenizer.tokenize(clip, index % 2 ? { signal: controller.signal } : {}),
    );
    const settled = Promise.allSettled(calls);
    controller.abort();
    const outcomes = (await settled).map(({ value, reason }) => value?.tokens ?? reason.code);
    process.off("warning", listen);
    assert.deepEqual(
      outcomes,
      calls.map((_, index) => (index % 2 ? "ABORTED" : expected)),
    );
    assert.deepEqual(warnings, []);
  });

  it("ends a tokenizeAll whose source never answers", async () => {
    const stalled = { [Symbol.asyncIterator]: () => ({ next: () => new Promise(() => {}) }) };
    const controller = new AbortController();
    setTimeout(() => controller.abort(), 20);
    await assert.rejects(tokenizer.tokenizeAll(stalled, { signal: controller.signal }).next(), { code: "ABORTED" });
  });
});

describe("close", () => {
  it("lets single calls finish, refuses later ones, and may be called again", async () => {
    const tokenizer = await loadTokenizer(WHOLE.options);
    const features = await tokenizer.features(clip);
    const pending = tokenizer.tokenize(clip);
    const closed = tokenizer.close();
    await assert.rejects(tokenizer.tokenize(clip), { name: "SpeechError", code: "CLOSED" });
    assert.deepEqual([...(await pending).tokens], (await readNpz(WHOLE.tokens))[0].data);
    await closed;
    await assert.rejects(tokenizer.features(clip), { code: "CLOSED" });
    await assert.rejects(tokenizer.quantize(features), { code: "CLOSED" });
    await assert.rejects(tokenizer.tokenizeAll([]).next(), { code: "CLOSED" });
    await tokenizer.close();
  });

  it("ends a tokenizeAll without waiting for its work", async () => {
    const tokenizer = await loadTokenizer(IN_ONE_PIECE);
    const results = tokenizer.tokenizeAll([clip, endless()]);
    await results.next();
    await tokenizer.close();
    await assert.rejects(results.next(), { code: "CLOSED" });
  });
});

describe("the process", () => {
  const load = (options) => `const tokenizer = await speechtok.loadTokenizer(${JSON.stringify(options)});`;
  const endsWith = async (status, script) => {
    const { signal, ...run } = await runScript(script);
    assert.deepEqual({ status: run.status, signal }, { status, signal: null }, run.stderr);
    return run;
  };

  it("waits for a call that nobody awaits, and ends without close", async () => {
    const script = `${load(WHOLE.options)} tokenizer.tokenize(${JSON.stringify(clip)}).then((r) => console.log(r.shape[1]));`;
    assert.equal((await endsWith(0, script)).stdout, "145\n");
  });

  for (const delay of [0, 700, 3000]) {
    it(`exits with its own status ${delay} ms into a call`, () =>
      endsWith(
        7,
        `${load(IN_ONE_PIECE)} tokenizer.tokenize(${ENDLESS}); setTimeout(() => process.exit(7), ${delay});`,
      ));
  }

  it("exits while TorchScript runs", () =>
    endsWith(
      7,
      `${load(EXPORT_CHECKS[1].options)} tokenizer.tokenize(${ENDLESS}); setTimeout(() => process.exit(7), 1500);`,
    ));

  it("exits on an uncaught error during work", async () => {
    const script = `${load(IN_ONE_PIECE)} tokenizer.tokenize(${ENDLESS}); setTimeout(() => { throw Error("mine"); }, 1500);`;
    assert.match((await endsWith(1, script)).stderr, /Error: mine/);
  });

  it("exits while a model loads", async () => {
    for (const delay of [20, 60, 120]) {
      const script = `await speechtok.readAudio(${JSON.stringify(clip)});
        speechtok.loadTokenizer(${JSON.stringify(EXPORT_CHECKS[0].options)}); setTimeout(() => process.exit(7), ${delay});`;
      await endsWith(7, script);
    }
  });

  it("outlives worker threads that are terminated during work, and exits with one at work", async () => {
    const worker = `(async () => {
      const speechtok = await import(${API_URL}); ${load(WHOLE.options)}
      for (let call = 0; call < 5000; call++) {
        tokenizer.tokenize(${JSON.stringify(clip)}).then(() => require("node:worker_threads").parentPort.postMessage(1));
      }
    })()`;
    const script = `const { Worker } = await import("node:worker_threads"); const { once } = await import("node:events");
      const start = () => new Worker(${JSON.stringify(worker)}, { eval: true, execArgv: [] });
      for (let round = 0; round < 3; round++) { const worker = start(); await once(worker, "message"); await worker.terminate(); }
      await once(start(), "message"); process.exit(7);`;
    await endsWith(7, script);
  });

  it("frees the threads of a tokenizer that was dropped", async () => {
    const script = `const { readdirSync } = await import("node:fs"); const { setTimeout } = await import("node:timers/promises");
      const threads = () => readdirSync("/proc/self/task").length;
      await (async () => { ${load(WHOLE.options)} await tokenizer.close(); })();
      const before = threads();
      await (async () => { for (let count = 0; count < 5; count++) { ${load(WHOLE.options)} } })();
      if (threads() < before + 5) process.exit(2);
      while (threads() > before + 4) { gc(); await setTimeout(20); }`;
    await endsWith(0, script);
  });
});
