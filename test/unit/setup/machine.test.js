import assert from "node:assert/strict";
import { explainLoadFailure, gpuDriverPresent } from "../../../dist/setup/addon.js";
import { jobCount } from "../../../dist/setup/build.js";
import { gpuFinding } from "../../../dist/setup/doctor.js";
import { pinnedMisfit } from "../../../dist/setup/gpu-fit.js";
import { platformProblem } from "../../../dist/setup/platform.js";
import { scratch } from "../../support/files.js";
import { writeTree } from "../../support/sandbox.js";
import { useLoopback } from "../../support/server.js";

describe("what set-up makes of a machine", () => {
  useLoopback();

  it("sees a GPU where there are a device and a driver, unless it is hidden", () => {
    delete process.env.CUDA_VISIBLE_DEVICES;
    const sees = (files) => gpuDriverPresent(writeTree(scratch(), files));
    const whole = { "dev/nvidia3": "", "usr/lib64/libcuda.so.1": "" };
    assert.ok(sees(whole));
    assert.ok(sees({ "dev/dxg": "", "etc/ld.so.cache": "\0/usr/lib/wsl/lib/libcuda.so.1\0" }));
    assert.ok(!sees({ "dev/nvidia0": "" }));
    assert.ok(!sees({ "dev/nvidiactl": "", "usr/lib64/libcuda.so.1": "" }));
    for (const [visible, expected] of Object.entries({ "": false, "-1": false, "0,1": true })) {
      process.env.CUDA_VISIBLE_DEVICES = visible;
      assert.equal(sees(whole), expected);
    }
  });

  it("names the build of PyTorch that suits an old card or driver, or says that none does", () => {
    const advice = (capability, driver) => pinnedMisfit([{ name: "card", capability }], driver);
    for (const fits of [advice(7.5, "580.65.06"), advice(12, "590.1"), advice(9), pinnedMisfit([])]) {
      assert.equal(fits, undefined);
    }
    for (const old of [advice(7, "580.65.06"), advice(6), advice(8, "535.104.05"), pinnedMisfit([], "550.54")]) {
      assert.match(old, /\. Use PyTorch.*\n.*cu126 && speechtok setup --libtorch/);
    }
    assert.match(advice(7, "470.1"), /Update the driver to 525 or later, then use/);
    for (const stuck of [advice(8, "470.1"), advice(12, "570.1")]) assert.match(stuck, /Update the driver\.$/);
    assert.match(advice(3.7, "470.1"), /--device cpu/);
  });

  it("asks for the CUDA libraries only where they are missing", () => {
    delete process.env.SLURM_JOB_ID;
    const cure = (cudaLoaded, gpus) =>
      gpuFinding({ cudaLoaded, cudaDevices: 0, cudaProblem: "no GPU", gpus }, { hasCuda: cudaLoaded }).cure ?? "";
    for (const gpus of [[], [{ name: "H100", capability: 9 }]]) {
      assert.doesNotMatch(cure(true, gpus), /setup --cuda/);
      assert.match(cure(false, gpus), /setup --cuda/);
    }
  });

  it("runs as many compilers as both cores and memory allow, and at least one", () => {
    assert.deepEqual([jobCount(4, 64e9), jobCount(64, 9e9), jobCount(8, 1e9)], [4, 4, 1]);
  });

  it("tells other platforms what they get", () => {
    assert.equal(platformProblem({ os: "linux", arch: "x64", glibc: "2.36" }), undefined);
    assert.match(platformProblem({ os: "linux", arch: "x64", glibc: "2.17" }), /this is x64 with glibc 2.17/);
    assert.match(platformProblem({ os: "linux", arch: "arm64", glibc: "2.36" }), /--libtorch DIR/);
    assert.match(platformProblem({ os: "win32", arch: "x64" }), /WSL/);
  });

  it("names the library behind a failed load, and the cure", () => {
    const missing = "libsoxr.so.0: cannot open shared object file: No such file or directory";
    assert.match(explainLoadFailure(missing), /needs libsoxr\.so\.0.*`speechtok setup`/);
    const old = "/lib/libstdc++.so.6: version `GLIBCXX_3.4.32' not found (required by libc10.so)";
    assert.match(explainLoadFailure(old), /needs GLIBCXX_3\.4\.32.*--reset/);
  });
});
