import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { readdirSync, statSync } from "node:fs";
import { join } from "node:path";
import { startNode } from "../support/cli.js";
import { ROOT, scratch } from "../support/files.js";
import { DEVICES } from "../support/golden.js";

describe("the native check program", () => {
  const pack = scratch();

  before(async () => {
    const { status, stderr } = await startNode([join(ROOT, "test/native/pack.js"), pack]).ended;
    assert.equal(status, 0, stderr);
  });

  it("has inputs of under 50 MB", () => {
    const sizes = readdirSync(pack, { recursive: true }).map((name) => statSync(join(pack, name)).size);
    assert.ok(sizes.reduce((sum, size) => sum + size) < 50e6);
  });

  for (const [title, env] of [
    ["this CPU's best kernels", {}],
    ["the AVX2 kernels, on three threads", { ATEN_CPU_CAPABILITY: "avx2", OMP_NUM_THREADS: "3" }],
  ]) {
    it(`passes with ${title}`, () => {
      const args = [pack, ...(DEVICES.includes("cuda") ? ["--require-cuda"] : [])];
      const options = { env: { ...process.env, ...env }, encoding: "utf8" };
      const { status, stdout, stderr } = spawnSync(join(ROOT, "build/Release/speechtok-check"), args, options);
      assert.equal(status, 0, stdout.replace(/^ok .*\n/gm, "") + stderr);
      assert.match(stdout, /^ok +cpu, tuned: data2vec-repcodec #2 as TorchScript$/m);
    });
  }
});
