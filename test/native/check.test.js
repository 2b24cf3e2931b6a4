import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { readdirSync, statSync } from "node:fs";
import { join } from "node:path";
import { sumOf } from "../../dist/core/numbers.js";
import { startNode } from "../support/cli.js";
import { linesOf, onlyInFullRun, ROOT, scratch } from "../support/files.js";
import { DEVICES } from "../support/golden.js";
import { withStandIn } from "../support/stand-in.js";

const PROGRAM = join(ROOT, "build/Release/speechtok-check");
const PLANNED_GOLDEN_BYTES = 39e6;

function bytesIn(path) {
  const found = statSync(path);
  return found.isDirectory() ? sumOf(readdirSync(path).map((name) => bytesIn(join(path, name)))) : found.size;
}

describe("the native check program", () => {
  const pack = scratch();

  before(async () => {
    const { status, stderr } = await startNode([join(ROOT, "test/native/pack.js"), pack]).ended;
    assert.equal(status, 0, stderr);
  });

  it("can travel with the checkout in 60 MiB, also with the golden cases that are planned", () => {
    const ignored = [".git", ...linesOf(ROOT, ".gitignore").map((line) => line.replace(/\/$/, ""))];
    const checkout = sumOf(readdirSync(ROOT).map((name) => (ignored.includes(name) ? 0 : bytesIn(join(ROOT, name)))));
    const golden = bytesIn(join(ROOT, "test/golden"));
    // The pack's decoded audio grows with the cases.
    const growth = Math.max(1, PLANNED_GOLDEN_BYTES / golden);
    const total = checkout - golden + (golden + bytesIn(pack)) * growth;
    assert.ok(total < 60 * 2 ** 20, `${(total / 2 ** 20).toFixed(1)} MiB`);
  });

  it("passes its checks of the ops, of training and of the engine", () => {
    for (const env of [{}, { ATEN_CPU_CAPABILITY: "avx2", OMP_NUM_THREADS: "3" }]) {
      const { status, stdout } = spawnSync(PROGRAM, [pack, "--no-golden"], {
        env: { ...process.env, ...env },
        encoding: "utf8",
      });
      assert.equal(status, 0, stdout.replace(/^ok .*\n/gm, ""));
      assert.match(stdout, /^native checks: \d\d+ ok/m);
    }
  });

  it("passes on the stand-in device", async function () {
    onlyInFullRun(this);
    this.timeout(900_000);
    const { status, stdout, stderr } = await withStandIn((env) =>
      spawnSync(PROGRAM, [pack, "--only-cuda"], { env: { ...process.env, ...env }, encoding: "utf8" }),
    );
    assert.equal(status, 0, stdout.replace(/^ok .*\n/gm, "") + stderr);
    assert.match(stdout, /^ok +cuda, fp16: data2vec-repcodec #2 as TorchScript$/m);
  });

  for (const [title, env] of [
    ["this CPU's best kernels", {}],
    ["the AVX2 kernels, on three threads", { ATEN_CPU_CAPABILITY: "avx2", OMP_NUM_THREADS: "3" }],
  ]) {
    it(`passes with ${title}`, function () {
      if (!DEVICES.includes("cuda")) onlyInFullRun(this);
      const args = [pack, ...(DEVICES.includes("cuda") ? ["--require-cuda"] : [])];
      const options = { env: { ...process.env, ...env }, encoding: "utf8" };
      const { status, stdout, stderr } = spawnSync(PROGRAM, args, options);
      assert.equal(status, 0, stdout.replace(/^ok .*\n/gm, "") + stderr);
      assert.match(stdout, /^ok +cpu, tuned: data2vec-repcodec #2 as TorchScript$/m);
    });
  }
});
