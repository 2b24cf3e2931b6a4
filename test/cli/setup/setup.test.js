import assert from "node:assert/strict";
import { once } from "node:events";
import { appendFileSync, existsSync, readFileSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { findPrograms } from "../../../dist/setup/programs.js";
import { findToolchain } from "../../../dist/setup/toolchain.js";
import { scratch, skip } from "../../support/files.js";
import { fakeLibtorch, installedCopy, run, start, writeTree } from "../../support/sandbox.js";

const BUILDING = /Building the addon/;

async function doctor(root, env) {
  const { status, stdout } = await run(root, ["doctor", "--json"], env);
  const { ok, findings } = JSON.parse(stdout);
  assert.equal(status, ok ? 0 : 1);
  return { ok, ...Object.fromEntries(findings.map((finding) => [finding.name, finding])) };
}

describe("speechtok setup", () => {
  let root;
  let libtorch;
  beforeEach(function () {
    // These tests must never reach the real package manager.
    if (!Object.values(findToolchain()).every(Boolean)) skip(this, "a tool of the build is not installed");
    root = installedCopy();
    libtorch = fakeLibtorch(join(scratch(), "my torch"), 11);
  });

  async function setUp(args = [], env = {}) {
    const { status, stdout, stderr } = await run(root, ["setup", ...args], env);
    assert.deepEqual({ status, stdout }, { status: 0, stdout: "" }, stderr);
    return stderr;
  }

  it("builds once for two set-ups at once, remembers --libtorch, and builds again only for a change", async () => {
    const before = await doctor(root);
    assert.deepEqual([before.ok, before.libtorch.status], [false, "problem"]);
    assert.match(before.addon.found, /not built yet. Run `speechtok setup`/);

    const logs = await Promise.all([setUp(["--libtorch", libtorch]), setUp(["--libtorch", libtorch])]);
    assert.equal(logs.filter((log) => BUILDING.test(log)).length, 1);
    assert.equal(await setUp(), "speechtok is set up.\n");
    assert.ok((await doctor(root)).ok);

    appendFileSync(join(root, "native/check.cpp"), "// changed\n");
    assert.match((await doctor(root)).addon.cure, /sources have changed/);
    assert.match(await setUp(), /Building the addon.*libtorch 2\.11/s);
    assert.match(await setUp(["--libtorch", fakeLibtorch(scratch(), 12)]), /libtorch 2\.12/);
  });

  it("goes on after being killed in the build, and says what to do once its libtorch is gone", async () => {
    const killed = start(root, ["setup", "--libtorch", libtorch]);
    for await (const chunk of killed.stderr) if (/Building CXX/.test(chunk)) killed.kill("SIGKILL");
    if (killed.signalCode === null) await once(killed, "exit");
    assert.match(await setUp(), BUILDING);

    rmSync(libtorch, { recursive: true });
    assert.match((await run(root, ["setup"])).stderr, /is gone. Give --libtorch again, or --reset/);
  });

  it("shows the compiler's complaint, and takes a failed build for none", async () => {
    writeFileSync(join(root, "native/check.cpp"), "#error deliberately broken\n");
    const { status, stdout, stderr } = await run(root, ["setup", "--libtorch", libtorch]);
    assert.deepEqual({ status, stdout }, { status: 1, stdout: "" });
    assert.match(stderr, /deliberately broken.*could not build the addon/s);
    assert.match((await run(root, ["setup"])).stderr, BUILDING);
  });

  it("survives, in doctor, an addon that crashes", async () => {
    appendFileSync(join(root, "native/addon.cpp"), "static int crash = (__builtin_trap(), 0);\n");
    assert.equal((await run(root, ["setup", "--libtorch", libtorch])).status, 1);
    assert.match((await doctor(root)).addon.found, /ended its process \(SIG/);
  });

  it("tells a V100 what to install before it fetches anything, and leaves the CUDA libraries out", async () => {
    const tools = writeTree(scratch(), {
      "nvidia-smi": '#!/bin/sh\ncase "$1" in *compute_cap*) echo "7.0, Tesla V100";; *) echo 535.104.05;; esac\n',
      "libcuda.so.1": "",
      // No test may make a device file, so Node is shown one.
      "see-gpu.cjs": `const fs = require("node:fs");
        const { readdirSync, accessSync } = fs;
        fs.readdirSync = (path, ...rest) => (path === "/dev" ? ["nvidia0"] : readdirSync(path, ...rest));
        fs.accessSync = (path, ...rest) => (path === "/dev/nvidia0" ? undefined : accessSync(path, ...rest));
        require("node:module").syncBuiltinESMExports();`,
    });
    const { stderr } = await run(installedCopy(), ["setup"], {
      PATH: `${tools}:${process.env.PATH}`,
      LD_LIBRARY_PATH: tools,
      CUDA_VISIBLE_DEVICES: "0",
      NODE_OPTIONS: `--require=${join(tools, "see-gpu.cjs")}`,
    });
    assert.match(
      stderr,
      /Tesla V100 has 7\.0.*\n.*cu126 && speechtok setup --libtorch[\s\S]*Fetching libtorch \S+ \(5\d\d MB\)/,
    );
  });

  it("refuses --cuda with a libtorch that has none", async () => {
    const { status, stderr } = await run(root, ["setup", "--cuda", "--libtorch", libtorch]);
    assert.equal(status, 2);
    assert.match(stderr, /built without it/);
  });

  describe("where CMake is missing", () => {
    const [cmake] = findPrograms(["cmake", "cmake3"]);
    let PATH;
    let log;
    /** Makes set-up take itself for root, or not. */
    const asUser = (id) => ({ PATH, NODE_OPTIONS: `--import=data:text/javascript,process.getuid=()=>${id}` });
    beforeEach(() => {
      PATH = scratch();
      log = join(PATH, "log");
      for (const name of ["c++", "g++", "clang++", "as", "ld", "make", "ninja", "ln", "uname"]) {
        const [path] = findPrograms([name]);
        if (path) symlinkSync(path, join(PATH, name));
      }
      writeTree(PATH, {
        "apt-get": `#!/bin/sh\necho "$*"\necho "$*" >> "${log}"\n[ "$1" = update ] || ln -s "${cmake}" "${PATH}/cmake"\n`,
        sudo: '#!/bin/sh\n[ "$1" = -n ] || echo "asked for a password" >&2\nexit 1\n',
      });
    });

    it("installs it under --yes", async () => {
      await setUp(["--yes", "--libtorch", libtorch], asUser(0));
      assert.equal(readFileSync(log, "utf8"), "update\ninstall -y cmake\n");
    });

    for (const [title, args, id, reason] of [
      ["there is no terminal to ask on", [], 0, /no terminal/],
      ["sudo wants a password", ["--yes"], 1000, /takes root.*sudo apt-get install/s],
    ]) {
      it(`prints the commands and installs nothing when ${title}`, async () => {
        const { status, stderr } = await run(root, ["setup", ...args, "--libtorch", libtorch], asUser(id));
        assert.equal(status, 1);
        assert.match(stderr, reason);
        assert.match(stderr, /apt-get install -y cmake\n.*conda-forge cmake\n.*--prefix/s);
        assert.doesNotMatch(stderr, /asked for a password/);
        assert.ok(!existsSync(log));
      });
    }

    it("installs espeak-ng too, also once all else is built, and does without it if it must", async () => {
      await setUp(["--yes", "--libtorch", libtorch], asUser(0));
      rmSync(log);
      const answer = `[ -e "${log}" ] && printf 'OK\\n1.51\\n/lib/espeak\\0' || printf 'SETUP_REQUIRED\\nabsent\\0'`;
      writeTree(root, { "build/Release/speechtok-espeak": `#!/bin/sh\n${answer}\n` });
      assert.match(await setUp(["--yes"], asUser(1000)), /espeak-ng is missing.*sudo apt-get install -y espeak-ng/s);
      const before = await doctor(root, { PATH });
      assert.deepEqual([before.ok, before["espeak-ng"].status], [true, "note"]);

      rmSync(join(PATH, "cmake"));
      assert.doesNotMatch(await setUp(["--yes"], asUser(0)), /missing|Building/);
      assert.equal(readFileSync(log, "utf8"), "update\ninstall -y espeak-ng\n");
      assert.equal((await doctor(root, { PATH }))["espeak-ng"].found, "1.51, /lib/espeak");
    });

    it("takes it from the active conda environment, and remembers that", async () => {
      const CONDA_PREFIX = writeTree(scratch(), { "bin/cmake": `#!/bin/sh\nexec "${cmake}" "$@"\n` });
      await setUp(["--libtorch", libtorch], { PATH, CONDA_PREFIX });
      assert.ok(readFileSync(join(root, "build/CMakeCache.txt"), "utf8").includes(`=${CONDA_PREFIX}`));
      assert.equal((await doctor(root, { PATH })).cmake.found, join(CONDA_PREFIX, "bin/cmake"));
    });
  });
});
