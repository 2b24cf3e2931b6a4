import { existsSync, readFileSync } from "node:fs";
import { rm, writeFile } from "node:fs/promises";
import { createRequire } from "node:module";
import { availableParallelism, freemem } from "node:os";
import { basename, join } from "node:path";
import { hashSources } from "../../bin/source-hash.js";
import { PACKAGE_ROOT, SpeechError } from "../core/index.js";
import type { Libtorch } from "./libtorch.js";
import { BUILT_FOLDER } from "./prebuilt.js";
import { outputOf, runVisibly } from "./programs.js";
import { say } from "./terminal.js";
import { libraryPrefixes, type Toolchain } from "./toolchain.js";

export const BUILD_FOLDER = join(PACKAGE_ROOT, "build");
export const ADDON_FILE = join(BUILT_FOLDER, "speechtok.node");
const ESPEAK_PROGRAM = join(BUILT_FOLDER, "speechtok-espeak");
/** An installed package lacks the C++ checks, and is built without them. */
const SOURCES = ["native", "test/native", "CMakeLists.txt"];
const STAMP_FILE = join(BUILD_FOLDER, "setup-stamp");
/** This file exists during a build, so finding it beforehand means that the last build was killed. */
const UNDER_WAY_FILE = join(BUILD_FOLDER, "setup-under-way");
/** The memory that the compiler may need for one file that includes much of torch. */
const BYTES_PER_JOB = 2e9;

/** A string that changes with the sources, libtorch or the prefix, and so tells when to build again. */
export function buildStamp({ folder, version }: Libtorch, prefix: string | undefined): string {
  return JSON.stringify([hashSources(PACKAGE_ROOT, SOURCES), folder, version, prefix]);
}

export function isBuilt(stamp: string): boolean {
  const present = [ADDON_FILE, ESPEAK_PROGRAM, STAMP_FILE].every((file) => existsSync(file));
  // If a linked library has been removed since, report not built, so that set-up checks the system packages again.
  return present && readFileSync(STAMP_FILE, "utf8") === stamp && !outputOf("ldd", [ADDON_FILE])?.includes("not found");
}

export async function markBuilt(stamp: string): Promise<void> {
  await writeFile(STAMP_FILE, stamp);
}

export function jobCount(cores: number, freeBytes: number): number {
  return Math.max(1, Math.min(cores, Math.floor(freeBytes / BYTES_PER_JOB)));
}

export interface BuildPlan {
  libtorch: Libtorch;
  toolchain: Toolchain;
  prefix: string | undefined;
  /** Whether to discard the objects of earlier builds. */
  afresh: boolean;
}

/** Builds the addon and the programs. The caller holds the build's lock. */
export async function build({ libtorch, toolchain, prefix, afresh }: BuildPlan): Promise<void> {
  const usesNinja = basename(toolchain.builder).startsWith("ninja");
  const jobs =
    Number(process.env.CMAKE_BUILD_PARALLEL_LEVEL) ||
    jobCount(availableParallelism(), process.availableMemory?.() ?? freemem());
  say(`Building the addon with ${toolchain.compiler}, ${jobs} at a time. A first build takes a few minutes.`);

  await rm(STAMP_FILE, { force: true });
  // CMake's cache would pin the libraries, generator and source folder that it saw first. Object files stay valid.
  await rm(join(BUILD_FOLDER, "CMakeCache.txt"), { force: true });
  // make, unlike ninja, takes a half-written file for a finished one.
  if (afresh || (!usesNinja && existsSync(UNDER_WAY_FILE))) {
    await rm(join(BUILD_FOLDER, "CMakeFiles"), { recursive: true, force: true });
  }
  await writeFile(UNDER_WAY_FILE, "");

  const cmakeJs = [
    ...["--directory", PACKAGE_ROOT, "--out", BUILD_FOLDER, "--cmake-path", toolchain.cmake, "--log-level", "error"],
    ...["--generator", usesNinja ? "Ninja" : "Unix Makefiles", `--CDCMAKE_MAKE_PROGRAM=${toolchain.builder}`],
    // Unless it is given both --cxx and --cc, cmake-js insists on a g++ or clang++ on PATH.
    ...["--cxx", toolchain.compiler, "--cc", process.env.CC || "cc"],
    `--CDSPEECHTOK_TORCH_DIR=${libtorch.folder}`,
    `--CDCMAKE_PREFIX_PATH=${libraryPrefixes(prefix).join(";")}`,
  ];
  const script = createRequire(import.meta.url).resolve("cmake-js/bin/cmake-js");
  // Under node-gyp we run inside a make, whose flags are not meant for this one.
  const env = { ...process.env, MAKEFLAGS: "", CMAKE_BUILD_PARALLEL_LEVEL: String(jobs) };
  for (const step of ["configure", "build"]) {
    const ending = await runVisibly([process.execPath, script, step, ...cmakeJs], env);
    if (ending === "succeeded") continue;
    if (ending === "failed") await rm(UNDER_WAY_FILE);
    const cure =
      step === "build"
        ? "If the compiler was killed, memory ran short: set CMAKE_BUILD_PARALLEL_LEVEL=1. CXX names another compiler."
        : "`speechtok doctor` shows the tools and libraries that were found.";
    throw new SpeechError("SETUP_FAILED", `CMake could not ${step} the addon; its messages are above. ${cure}`);
  }
  await rm(UNDER_WAY_FILE);
}
