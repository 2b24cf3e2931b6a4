import { spawn } from "node:child_process";
import { once } from "node:events";
import { cpSync, mkdirSync, symlinkSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { text } from "node:stream/consumers";
import { ROOT, scratch } from "./files.js";

/** Writes files by relative path. One that starts with `#!` can be run. */
export function writeTree(root, files) {
  for (const [name, content] of Object.entries(files)) {
    mkdirSync(dirname(join(root, name)), { recursive: true });
    writeFileSync(join(root, name), content, { mode: String(content).startsWith("#!") ? 0o755 : 0o644 });
  }
  return root;
}

export function fakeLibtorch(folder, minor) {
  const header = Object.entries({ MAJOR: 2, MINOR: minor, PATCH: 0 })
    .map(([part, number]) => `#define TORCH_VERSION_${part} ${number}\n`)
    .join("");
  return writeTree(folder, { "lib/libtorch_cpu.so": "", "include/torch/headeronly/version.h": header });
}

/** Builds in a second. Its probe gives the libtorch version of the headers that it was built with. */
const STAND_IN_PROJECT = {
  "CMakeLists.txt": `cmake_minimum_required(VERSION 3.18)
project(speechtok CXX)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY \${CMAKE_LIBRARY_OUTPUT_DIRECTORY})
add_library(speechtok SHARED native/addon.cpp)
set_target_properties(speechtok PROPERTIES PREFIX "" SUFFIX ".node")
target_include_directories(speechtok PRIVATE \${CMAKE_JS_INC} "\${SPEECHTOK_TORCH_DIR}/include")
add_executable(speechtok-espeak native/check.cpp)
`,
  "native/check.cpp": "int main() {}\n",
  "native/addon.cpp": `#include <node_api.h>
#include <torch/headeronly/version.h>
#define QUOTE(x) #x
#define TEXT(x) QUOTE(x)
NAPI_MODULE_INIT() {
  napi_value script, result;
  napi_create_string_utf8(env,
      "({ probe: () => ({ torchVersion: '2." TEXT(TORCH_VERSION_MINOR) "', cpuCapability: 'AVX2', onednn: true,"
      "sndfileVersion: 'sndfile', soxrVersion: 'soxr', cudaDevices: 0, cudaProblem: '' }) })",
      NAPI_AUTO_LENGTH, &script);
  napi_run_script(env, script, &result);
  return result;
}
`,
};

/** A compiled copy of the package around a stand-in for native/, in a folder whose name a shell would mangle. */
export function installedCopy() {
  const root = join(scratch(), "it's a copy");
  for (const path of ["bin", "dist", "models", "package.json"]) {
    cpSync(join(ROOT, path), join(root, path), { recursive: true });
  }
  symlinkSync(join(ROOT, "node_modules"), join(root, "node_modules"));
  return writeTree(root, STAND_IN_PROJECT);
}

/** Starts the command line of the package at `root`, with no terminal, no GPU and caches of its own. */
export function start(root, args, env = {}) {
  const isolated = { SPEECHTOK_CACHE: join(root, "cache"), HF_HOME: join(root, "hf"), CUDA_VISIBLE_DEVICES: "" };
  return spawn(process.execPath, [join(root, "bin/speechtok.js"), ...args], {
    env: { ...process.env, PIP_NO_INDEX: "1", HF_HUB_OFFLINE: "1", CONDA_PREFIX: "", ...isolated, ...env },
    stdio: ["ignore", "pipe", "pipe"],
  });
}

export async function run(root, args, env) {
  const child = start(root, args, env);
  const [stdout, stderr, [status]] = await Promise.all([text(child.stdout), text(child.stderr), once(child, "close")]);
  return { status, stdout, stderr };
}
