import assert from "node:assert/strict";
import { existsSync, readdirSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { exportStore, tokenizeCorpus, trainKmeans } from "../../dist/index.js";
import { flagsOf, jsonLines, runScript, succeed } from "../support/cli.js";
import { scratch } from "../support/files.js";
import { WHOLE } from "../support/golden.js";
import { goldenRows, linkedCorpus } from "../support/store.js";

const ENCODER = { encoder: WHOLE.options.encoder, layer: 3 };

/** Options that abort a job at its first report that meets a condition. */
function abortingWhen(isTime) {
  const controller = new AbortController();
  return { signal: controller.signal, onProgress: (progress) => isTime(progress) && controller.abort() };
}

describe("the API's jobs", () => {
  it("tokenize into a store, tell of progress and bad inputs, and export the original's tokens", async () => {
    const [out, file] = [join(scratch(), "store"), join(scratch(), "x.jsonl")];
    const [reports, refused] = [[], []];
    const watch = { onProgress: (each) => reports.push(each), onSetAside: (id, { code }) => refused.push([id, code]) };
    const summary = await tokenizeCorpus([linkedCorpus(4), "absent.wav"], { ...WHOLE.options, out, ...watch });
    const counts = { done: 4, alreadyDone: 0, dropped: 0, setAside: 1 };
    assert.deepEqual(summary, { ...counts, files: [out] });
    const { audioSeconds, ...last } = reports.at(-1);
    assert.deepEqual([last, audioSeconds > 4], [{ ...counts, total: 5 }, true]);
    assert.deepEqual(refused, [["absent", "AUDIO_NOT_FOUND"]]);

    const exported = await exportStore(out, { out: file, ...watch });
    assert.deepEqual(exported, { done: 4, dropped: 0, setAside: 0, alreadySetAside: 1, files: [file] });
    assert.deepEqual(jsonLines(readFileSync(file, "utf8")), await goldenRows(4));

    const other = join(scratch(), "x.parquet");
    await assert.rejects(exportStore(out, { out: other, ...abortingWhen(() => true) }), { code: "ABORTED" });
    assert.deepEqual(readdirSync(dirname(other)), []);
  });

  it("keep finished work on an abort, or when a callback throws, and go on from it", async () => {
    const [corpus, options] = [linkedCorpus(400), { ...WHOLE.options, threads: 1, out: join(scratch(), "store") }];
    const aborted = tokenizeCorpus(corpus, { ...options, ...abortingWhen(({ done }) => done > 0) });
    await assert.rejects(aborted, { code: "ABORTED" });
    const onProgress = async () => assert.fail("the caller's own");
    await assert.rejects(tokenizeCorpus(corpus, { ...options, onProgress }), /the caller's own/);
    const { done, alreadyDone } = await tokenizeCorpus(corpus, options);
    assert.deepEqual([done > 0, alreadyDone > 0, done + alreadyDone], [true, true, 400]);
  });

  it("train the k-means of the command, and stop between passes", async () => {
    const [ours, theirs] = [join(scratch(), "km.npy"), join(scratch(), "km.npy")];
    const options = { ...ENCODER, clusters: 8, seed: 3, memory: "500M" };
    const stopped = trainKmeans(WHOLE.audio, { ...options, out: ours, ...abortingWhen(({ pass }) => pass) });
    await assert.rejects(stopped, { code: "ABORTED" });
    assert.ok(!existsSync(ours));
    const reports = [];
    const { files, fits } = await trainKmeans(WHOLE.audio, {
      ...options,
      out: ours,
      onProgress: (each) => reports.push(each),
    });
    const { stdout } = await succeed([
      "train",
      "kmeans",
      ...WHOLE.audio,
      ...flagsOf({ ...options, out: theirs }),
      "--json",
    ]);
    assert.deepEqual([files, JSON.parse(JSON.stringify(fits))], [[ours], jsonLines(stdout)]);
    assert.deepEqual(readFileSync(ours), readFileSync(theirs));
    assert.equal(reports.at(-1).pass, fits[0].passes);
  });

  it("print only warnings, and leave the process free to end as it likes", async () => {
    const options = JSON.stringify({ ...WHOLE.options, out: join(scratch(), "x.km") });
    const { status, stdout, stderr } = await runScript(
      `await speechtok.tokenizeCorpus([${JSON.stringify(WHOLE.audio[0])}, "absent.wav"], ${options});
      console.log(process.listenerCount("SIGINT"));`,
    );
    assert.deepEqual([status, stdout], [0, "0\n"]);
    assert.match(stderr, /^\(node:\d+\) SpeechWarning: Set aside absent: /);
  });

  for (const [call, message] of [
    [() => tokenizeCorpus("speech", {}), /^out must be/],
    [() => tokenizeCorpus([], { out: "x" }), /^The inputs must be/],
    [() => tokenizeCorpus("speech", { out: "x", onProgress: 1 }), /^onProgress must be a function/],
    [() => exportStore("store", { out: "x.bin", packs: 1 }), /no option packs/],
    [() => trainKmeans("speech", { out: "x.npy" }), /^clusters must be/],
    [() => trainKmeans("speech", { out: "x.npy", clusters: 2, memory: 500 }), /^memory must be .* not 500/],
  ]) {
    it(`reject a wrong call: ${message.source}`, () => assert.rejects(call(), { code: "INVALID_ARGUMENT", message }));
  }

  it("do nothing with a signal that has aborted", async () => {
    const options = { out: join(scratch(), "x.npy"), signal: AbortSignal.abort() };
    await assert.rejects(tokenizeCorpus(WHOLE.audio, { ...WHOLE.options, ...options }), { code: "ABORTED" });
    await assert.rejects(trainKmeans(WHOLE.audio, { ...ENCODER, clusters: 2, ...options }), { code: "ABORTED" });
    assert.deepEqual(readdirSync(dirname(options.out)), []);
  });
});
