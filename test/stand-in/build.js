// Builds the stand-in device on first use, for the libtorch that the addon was built with.
import { execFileSync } from "node:child_process";
import { existsSync, mkdirSync, readdirSync, readFileSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { basename, join } from "node:path";
import { withLock } from "../../bin/lock.js";
import { hashSources } from "../../bin/source-hash.js";
import { PACKAGE_ROOT } from "../../dist/core/paths.js";
import { recallChoices } from "../../dist/setup/choices.js";
import { pinnedTorchFolder } from "../../dist/setup/pinned-libtorch.js";
import { findToolchain } from "../../dist/setup/toolchain.js";

const FOLDER = join(PACKAGE_ROOT, "build/stand-in");
const LIBRARIES = join(FOLDER, "torch/lib");
const STAMP = join(FOLDER, "stamp");

/** Resolves to the variables that put a program on the stand-in device. `settings` are more of them. */
export async function standInEnvironment(settings = {}) {
  const { libtorch = pinnedTorchFolder(), prefix } = recallChoices();
  const stamp = JSON.stringify([hashSources(PACKAGE_ROOT, ["test/stand-in"]), libtorch]);
  const isBuilt = () => existsSync(STAMP) && readFileSync(STAMP, "utf8") === stamp;
  if (!isBuilt()) {
    await withLock(`${FOLDER}.lock`, async () => {
      if (isBuilt()) return;
      build(libtorch, findToolchain(prefix));
      writeFileSync(STAMP, stamp);
    });
  }
  return { LD_LIBRARY_PATH: [LIBRARIES, process.env.LD_LIBRARY_PATH].filter(Boolean).join(":"), ...settings };
}

function build(libtorch, { cmake, compiler, builder }) {
  console.error("Building the stand-in device");
  rmSync(FOLDER, { recursive: true, force: true });
  mkdirSync(LIBRARIES, { recursive: true });
  // The engine loads the libtorch_cuda.so that lies beside libtorch_cpu.so, which in turn looks for NVIDIA's libraries
  // two folders up.
  for (const name of readdirSync(join(libtorch, "lib")).filter((name) => name !== "libtorch_cuda.so")) {
    symlinkSync(join(libtorch, "lib", name), join(LIBRARIES, name));
  }
  symlinkSync(join(libtorch, "../nvidia"), join(FOLDER, "nvidia"));
  const run = (...args) => execFileSync(cmake, args, { stdio: ["ignore", "pipe", 2], encoding: "utf8" });
  run(
    ...["-S", join(PACKAGE_ROOT, "test/stand-in"), "-B", FOLDER],
    ...["-G", basename(builder).startsWith("ninja") ? "Ninja" : "Unix Makefiles", `-DCMAKE_MAKE_PROGRAM=${builder}`],
    `-DCMAKE_CXX_COMPILER=${compiler}`,
    `-DCMAKE_LIBRARY_OUTPUT_DIRECTORY=${LIBRARIES}`,
    `-DSPEECHTOK_TORCH_DIR=${libtorch}`,
  );
  run("--build", FOLDER);
}
