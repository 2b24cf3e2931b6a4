import assert from "node:assert/strict";
import { mkdirSync, readdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { withLock } from "../../../bin/lock.js";
import { scratch } from "../../support/files.js";

describe("the lock of set-up and downloads", () => {
  it("admits one at a time, and leaves nothing behind", async () => {
    const folder = scratch();
    let count = 0;
    const increment = async () => {
      const before = count;
      await sleep(5);
      count = before + 1;
    };
    await Promise.all(Array.from({ length: 6 }, () => withLock(join(folder, "lock"), increment)));
    assert.equal(count, 6);
    assert.deepEqual(readdirSync(folder), []);
  });

  it("evicts an owner on another machine once it has been silent for long enough", async () => {
    const lock = join(scratch(), "lock");
    mkdirSync(lock);
    writeFileSync(join(lock, "elsewhere.1.token"), "");
    const start = performance.now();
    const waitedMs = await withLock(lock, async () => performance.now() - start, { silenceMs: 200 });
    assert.ok(waitedMs >= 200);
  });

  it("waits for a live owner for longer than that, until it is aborted", async () => {
    const lock = join(scratch(), "lock");
    const wait = () => withLock(lock, async () => {}, { silenceMs: 3000, signal: AbortSignal.timeout(5000) });
    await withLock(lock, () => assert.rejects(wait(), { name: "AbortError" }), { silenceMs: 3000 });
  });
});
