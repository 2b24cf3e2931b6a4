import assert from "node:assert/strict";
import { join } from "node:path";
import { runCorpusJob } from "../../../dist/jobs/corpus-job.js";
import { scratch } from "../../support/files.js";
import { WHOLE } from "../../support/golden.js";
import { useLoopback } from "../../support/server.js";
import { goldenRows, linkedCorpus, tokensInParts } from "../../support/store.js";

describe("a job that is aborted", () => {
  // This restores the environment after the test.
  useLoopback();

  it("fails with ABORTED, and keeps what it had finished for the next run", async () => {
    process.env.SPEECHTOK_CACHE = scratch();
    const [size, out, stop] = [300, join(scratch(), "store"), new AbortController()];
    const job = { task: "tokenize", inputs: [linkedCorpus(size)], corpus: {}, tokenizer: WHOLE.options, out };
    const quiet = { warn: assert.fail, setAside: assert.fail, started() {} };
    let watch;
    const started = (_device, _threads, tally) => {
      watch = setInterval(() => tally.done > 0 && stop.abort(), 1);
    };
    await assert.rejects(
      runCorpusJob(job, { ...quiet, started, signal: stop.signal }).finally(() => clearInterval(watch)),
      { code: "ABORTED" },
    );
    const { tally } = await runCorpusJob(job, quiet);
    assert.ok(tally.alreadyDone > 0 && tally.done > 0, JSON.stringify(tally));
    assert.deepEqual(await tokensInParts(out), await goldenRows(size));
  });
});
